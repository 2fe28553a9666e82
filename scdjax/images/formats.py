"""Which kind of image file a path or its bytes hold. The first bytes decide, since bytes come without a suffix."""

import io
import os
import re
from pathlib import Path
from typing import BinaryIO

from scdjax.errors import UserError

File = str | os.PathLike[str] | bytes

RASTER_FORMATS = ("GTiff", "JP2OpenJPEG", "VRT")
"""As GDAL's drivers are named."""

_SIGNATURES = {
    "GTiff": rb"II[*+]\0|MM\0[*+]",
    "JP2OpenJPEG": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "VRT": rb"(\xef\xbb\xbf)?\s*(<[?!].*)?<VRTDataset",
    "HEIF": rb"....ftyp(he[iv][cxms]|(mif1|msf1)(?!.{0,32}avif))",
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
}
_HEADER_BYTES = 1024  # as many as GDAL looks at


def name_of(source: object, otherwise: str = "The image") -> str:
    """What a message calls an image."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


def open_binary(file: File) -> BinaryIO:
    """The file or the bytes as a stream, which the caller closes."""
    try:
        return io.BytesIO(file) if isinstance(file, bytes) else Path(file).open("rb")
    except FileNotFoundError:
        raise UserError(f"{name_of(file)} does not exist.") from None
    except (OSError, ValueError) as error:
        raise UserError(f"{name_of(file)} is no readable image ({error}).") from None


def format_of(file: File) -> str | None:
    """One of RASTER_FORMATS, `HEIF`, `PNG` or `JPEG`; None for any other."""
    with open_binary(file) as stream:
        header = stream.read(_HEADER_BYTES)
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, header, re.DOTALL)), None)
