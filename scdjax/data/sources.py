"""What a data path stands for: generated scenes, a prepared set or a folder of images."""

from pathlib import Path

from scdjax.data import prepared
from scdjax.data.generated import generated_pair, is_generated
from scdjax.data.layouts import find_files
from scdjax.data.pairs import Pair
from scdjax.files import PathLike


def open_pairs(
    path: PathLike,
    *,
    fold: int = 0,
    mask_polarity: str = "auto",
    size: int = 256,
    count: int = 200,
    singles: bool = False,
) -> list[Pair]:
    """Every pair of the set, unread. `size` and `count` are for generated scenes.

    With `singles`, a folder in no known layout gives each image under it, paired with itself.
    """
    if is_generated(path):
        return [generated_pair(str(path) or "generated", seed, size) for seed in range(count)]
    folder = Path(path).expanduser()
    if (folder / prepared.MANIFEST).exists() and (folder / "features.json").exists():
        return prepared.read_prepared(folder, fold, mask_polarity)
    return [files.pair(mask_polarity) for files in find_files(folder, fold, singles=singles)]
