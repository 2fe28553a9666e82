"""The photos of a series, in the order in which they were taken."""

import datetime
import logging
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from scdjax.data.walking import images_under, normal_name, report_passed_over
from scdjax.errors import UserError, listing
from scdjax.files import PathLike
from scdjax.images.exif import time_of, zone_of
from scdjax.images.formats import RASTER_FORMATS, format_of
from scdjax.images.photos import opened
from scdjax.images.raster_file import RasterFile
from scdjax.images.reading import ImageLike

log = logging.getLogger(__name__)


class Shot(NamedTuple):
    """A photo that is yet to be read."""

    name: str
    source: ImageLike
    time: datetime.datetime | None = None


def _natural(name: str) -> tuple[list[str | int], str]:
    """Sorts `frame_2` before `frame_10`."""
    parts = re.split("([0-9]+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def _clock(path: Path) -> tuple[datetime.datetime | None, datetime.tzinfo | None]:
    if format_of(path) in RASTER_FORMATS:
        return RasterFile(path, str(path)).time, None
    with opened(path, str(path)) as image:
        return time_of(image.getexif()), zone_of(image.getexif())


def _by_time(shots: list[Shot]) -> list[Shot]:
    """`shots` are sorted by name, which decides between equal times and places a photo that has none."""
    clocks, untimed = [], []
    for shot in shots:
        try:
            time, zone = _clock(Path(str(shot.source)))
            untimed += [shot.name] * (time is None)
        except UserError:  # it is named when its turn comes
            time, zone = None, None
        clocks.append((time, zone))
    if not (zones := [zone for time, zone in clocks if time]):
        return shots
    if untimed:
        mend = "Each is placed after the photo that its name follows"
        log.warning("%d of the %d photos have no EXIF time. %s:%s", len(untimed), len(shots), mend, listing(untimed))
    # An hour comes twice when summer time ends. Zones tell the two apart, but are of no use unless every time has one.
    zoned, key, keyed = all(zones), datetime.datetime.min.replace(tzinfo=datetime.UTC), []
    for shot, (time, zone) in zip(shots, clocks, strict=True):
        key = time.replace(tzinfo=zone if zoned else datetime.UTC) if time else key
        keyed.append((key, shot._replace(time=time)))
    ordered = [shot for _, shot in sorted(keyed, key=lambda each: each[0])]
    if ordered != [shot for _, shot in keyed]:
        log.info("The photos are in the order of their EXIF times, which is not that of their names.")
    return ordered


def _in_folder(folder: Path, others: Collection[Path]) -> list[Shot]:
    if not folder.is_dir():
        raise UserError(f"{folder} {'is a file' if folder.exists() else 'does not exist'}. Give a folder of photos.")
    paths = images_under(folder, others)
    paths = [path for path in paths if path.parent == folder] or paths
    report_passed_over([folder], set(paths), others, "not in the series")
    shots = (Shot(normal_name(path.relative_to(folder).with_suffix("").as_posix()), path) for path in paths)
    return _by_time(sorted(shots, key=lambda shot: _natural(shot.name)))


def shots_of(photos: PathLike | Iterable[ImageLike], others: Collection[Path] = ()) -> list[Shot]:
    """The photos of a folder by time, without the `others` there; or those of a list, as they are given."""
    if isinstance(photos, str | os.PathLike):
        shots, where = _in_folder(Path(photos), others), f"{photos}"
    elif isinstance(photos, Iterable):
        named = enumerate(photos)
        shots = [Shot(Path(x).stem if isinstance(x, str | os.PathLike) else str(place), x) for place, x in named]
        where = "`photos`"
    else:
        raise UserError(f"`photos` is a {type(photos).__name__}. Give a folder, or a list of photos.")
    seen: dict[str, Shot] = {}
    for shot in shots:
        if (other := seen.setdefault(shot.name, shot)) is not shot:
            raise UserError(
                f"{other.source!s} and {shot.source!s} have one name, by which events could not tell them apart. "
                "Remove or rename one."
            )
    if len(shots) < 2:
        raise UserError(f"{where} holds {'one photo' if shots else 'no photos'}. A series needs two or more.")
    return shots
