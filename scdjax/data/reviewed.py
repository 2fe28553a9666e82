"""The pairs of the labels files that a report saves, alone or within a data folder."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from scdjax.data.pairs import Files
from scdjax.data.walking import files_in, subfolders
from scdjax.errors import UserError, listing
from scdjax.images.annotations import ListedPair, Review, is_review, read_review

log = logging.getLogger(__name__)


def reviews_in(root: Path) -> list[Path]:
    """The labels files in a folder and directly in its subfolders."""
    folders = [root, *(folder for folder in subfolders(root).values() if os.access(folder, os.R_OK))]
    return [path for folder in folders for path in files_in(folder) if is_review(path)]


def _exists(pair: ListedPair, root: Path) -> bool:
    return (root / pair.before).is_file() and (root / pair.after).is_file()


def _is_unchanged(pair: ListedPair, root: Path) -> bool:
    return _exists(pair, root) and tuple((root / x).stat().st_size for x in (pair.before, pair.after)) == pair.sizes


def _photo_root(path: Path, review: Review) -> Path:
    """Where the photos are now: around the file, if it has moved with them, or where `detect` found them."""
    beside, *above = path.absolute().parents

    def fit(root: Path) -> tuple[int, int]:
        return sum(_is_unchanged(p, root) for p in review.labelled), sum(_exists(p, root) for p in review.labelled)

    root = max([beside, review.root, *above], key=fit)
    if absent := [root / x for pair in review.labelled for x in (pair.before, pair.after) if not (root / x).is_file()]:
        raise UserError(
            f"{path} labels photos that are neither beside it nor under {review.root}, where they were. Put it in "
            f"the folder that now holds {review.labelled[0].before}. Not found:{listing(dict.fromkeys(absent))}"
        )
    if edited := [pair.name for pair in review.labelled if not _is_unchanged(pair, root)]:
        log.warning(
            "These pairs' files have changed since %s labelled them. Review them again:%s", path, listing(edited)
        )
    return root


def _photos(files: Files) -> tuple[Path, Path]:
    return files.before.resolve(), files.after.resolve()


def _listed(paths: Sequence[Path]) -> dict[tuple[Path, Path], Files]:
    """By their photos. Where several files label one pair, the last saved counts."""
    unlabelled, labelled = [], []
    for path, review in sorted(((path, read_review(path)) for path in paths), key=lambda each: each[1].saved):
        root = _photo_root(path, review)
        labelled += [
            Files(p.name, root / p.before, root / p.after, path, reviewed_whole=p.whole) for p in review.labelled
        ]
        unlabelled += [Files(p.name, root / p.before, root / p.after) for p in review.unreviewed if _exists(p, root)]
    return {_photos(files): files for files in unlabelled + labelled}


def with_reviews(found: Sequence[Files], paths: Sequence[Path]) -> list[Files]:
    """The pairs that a layout has `found`, labelled from these files, and then the files' other pairs.

    A pair's own mask comes first. The others are all for training, unless the set gives splits: a fold would hold
    back some of the few labels.
    """
    listed, pairs, overruled, held_out = _listed(paths), [], [], []
    for files in found:
        reviewed = listed.pop(_photos(files), None)
        labels, whole = (reviewed.mask, reviewed.reviewed_whole) if reviewed else (None, False)
        if files.mask and files.mask not in paths:
            overruled += [files.name] if labels else []
            pairs.append(files)
        else:
            held_out += [files.name] if labels and files.split in ("val", "test") else []
            split = files.split or "train"
            pairs.append(dataclasses.replace(files, mask=labels, split=split, from_review=True, reviewed_whole=whole))
    names = {files.name for files in pairs}
    for files in listed.values():
        name = files.name if files.name not in names else f"{files.name} ({len(pairs)})"
        names.add(name)
        pairs.append(dataclasses.replace(files, name=name, split="train", from_review=True))
    if overruled:
        log.warning("These pairs have masks, which count instead of their review:%s", listing(overruled))
    if held_out:
        log.warning("These reviewed pairs are held out by the set's own splits:%s", listing(held_out))
    return pairs
