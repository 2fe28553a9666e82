"""Listing the files under a folder, and accounting for those that were not used."""

import collections
import contextlib
import logging
import os
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from scdjax.errors import UserError
from scdjax.images.photos import SUFFIXES
from scdjax.output_folder import OutputFolder

log = logging.getLogger(__name__)

# What Windows, macOS, Synology and Linux leave in folders, beside names that start with a dot.
_LITTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "@eadir", "$recycle.bin", "lost+found"}
# Files that belong to the photo or raster of the same name: GDAL's, world files, and photo editors'.
_SIDECARS = (
    ".aux.xml", ".aux", ".ovr", ".msk", ".prj", ".rpb", ".imd",
    ".tfw", ".tifw", ".tiffw", ".jgw", ".jpgw", ".pgw", ".pngw", ".j2w", ".wld", ".xmp", ".aae",
)  # fmt: skip
_MOST_NAMED = 8  # in one line of the log


def normal_name(text: str) -> str:
    """macOS stores an accented letter as two code points, other systems as one."""
    return unicodedata.normalize("NFC", text)


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER or name.endswith(":Zone.Identifier")


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            visible = [e for e in entries if not _is_litter(e.name) and not (e.name.startswith("__") and e.is_dir())]
    except OSError as error:
        raise UserError(f"The folder {folder} cannot be read: {error.strerror}.") from None
    return sorted(visible, key=lambda entry: os.path.normcase(entry.name))


def subfolders(folder: Path) -> dict[str, Path]:
    """By lower-case name, without hidden ones."""
    return {entry.name.lower(): folder / entry.name for entry in _entries(folder) if entry.is_dir()}


def files_in(folder: Path) -> list[Path]:
    """The files directly in a folder, sorted, without hidden ones and litter."""
    return [folder / entry.name for entry in _entries(folder) if not entry.is_dir()]


def _files_under(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    for entry in _entries(folder):
        path = folder / entry.name
        if not entry.is_dir() or not os.access(path, os.R_OK):
            yield path
        elif path.resolve() not in above:  # not a link back up
            yield from walk(path, above)


def walk(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """The files at any depth, sorted, without hidden ones, litter and scdjax's own results.

    A folder that cannot be read is given itself.
    """
    paths = list(_files_under(folder, (*above, folder.resolve())))
    results = OutputFolder(folder).earlier_results
    return [path for path in paths if path not in results]


def is_image(path: Path) -> bool:
    """Whether the name is that of a photo or a raster."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def _sources_of_vrts(paths: Iterable[Path]) -> set[Path]:
    sources: set[Path] = set()
    for path in (path for path in paths if path.suffix.lower() == ".vrt"):
        with contextlib.suppress(OSError, ElementTree.ParseError):  # a broken file is named when it is read
            named = (element.text for element in ElementTree.parse(path).iter("SourceFilename"))
            sources.update((path.parent / text.strip()).resolve() for text in named if text)
    return sources


def images_under(folder: Path, others: Collection[Path] = ()) -> list[Path]:
    """The images at any depth, but for those that are only the parts of a VRT there, and the command's `others`."""
    images = list(filter(is_image, walk(folder)))
    parts = _sources_of_vrts(images) | {path.resolve() for path in others}
    return [path for path in images if path.resolve() not in parts] if parts else images


def report_passed_over(
    folders: Iterable[Path], used: set[Path], others: Collection[Path] = (), unused: str = "in no pair"
) -> None:
    """Counts and names, in one line, the files under `folders` that are neither `used` nor the command's `others`."""
    parts = _sources_of_vrts(used) | {path.resolve() for path in others}
    in_use = {parent for folder in {path.parent for path in used} for parent in (folder, *folder.parents)}
    # A folder of which nothing was used is named as a whole.
    passed: dict[Path, set[Path]] = collections.defaultdict(set)
    for folder in folders:
        for path in walk(folder):
            if path in used or path.name.lower().endswith(_SIDECARS) or (parts and path.resolve() in parts):
                continue
            place = path
            while place != folder and place.parent not in in_use:
                place = place.parent
            passed[place].add(path)
    if not passed:
        return
    names = [
        str(next(iter(paths))) if len(paths) == 1 else f"{place}{os.sep} ({len(paths)} files)"
        for place, paths in passed.items()
    ]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED:] = ["..."]
    count = len(set().union(*passed.values()))
    files = "file that is" if count == 1 else "files that are"
    log.warning("Passed over %d %s %s: %s", count, files, unused, ", ".join(names))
