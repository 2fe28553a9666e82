"""A training set as the cues of its pairs, and random windows of those."""

import jax
import numpy as np
from tqdm import tqdm

from scdjax.cache import BudgetCache
from scdjax.data.encoded import crop_of, random_window
from scdjax.data.pipeline import Example
from scdjax.data.training_set import TrainingSet
from scdjax.features.store import CueStore
from scdjax.geometry.window import Window
from scdjax.images.masks import IGNORE
from scdjax.models.pair_cues import PairCues

_AROUND_CHANGE = 0.5  # the share of windows that are drawn until they hold change, which is rare in most pairs
_DRAWS = 8


class CueWindows:
    """Examples of `cues` and `mask`, mirrored and turned at random. Every pair is measured at once."""

    def __init__(self, pairs: TrainingSet, store: CueStore, cache: BudgetCache, side: int) -> None:
        self._pairs, self._store, self._cache = pairs, store, cache
        shapes = [self._measured(i)[1].shape for i in tqdm(range(len(pairs)), "Encoding", leave=False, mininterval=5)]
        self._crop = (min(crop_of(shapes, side)),) * 2

    def _measured(self, index: int) -> tuple[PairCues, np.ndarray]:
        def measure() -> tuple[PairCues, np.ndarray]:
            before, after, mask, valid = self._pairs[index]
            return self._store(before, after, valid), mask

        return self._cache.get((self, index), measure)

    def __len__(self) -> int:
        return len(self._pairs)

    def __call__(self, index: int, rng: np.random.Generator) -> Example:
        cues, mask = self._measured(index)
        for _ in range(_DRAWS if rng.random() < _AROUND_CHANGE else 1):
            window = random_window(mask.shape, self._crop, rng)
            if (mask[window.slices] == 1).any():
                break
        turns, mirrored = int(rng.integers(4)), rng.random() < 0.5

        def cut(values: np.ndarray) -> np.ndarray:
            stride = len(mask) // len(values)
            part = Window(*(length // stride for length in window)).cut(values, IGNORE if values is mask else 0)
            return np.rot90(part[::-1] if mirrored else part, turns)

        return {"cues": cues._replace(maps=jax.tree.map(cut, cues.maps), differs=cut(cues.differs)), "mask": cut(mask)}
