"""Square training examples cut from a training set."""

from typing import NamedTuple

import numpy as np

from scdjax.data.pipeline import Example
from scdjax.data.training_set import TrainingSet
from scdjax.geometry.window import Window
from scdjax.images.masks import IGNORE


class _Patch(NamedTuple):
    pair: int
    window: Window
    quarter_turns: int


class Patches:
    """Windows a quarter of their size apart, each in four rotations if asked: PCD's 60 patches a panorama.

    An example has `before` and `after`, uint8 RGB, and `mask`: 1 is change, 0 is none, and IGNORE is in no loss.
    """

    def __init__(self, pairs: TrainingSet, *, rotate: bool, side: int | None = None) -> None:
        sizing = pairs.resizer.sizing
        self._pairs, self._size = pairs, min(side or sizing.size, sizing.size)
        self._patches = [
            _Patch(index, Window(top, left, self._size, self._size), quarter_turns)
            for index, summary in enumerate(pairs.summaries)
            for height, width in [sizing.shape(*summary.shape)]
            for top in self._starts(height)
            for left in self._starts(width)
            for quarter_turns in range(4 if rotate else 1)
        ]

    def _starts(self, length: int) -> range:
        return range(0, max(length - self._size, 0) + 1, self._size // 4)

    def __len__(self) -> int:
        return len(self._patches)

    def __call__(self, index: int, rng: np.random.Generator) -> Example:
        patch = self._patches[index]
        return {
            name: np.rot90(patch.window.cut(array, IGNORE if name == "mask" else 0), patch.quarter_turns)
            for name, array in self._pairs[patch.pair]._asdict().items()
            if name != "valid"
        }
