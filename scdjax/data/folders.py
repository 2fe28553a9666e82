"""Matching the files of several folders by name."""

import collections
import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from scdjax.data import names
from scdjax.data.annotated import with_annotations
from scdjax.data.flow_files import FLOW_SUFFIXES
from scdjax.data.pairs import Files
from scdjax.data.walking import files_in, images_under, is_image, normal_name, report_passed_over, subfolders, walk
from scdjax.errors import UserError, listing
from scdjax.images.annotations import is_annotation

Named = dict[str, Path]
"""Files by their path below a folder, without the extension: `site1/p`."""


def unique(files: Iterable[tuple[str, Path]]) -> Named:
    """The files by name. Two of one name are an error."""
    found: Named = {}
    for name, path in files:
        if (other := found.setdefault(normal_name(name), path)) != path:
            raise UserError(f"{other} and {path.name} have one name, so either could belong to the pair. Remove one.")
    return found


def by_name(folder: Path, paths: Iterable[Path] | None = None) -> Named:
    """`paths`, which lie under `folder`, or else all images there."""
    depth = len(folder.parts)
    paths = images_under(folder) if paths is None else paths
    return unique(("/".join((*path.parts[depth:-1], path.stem)), path) for path in paths)


def folder_named(parent: Path, words: Iterable[str]) -> Path | None:
    """The subfolder for the first of `words` that has one, whatever its case and separators."""
    folders = {names.plain(name): path for name, path in subfolders(parent).items()}
    return next((folders[word] for word in words if word in folders), None)


def _without_role(name: str) -> str:
    folder, _, stem = name.rpartition("/")
    rest, role = names.role_last(stem) or names.role_first(stem) or (stem, "")
    # `x_a` and `img1` are too often a photo's own name to be dropped from it.
    return f"{folder}/{rest if role in names.TELLING_ROLES else stem}".casefold()


def partners(wanted: Iterable[str], files: Named) -> Named:
    """The file for each name: of that name, else in another case, else with a word such as `_mask` added or changed.

    A looser match counts only where it is the only one.
    """
    found: Named = {}
    waiting = list(wanted)
    keys: tuple[Callable[[str], str], ...] = (str, str.casefold, _without_role)
    for key in keys:
        taken, asked, offered = (
            set(found.values()),
            collections.Counter(map(key, waiting)),
            collections.defaultdict(list),
        )
        for name, path in files.items():
            if path not in taken:
                offered[key(name)].append(path)
        found |= {name: offered[key(name)][0] for name in waiting if asked[key(name)] == len(offered[key(name)]) == 1}
        if not (waiting := [name for name in waiting if name not in found]):
            break
    return found


def _left_over(files: Named, used: Iterable[Path], counterparts: Iterable[str]) -> list[Path]:
    """The unused files, but for those in a subfolder that the other side lacks, such as one of thumbnails."""
    taken, places = set(used), {"", *(name.rpartition("/")[0].casefold() for name in counterparts)}
    return [path for name, path in files.items() if path not in taken and name.rpartition("/")[0].casefold() in places]


def match(before: Named, after: Named) -> dict[str, tuple[Path, Path]]:
    """The two photos of each pair, under the name and in the order of the first. A photo left over is an error."""
    later = partners(before, after)
    lone = _left_over(before, (before[name] for name in later), after) + _left_over(after, later.values(), before)
    if lone:
        raise UserError(f"These images have no partner of the same name. Add it, or remove them:{listing(lone)}")
    return {name: (path, later[name]) for name, path in before.items() if name in later}


def _match_or_expect(before: Path, after: Path, others: Collection[Path]) -> dict[str, tuple[Path, Path]]:
    """As `match`, but beside whole pairs, a photo left over is paired with the file that it lacks."""
    first, second = (by_name(folder, images_under(folder, others)) for folder in (before, after))
    if not (later := partners(first, second)):
        return match(first, second)
    lone = {*_left_over(first, (first[name] for name in later), second), *_left_over(second, later.values(), first)}
    return {
        name: (path, later.get(name) or after / path.relative_to(before))
        for name, path in first.items()
        if name in later or path in lone
    } | {name: (before / path.relative_to(after), path) for name, path in second.items() if path in lone}


def masks_of(pairs: Mapping[str, object], masks: Named) -> Named:
    """The mask of each pair that has one. A mask left over is an error."""
    found = partners(pairs, masks)
    if lone := _left_over(masks, found.values(), pairs):
        raise UserError(f"These masks have no pair of the same name. Rename or remove them:{listing(lone)}")
    return found


def flows_under(folder: Path | None) -> Named:
    """The files of true flow."""
    return by_name(folder, (p for p in walk(folder) if p.suffix.lower() in FLOW_SUFFIXES)) if folder else {}


def paths_of(found: Iterable[Files]) -> set[Path]:
    """Every file that the pairs read."""
    return {path for f in found for path in (f.before, f.after, f.mask, f.scored, f.flow) if path}


def with_annotations_under(found: list[Files], folder: Path) -> list[Files]:
    """Labels pairs without a mask from the LabelMe and COCO files under a folder: by their names, else by content."""
    paths = list(filter(is_annotation, walk(folder)))
    named = partners((files.name for files in found), by_name(folder, paths))
    found = [dataclasses.replace(files, mask=files.mask or named.get(files.name)) for files in found]
    taken = set(named.values())
    return with_annotations(found, (path for path in paths if path not in taken))


def _scored_beside(labels: Path) -> Path | None:
    folder = folder_named(labels.parent, names.SCORED)
    return None if folder is None or folder.samefile(labels) else folder


def _with_labels(found: list[Files], labels: Path, *photos: Path) -> list[Files]:
    if labels.is_dir():
        # LabelMe saves its files among the photos, which are no masks.
        images = {} if any(map(labels.samefile, photos)) else by_name(labels)
        masks = partners((files.name for files in found), images)
        found = with_annotations_under([dataclasses.replace(f, mask=masks.get(f.name)) for f in found], labels)
    elif is_annotation(labels):
        found = with_annotations(found, [labels])
    else:
        raise UserError(
            f"{labels} is one mask, but there is a folder of photos. Give a folder of masks, or a COCO file."
        )
    if not any(files.mask for files in found):
        raise UserError(f"Nothing in {labels} has the name of a pair, such as {found[0].name}.")
    folder = _scored_beside(labels)
    folder = None if folder and any(map(folder.samefile, photos)) else folder
    scored = partners((files.name for files in found), by_name(folder)) if folder else {}
    return [dataclasses.replace(files, scored=scored.get(files.name)) for files in found]


def pair_of_files(before: Path, after: Path, labels: Path | None = None) -> Files:
    """One pair. If `labels` is `mask/x.png`, then `scored/x.png` or `valid/x.png` says which pixels count."""
    scored = None
    if labels and names.plain(labels.parent.name) in names.MASKS and (folder := _scored_beside(labels.parent)):
        name = normal_name(labels.stem)
        scored = partners([name], by_name(folder, filter(is_image, files_in(folder)))).get(name)
    return Files(before.stem, before, after, labels, scored=scored)


def pairs_in_folders(
    before: Path, after: Path, labels: Path | None = None, others: Collection[Path] = ()
) -> list[Files]:
    """The pairs of two folders, matched by name at any depth. Files that are passed over are named in the log.

    A photo without a partner gives a pair that cannot be read, so that it does not keep the others from being compared.

    Args:
        before: The folder of first photos, or one photo that every photo in `after` is compared with.
        after: The folder of second photos.
        labels: A folder of masks or LabelMe files, or a COCO file. It need not cover every pair. A `scored/` or
            `valid/` folder beside it says which pixels count.
        others: Files that the command reads for another purpose, and which are no photos wherever they lie.
    """
    for path in (before, after, labels):
        if path and not path.exists():
            raise UserError(f"{path} does not exist.")
    if not after.is_dir():
        raise UserError(f"{after} is a file, but {before} is a folder. Give two files, or a folder of later photos.")
    if before.is_dir():
        pairs = _match_or_expect(before, after, others)
    else:
        others = [*others, before]
        pairs = {name: (before, path) for name, path in by_name(after, images_under(after, others)).items()}
        if not pairs:
            raise UserError(f"{after} holds no photo to compare with {before}.")
    if not pairs:
        raise UserError(f"{before} and {after} hold no images of the same name.")
    found = [Files(name, *photos) for name, photos in pairs.items()]
    if labels:
        found = _with_labels(found, labels, before, after)
    folders = [path for path in (before, after, labels) if path and path.is_dir()]
    report_passed_over(folders, paths_of(found), others)
    return found
