"""The layouts that scdjax knows, in the order in which they are asked."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

from scdjax.data import names
from scdjax.data.annotated import with_coco_in
from scdjax.data.folders import Named, by_name, masks_of, match
from scdjax.data.folds import FOLDS, fold_of
from scdjax.data.layouts.matching import in_one_folder, in_sites, in_two_folders, prefixed
from scdjax.data.layouts.registry import recognise, register_layout
from scdjax.data.layouts.splits import in_order, say_how_folds_count, split_by_lists, split_by_subfolder
from scdjax.data.pairs import Files
from scdjax.data.walking import is_image, subfolders

# The usual test split: 54 sequences with 429 pairs.
_VL_CMU_CD_TEST = frozenset((
    0, 6, 7, 9, 12, 23, 24, 25, 27, 28, 32, 34, 36, 38, 39, 45, 47, 48, 50, 56, 58, 60, 61, 64, 66, 69, 76, 77, 81, 82,
    85, 92, 93, 94, 95, 97, 100, 106, 107, 112, 113, 117, 119, 120, 125, 129, 132, 134, 135, 139, 142, 144, 145, 150,
))  # fmt: skip


def _with_given_split(found: list[Files], root: Path) -> list[Files]:
    return found and (split_by_lists(found, root) or split_by_subfolder(found))


def _images(folder: Path, start: str = "") -> Named:
    found = by_name(folder, filter(is_image, sorted(folder.glob(f"{start}*"))))
    return {name.removeprefix(start): path for name, path in found.items()}


def _sequence(before: Named, after: Named, masks: Named, mask_polarity: str) -> list[Files]:
    pairs = match(before, after)
    masks = masks_of(pairs, masks)
    return [Files(name, *photos, masks.get(name), mask_polarity=mask_polarity) for name, photos in pairs.items()]


@register_layout("two_folders")
def two_folders(root: Path) -> Iterable[Files]:
    """A folder for each time, as most people keep their photos. PSCD and the flat LEVIR-CD lie so too."""
    return _with_given_split(in_two_folders(root), root)


@register_layout("split_folders")
def split_folders(root: Path) -> Iterator[Files]:
    """`train/`, `test/` or `fold1/`, each with its pairs. LEVIR-CD and VL-CMU-CD's binary255 copy lie so."""
    folders = subfolders(root)
    splits = [entry for entry in in_order(folders) if not _holds_train_and_test(folders[entry[0]])]
    say_how_folds_count(splits)
    for name, split, prefix in splits:
        folder = folders[name]
        found = prefixed(in_two_folders(folder) or in_sites(folder) or in_one_folder(folder), prefix, split)
        yield from with_coco_in(list(found), root)


def _holds_train_and_test(folder: Path) -> bool:
    return {"train", "test"} <= set(map(names.split_named, subfolders(folder))) and not in_two_folders(folder)


@register_layout("pcd")
def pcd(root: Path) -> Iterator[Files]:
    """PCD's two halves. An image's number gives its fold, whichever half it is in."""
    folders = subfolders(root)
    for half in (folders[name] for name in ("tsunami", "gsv") if name in folders):
        found = (dataclasses.replace(files, split=fold_of(files.name, rule=1)) for files in in_two_folders(half))
        yield from prefixed(found, f"{half.name}/")


@register_layout("copy_per_fold")
def copy_per_fold(root: Path) -> Iterator[Files]:
    """`set0/` to `set4/`, each with all pairs in its own `train/` and `test/`, as in the pre-cut PCD."""
    copies: dict[int, Path] = {}
    for name, folder in subfolders(root).items():
        if (number := names.fold_number(name, "(?:set|fold)")) is not None:
            copies[number] = folder
    for number, folder in sorted(copies.items()):
        if number < FOLDS or (number == FOLDS and 0 not in copies):
            yield from (dataclasses.replace(files, only_in_fold=number % FOLDS) for files in recognise(folder))


@register_layout("download_folder")
def download_folder(root: Path) -> Iterable[Files]:
    """The folder in which the pre-cut PCD, the raw VL-CMU-CD or ChangeSim is unpacked."""
    folders = subfolders(root)
    return next((recognise(folders[name]) for name in ("pcd_5cv", "raw", "query") if name in folders), [])


@register_layout("changesim")
def changesim(root: Path) -> Iterator[Files]:
    """As its own loader reads it: `Seq_0` and `Seq_1`, without their `_dust` and `_dark` copies."""
    for split in ("Train", "Test"):
        for sequence in sorted(root.glob(f"Query_Seq_{split}/Warehouse_*/Seq_*/")):
            if sequence.name.removeprefix("Seq_").isdecimal():
                # The masks are drawn on the query view, so that one is `before`.
                query, reference, masks = (_images(sequence / n) for n in ("rgb", "t0/rgb", "change_segmentation"))
                prefix = f"{split.lower()}/{sequence.parent.name}/{sequence.name}/"
                yield from prefixed(_sequence(query, reference, masks, "any"), prefix, split.lower())


@register_layout("vl_cmu_cd")
def vl_cmu_cd(root: Path) -> Iterator[Files]:
    """The raw set, by sequence: `SSS/{RGB,GT}`, or `{Image_T0,Image_T1,gt_fold}/SSS`."""
    folders = subfolders(root)
    if {"image_t0", "image_t1"} <= folders.keys():
        parts = [folders["image_t0"], folders["image_t1"], folders.get("gt_fold", root / "gt_fold")]
        sequences = {name: [part / name for part in parts] for name in subfolders(parts[0])}
    else:
        sequences = {name: [path / "RGB", path / "RGB", path / "GT"] for name, path in folders.items()}
    for sequence, (first, second, masks) in sequences.items():
        if sequence.isdecimal():
            found = _sequence(_images(first, "1_"), _images(second, "2_"), _images(masks, "gt"), "vl-cmu-cd")
            yield from prefixed(found, f"{sequence}_", "test" if int(sequence) in _VL_CMU_CD_TEST else "train")


@register_layout("sites")
def sites(root: Path) -> Iterable[Files]:
    """A folder for each site, with a folder for each time in it."""
    return _with_given_split(in_sites(root), root)


@register_layout("one_folder")
def one_folder(root: Path) -> Iterable[Files]:
    """Files that are named for their time: `x_before.jpg`, `x_after.jpg` and `x_mask.png`."""
    return _with_given_split(in_one_folder(root), root)
