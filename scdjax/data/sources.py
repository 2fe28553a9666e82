"""What a data path stands for: generated scenes, a prepared set or a folder of images."""

import os
from pathlib import Path

from scdjax.config import FOLD_RULE
from scdjax.data import prepared
from scdjax.data.folds import warn_if_uneven
from scdjax.data.generated import generated_pair, is_generated
from scdjax.data.layouts import find_files
from scdjax.data.pairs import Pair
from scdjax.errors import UserError
from scdjax.files import PathLike


def open_pairs(
    path: PathLike,
    *,
    fold: int = 0,
    mask_polarity: str = "auto",
    size: int = 256,
    count: int = 200,
    singles: bool = False,
    fold_rule: int = FOLD_RULE,
    bands: tuple[int, ...] | None = None,
) -> list[Pair]:
    """Every pair of a set, unread.

    Args:
        path: A folder in one of the layouts, a report's labels file, a prepared set, or the name of generated scenes.
        fold: Matters only to a set that holds a copy of itself for each fold.
        mask_polarity: The colour that marks change, or `auto` for the layout's own.
        size: The side of generated scenes.
        count: The number of generated scenes.
        singles: Whether a folder in no known layout gives each image under it, paired with itself.
        fold_rule: How a name gives a fold: 1 for runs and models of format version 1.
        bands: Which bands of a raster are red, green and blue. By default the file says.
    """
    if not isinstance(path, str | os.PathLike):
        raise UserError(f"`data` is a {type(path).__name__}. Give the path of a folder of pairs.")
    if not os.fspath(path).strip():
        raise UserError("The data path is empty. Set data.path (or --data) to a folder of pairs, or to `generated`.")
    if is_generated(path):
        return [generated_pair(str(path), seed, size) for seed in range(count)]
    folder = Path(path).expanduser()
    if (folder / prepared.MANIFEST).exists() and (folder / "features.json").exists():
        return prepared.read_prepared(folder, fold, mask_polarity, fold_rule=fold_rule, bands=bands)
    found = find_files(folder, fold, singles=singles)
    pairs = [files.pair(mask_polarity, bands=bands, fold_rule=fold_rule) for files in found]
    warn_if_uneven([pair.group for pair, files in zip(pairs, found, strict=True) if files.split is None], folder)
    return pairs
