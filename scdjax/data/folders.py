"""Matching the image files of several folders by name."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

from scdjax.errors import UserError, listing
from scdjax.images.photos import SUFFIXES


def normal_name(text: str) -> str:
    """macOS stores an accented letter as two code points, other systems as one."""
    return unicodedata.normalize("NFC", text)


def subfolders(folder: Path) -> dict[str, Path]:
    """By lower-case name, without hidden ones."""
    found = (path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "__")) and path.is_dir())
    return {path.name.lower(): path for path in found}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def by_stem(files: Iterable[Path]) -> dict[str, Path]:
    """The images among `files`, without `._*`, `.DS_Store`, `Thumbs.db` and the like."""
    found: dict[str, Path] = {}
    for path in sorted(filter(is_image, files)):
        if (other := found.setdefault(normal_name(path.stem), path)) != path:
            raise UserError(f"{other} and {path.name} have one name, so either could belong to the pair. Remove one.")
    return found


def match(before: dict[str, Path], after: dict[str, Path]) -> dict[str, tuple[Path, Path]]:
    if lone := [(before | after)[stem] for stem in sorted(before.keys() ^ after.keys())]:
        raise UserError(f"These images have no partner of the same name. Add it, or remove them:{listing(lone)}")
    return {stem: (path, after[stem]) for stem, path in before.items()}
