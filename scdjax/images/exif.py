"""What a camera notes in a file: how the picture is turned, and when it was taken."""

import datetime
import re

import numpy as np
from PIL import ExifTags, Image

UPRIGHT = 1
# For each EXIF orientation: whether rows and columns swap, and the axes that are then reversed.
_TURNS = {
    2: (False, (1,)), 3: (False, (0, 1)), 4: (False, (0,)),
    5: (True, ()), 6: (True, (1,)), 7: (True, (0, 1)), 8: (True, (0,)),
}  # fmt: skip
_TIME = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)(?:\D(\d\d)\D(\d\d)(?::(\d\d))?)?")  # cameras differ in the separators


def orientation_of(exif: Image.Exif) -> int:
    """From 1 to 8. A missing or meaningless tag counts as UPRIGHT."""
    orientation = exif.get(ExifTags.Base.Orientation)
    return orientation if orientation in _TURNS else UPRIGHT


def turn_upright(stored: np.ndarray, orientation: int) -> np.ndarray:
    """An array (height, width, ...) as a viewer shows it."""
    if orientation == UPRIGHT:
        return stored
    swaps, axes = _TURNS[orientation]
    return np.ascontiguousarray(np.flip(stored.swapaxes(0, 1) if swaps else stored, axes))


def parse_time(text: object) -> datetime.datetime | None:
    """A time as EXIF and TIFF write it: by the camera's clock, with no zone. Unset clocks write blanks or zeros."""
    if not (found := _TIME.match(str(text))):
        return None
    year, month, day, hour, minute, second = map(int, found.groups("0"))
    try:
        return datetime.datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None


def time_of(exif: Image.Exif) -> datetime.datetime | None:
    """When the photo was taken or, failing that, last saved."""
    taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    return parse_time(taken) or parse_time(exif.get(ExifTags.Base.DateTime))


def zone_of(exif: Image.Exif) -> datetime.tzinfo | None:
    """That of the clock when the photo was taken. Phones note it, and most cameras do not."""
    offset = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.OffsetTimeOriginal)
    try:
        return datetime.datetime.strptime(str(offset).strip("\0 "), "%z").tzinfo
    except ValueError:
        return None
