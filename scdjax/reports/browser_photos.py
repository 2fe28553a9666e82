"""A photo as a file that a browser shows as scdjax read it. Where it can, it spares encoding the pixels again."""

import io
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from scdjax.images.exif import UPRIGHT, orientation_of
from scdjax.images.formats import format_of
from scdjax.images.frame import Frame
from scdjax.images.writing import encode

_START, _EXIF, _START_OF_SCAN = b"\xff\xd8", b"\xff\xe1", 0xDA
# Markers. Kept are the frames that every browser decodes (SOF0 to SOF2), their tables, and APP0 and APP14, which tell
# the colour space. Metadata are the other APPs, and comments.
_KEPT = {0xC0, 0xC1, 0xC2, 0xC4, 0xDB, 0xDD, 0xE0, 0xEE}
_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}
_HARMLESS_PNG_NOTES = {"dpi", "aspect", "interlace", "Software"}


class BrowserPhoto(NamedTuple):
    content: bytes
    suffix: str


def _without_metadata(jpeg: bytes, orientation: int) -> bytes | None:
    """Drops the colour profile, which scdjax does not apply, and the notes on where and when. None if it is unusual."""
    segments, place = [], len(_START)
    while place + 1 < len(jpeg) and jpeg[place] == 0xFF and (marker := jpeg[place + 1]) in _KEPT | _METADATA:
        end = place + 2 + int.from_bytes(jpeg[place + 2 : place + 4])
        segments += [jpeg[place:end]] if marker in _KEPT else []
        place = end
    if jpeg[place : place + 2] != bytes((0xFF, _START_OF_SCAN)):
        return None
    if orientation != UPRIGHT:
        (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
        segments.insert(0, _EXIF + (len(tags := exif.tobytes()) + 2).to_bytes(2) + tags)
    return b"".join([_START, *segments, jpeg[place:]])


def _as_stored(path: Path, frame: Frame) -> BrowserPhoto | None:
    kind = format_of(path)
    if kind not in ("JPEG", "PNG") or frame.bands or frame.georeference:
        return None
    content = path.read_bytes()
    with Image.open(io.BytesIO(content)) as image:
        if image.mode not in ("RGB", "L"):
            return None
        if kind == "JPEG":
            stripped = _without_metadata(content, orientation_of(image.getexif()))
            return BrowserPhoto(stripped, ".jpg") if stripped else None
        # EXIF may follow the pixels, where Pillow finds it only by decoding them.
        plain = image.info.keys() <= _HARMLESS_PNG_NOTES and b"eXIf" not in content
        return BrowserPhoto(content, ".png") if plain and image.tile[0].args in ("RGB", "L") else None  # type: ignore[attr-defined]


def browser_photo(frame: Frame, path: Path | None = None) -> BrowserPhoto:
    """`path` is the file that the whole `frame` was read from."""
    stored = _as_stored(path, frame) if path else None
    return stored or BrowserPhoto(encode(frame.pixels, ".jpg"), ".jpg")
