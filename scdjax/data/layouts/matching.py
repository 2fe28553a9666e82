"""The pairs of one folder: in a subfolder for each time, or in files that are named for their time."""

import collections
import dataclasses
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from scdjax.data import names
from scdjax.data.annotated import with_coco_in, with_labelme_beside
from scdjax.data.folders import (
    Named,
    by_name,
    flows_under,
    folder_named,
    masks_of,
    match,
    partners,
    unique,
    with_annotations_under,
)
from scdjax.data.pairs import Files
from scdjax.data.walking import files_in, images_under, is_image, subfolders

# VL-CMU-CD's binary255 copy names a pair SEQUENCE_1_FRAME_ANGLE, and holds four angles of each training pair.
_ROTATED = re.compile("(?P<pair>(.*/)?[0-9]{3}_1_[0-9]{2})_(0|90|180|270)")


def prefixed(found: Iterable[Files], prefix: str, split: str | None = None) -> Iterator[Files]:
    """The pairs of a subfolder, as pairs of the folder above it."""
    for files in found:
        scene = files.scene and prefix + files.scene
        yield dataclasses.replace(files, name=prefix + files.name, scene=scene, split=split or files.split)


def _scene(name: str) -> str | None:
    rotated = _ROTATED.fullmatch(name)
    return f"{rotated['pair']}_0" if rotated else None


def _mask_folder(root: Path) -> Path | None:
    folder = folder_named(root, names.MASKS)
    if folder and not any(map(is_image, files_in(folder))):
        return subfolders(folder).get("bmp", folder)  # PCD's mask/bmp
    return folder


def _mask_polarity(folder: Path | None, masks: Named) -> str:
    """PCD's own bitmaps mark change in black."""
    as_in_pcd = folder is not None and folder.name.lower() in ("ground_truth", "bmp")
    return "black" if as_in_pcd and all(path.suffix.lower() == ".bmp" for path in masks.values()) else "white"


def _pairs(root: Path, before: Named, after: Named, by_role: dict[str, Named]) -> list[Files]:
    """`by_role` holds the masks and the like that lie among the photos; `root` may hold folders of more."""

    def gathered(words: tuple[str, ...], folder: Path | None) -> Named:
        among_photos = next((by_role[word] for word in words if word in by_role), {})
        return among_photos or (by_name(folder) if folder else {})

    pairs, mask_folder = match(before, after), _mask_folder(root)
    masks = masks_of(pairs, gathered(names.MASKS, mask_folder))
    scored = partners(pairs, gathered(names.SCORED, folder_named(root, names.SCORED)))
    flows = partners(pairs, flows_under(folder_named(root, ["flow"])))
    polarity = _mask_polarity(mask_folder, masks)
    found = [
        Files(
            name,
            *photos,
            masks.get(name),
            mask_polarity=polarity,
            scored=scored.get(name),
            flow=flows.get(name),
            scene=_scene(name),
        )
        for name, photos in pairs.items()
    ]
    if mask_folder:
        found = with_annotations_under(found, mask_folder)
    # CVAT and Roboflow export a COCO file beside the photos.
    return with_coco_in(with_labelme_beside(found), root, *sorted({files.before.parent for files in found}))


def _time_folders(root: Path) -> tuple[Path, Path] | None:
    folders = {names.plain(name): path for name, path in subfolders(root).items()}
    return next(((folders[a], folders[b]) for a, b in names.TIMES if a in folders and b in folders), None)


def in_two_folders(root: Path) -> list[Files]:
    """`before/x.jpg` with `after/x.jpg`."""
    if (times := _time_folders(root)) is None:
        return []
    before, after = times
    if _time_folders(before) and not any(map(is_image, files_in(before))):  # A/ and B/ are sites, not times
        return []
    return _pairs(root, by_name(before), by_name(after), {})


def in_one_folder(root: Path) -> list[Files]:
    """`x_before.jpg` with `x_after.jpg`, `before_x.jpg` with `after_x.jpg`, or `x/before.jpg` with `x/after.jpg`."""
    folder = folder_named(root, ("images", "photos")) or root
    labels = [folder_named(root, names.MASKS), folder_named(root, names.SCORED)]
    others = [path for path in labels if path and not names.split_named(path.name)]
    images = [path for path in images_under(folder) if not any(map(path.is_relative_to, others))]
    for parse in (names.role_last, names.role_first):
        roles: dict[str, list[tuple[str, Path]]] = collections.defaultdict(list)
        for path in images:
            if parsed := parse(path.stem):
                name = "/".join(filter(None, (*path.relative_to(folder).parts[:-1], parsed[0])))
                roles[parsed[1]].append((name or root.resolve().name, path))
        for first, second in names.TIMES:
            named = sum(len(roles.get(role, ())) for role in (first, second, *names.MASKS, *names.SCORED))
            # A heap of single photos may hold `before.jpg` and `after.jpg`, and often holds `img1` and `img2`.
            enough = 2 * named > len(images) if first in names.TELLING_ROLES else named == len(images)
            if first in roles and second in roles and enough:
                by_role = {role: unique(files) for role, files in roles.items()}
                return _pairs(root, by_role[first], by_role[second], by_role)
    return []


def in_sites(root: Path) -> list[Files]:
    """`site1/before/x.jpg` with `site1/after/x.jpg`."""
    sites = [path for path in subfolders(root).values() if os.access(path, os.R_OK)]
    return with_coco_in([files for site in sites for files in prefixed(in_two_folders(site), f"{site.name}/")], root)
