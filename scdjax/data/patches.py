"""Square training examples cut from a training set."""

import numpy as np

from scdjax.data.pipeline import Example
from scdjax.data.training_set import TrainingSet
from scdjax.images.masks import IGNORE


def window(array: np.ndarray, top: int, left: int, shape: tuple[int, int], fill: int = 0) -> np.ndarray:
    """A crop, filled where it reaches past the array."""
    crop = array[top : top + shape[0], left : left + shape[1]]
    if crop.shape[:2] == shape:
        return crop
    padding = [(0, shape[0] - crop.shape[0]), (0, shape[1] - crop.shape[1])] + [(0, 0)] * (array.ndim - 2)
    return np.pad(crop, padding, constant_values=fill)


class Patches:
    """Windows a quarter of their size apart, each in four rotations if asked: PCD's 60 patches a panorama."""

    def __init__(self, pairs: TrainingSet, *, rotate: bool) -> None:
        self._pairs, self._size = pairs, pairs.sizing.size
        turns = range(4 if rotate else 1)
        self._places = [
            (index, top, left, turn)
            for index, summary in enumerate(pairs.summaries)
            for height, width in [pairs.sizing.shape(*summary.shape)]
            for top in self._starts(height)
            for left in self._starts(width)
            for turn in turns
        ]

    def _starts(self, length: int) -> range:
        return range(0, max(length - self._size, 0) + 1, self._size // 4)

    def __len__(self) -> int:
        return len(self._places)

    def __call__(self, index: int, rng: np.random.Generator) -> Example:
        pair, top, left, turn = self._places[index]
        return {
            name: np.rot90(window(array, top, left, (self._size,) * 2, IGNORE if name == "mask" else 0), turn)
            for name, array in self._pairs[pair]._asdict().items()
            if array is not None
        }
