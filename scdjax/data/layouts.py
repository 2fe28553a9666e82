"""Finding the pairs of a data set as it lies on disk. docs/data.md lists the layouts."""

import dataclasses
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from scdjax.data.folders import by_stem, is_image, match, normal_name, subfolders
from scdjax.data.pairs import GROUPS, SPLITS, Pair, fold_of
from scdjax.errors import UserError, listing
from scdjax.images.masks import read_flow, read_mask
from scdjax.images.reading import read_frames

_TIMES = (("t0", "t1"), ("a", "b"), ("before", "after"))
_MASK_FOLDERS = ("mask", "label", "masks", "labels", "ground_truth")
_VL_CMU_CD_TEST = frozenset((
    0, 6, 7, 9, 12, 23, 24, 25, 27, 28, 32, 34, 36, 38, 39, 45, 47, 48, 50, 56, 58, 60, 61, 64, 66, 69, 76, 77, 81, 82,
    85, 92, 93, 94, 95, 97, 100, 106, 107, 112, 113, 117, 119, 120, 125, 129, 132, 134, 135, 139, 142, 144, 145, 150,
))  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Files:
    """Where one pair lies, and how its layout draws change."""

    name: str
    group: str
    before: Path
    after: Path
    mask: Path | None
    mask_polarity: str
    flow: Path | None = None

    def pair(self, mask_polarity: str = "auto") -> Pair:
        mask = (
            partial(read_mask, self.mask, self.mask_polarity if mask_polarity == "auto" else mask_polarity)
            if self.mask
            else None
        )
        flow = partial(read_flow, self.flow) if self.flow else None
        return Pair(self.name, self.group, partial(read_frames, self.before, self.after), mask, flow)


def _matched(
    before: dict[str, Path],
    after: dict[str, Path],
    masks: dict[str, Path],
    prefix: str,
    group: str | None,
    mask_polarity: str,
) -> Iterator[Files]:
    pairs = match(before, after)
    if lone := [path for stem, path in masks.items() if stem not in pairs]:
        raise UserError(f"These masks have no pair of the same name. Rename or remove them:{listing(lone)}")
    for stem, images in pairs.items():
        yield Files(prefix + stem, group or fold_of(stem), *images, masks.get(stem), mask_polarity)


def _three_folders(root: Path, prefix: str = "", group: str | None = None) -> Iterator[Files]:
    folders = subfolders(root)
    times = next((names for names in _TIMES if all(name in folders for name in names)), None)
    if times is None:
        return
    masks: dict[str, Path] = {}
    mask_polarity = "white"
    if folder := next((folders[name] for name in _MASK_FOLDERS if name in folders), None):
        if not any(by_stem(folder.iterdir())):
            folder = subfolders(folder).get("bmp", folder)
        masks = by_stem(folder.iterdir())
        if folder.name.lower() in ("ground_truth", "bmp") and all(p.suffix.lower() == ".bmp" for p in masks.values()):
            mask_polarity = "black"  # PCD's own bitmaps
    before, after = (by_stem(folders[name].iterdir()) for name in times)
    for files in _matched(before, after, masks, prefix, group, mask_polarity):
        flow = root / "flow" / f"{files.before.stem}.npy"
        yield dataclasses.replace(files, flow=flow) if "flow" in folders and flow.exists() else files


def _listed(found: Iterable[Files], lists: Path) -> Iterator[Files]:
    """LEVIR-CD's flat form. The lists may come from Windows."""
    by_name = {files.name: files for files in found}
    for split in SPLITS:
        if (path := lists / f"{split}.txt").exists():
            lines = path.read_text("utf-8-sig", "replace").replace("\\", "/").splitlines()
            names = [normal_name(Path(line.strip()).name) for line in lines if line.strip()]
            stems = [name if name in by_name else Path(name).stem for name in names]
            if absent := [ascii(stem) for stem in stems if stem not in by_name]:
                raise UserError(f"{path}, read as UTF-8, lists pairs that are not there:{listing(absent)}")
            yield from (dataclasses.replace(by_name[stem], group=split) for stem in stems)


def _vl_cmu_cd(root: Path) -> Iterator[Files]:
    folders = subfolders(root)
    if {"image_t0", "image_t1"} <= folders.keys():
        parts = [folders["image_t0"], folders["image_t1"], folders.get("gt_fold", root / "gt_fold")]
        sequences = {name: [part / name for part in parts] for name in subfolders(parts[0])}
    else:
        sequences = {name: [p / "RGB", p / "RGB", p / "GT"] for name, p in folders.items() if (p / "RGB").is_dir()}
    for sequence, places in sequences.items():
        if sequence.isdecimal():
            before, after, masks = (
                {stem.removeprefix(start): path for stem, path in by_stem(place.glob(f"{start}*")).items()}
                for place, start in zip(places, ("1_", "2_", "gt"), strict=True)
            )
            group = "test" if int(sequence) in _VL_CMU_CD_TEST else "train"
            yield from _matched(before, after, masks, f"{sequence}_", group, "vl-cmu-cd")


def _changesim(root: Path) -> Iterator[Files]:
    for split in ("Train", "Test"):
        for sequence in sorted(root.glob(f"Query_Seq_{split}/Warehouse_*/Seq_*/")):
            # The masks are drawn on the query view, so that one is `before`.
            query, reference, masks = (
                by_stem(sequence.glob(f"{n}/*")) for n in ("rgb", "t0/rgb", "change_segmentation")
            )
            prefix = f"{split.lower()}/{sequence.parent.name}/{sequence.name}/"
            yield from _matched(query, reference, masks, prefix, split.lower(), "any")


def _search(root: Path, fold: int) -> Iterator[Files]:
    folders = {"val" if name in ("valid", "validation") else name: path for name, path in subfolders(root).items()}
    if flat := list(_three_folders(root)):
        yield from _listed(flat, folders["list"]) if "list" in folders else flat
    elif given := [split for split in GROUPS if split in folders]:
        for split in given:
            yield from _three_folders(folders[split], f"{split}/", split)
    elif subsets := [folders[name] for name in ("tsunami", "gsv") if name in folders]:
        for subset in subsets:
            yield from _three_folders(subset, f"{subset.name}/")
    elif inner := next((folders[n] for n in ("pcd_5cv", f"set{fold}", "raw", "query") if n in folders), None):
        yield from _search(inner, fold)
    else:
        yield from _changesim(root)
        yield from _vl_cmu_cd(root)


def find_files(root: Path, fold: int = 0, *, singles: bool = False) -> list[Files]:
    """Every pair under `root`. Only the pre-cut PCD, which has a folder for each fold, needs `fold`."""
    if not root.is_dir():
        raise UserError(f"The data folder {root} does not exist.")
    if found := list(_search(root, fold)):
        return found
    if singles and (images := sorted(filter(is_image, root.rglob("*")))):
        return [Files(str(path.relative_to(root)), "train", path, path, None, "white") for path in images]
    raise UserError(
        f"{root} holds no pairs. Put the images in two folders there (t0 and t1, A and B, or before and after), with "
        "the same name in each, and any masks in a third (mask or label)."
    )
