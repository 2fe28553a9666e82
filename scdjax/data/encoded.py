"""A training set as aligned pairs with their frozen features, and random windows of those."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from scdjax.cache import BudgetCache
from scdjax.data.pipeline import Example
from scdjax.data.training_set import TrainingSet
from scdjax.features.store import FeatureStore, Pyramid
from scdjax.geometry.window import Shape, Window
from scdjax.images.digests import digest
from scdjax.images.masks import IGNORE
from scdjax.models.backbone import CELL

_THREADS = 3  # so that some pairs are aligned while another is encoded
_MIN_EPOCH = 20  # windows, so that a run on one label still takes some hundred steps


class EncodedPair(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    pyramids: tuple[Pyramid, Pyramid]
    cues: Any
    guess: np.ndarray | None
    """Log odds of change that owe nothing to this run's labels, if the run has a use for them."""
    mask: np.ndarray
    labelled: np.ndarray
    """For each pixel. Where it is false, `mask` only tells the common view, with 0, from IGNORE."""


Measure = Callable[[np.ndarray, np.ndarray, np.ndarray, tuple[Pyramid, Pyramid]], tuple[Any, np.ndarray | None]]
"""From batches of both photos, their common view and their pyramids, to the cues and the guess."""


class EncodedSet:
    """Encodes every pair at once, so that training never waits for that."""

    def __init__(self, pairs: TrainingSet, store: FeatureStore, measure: Measure, cache: BudgetCache) -> None:
        self._pairs, self._store, self._measure, self._cache = pairs, store, measure, cache
        self.labelled, self.lacks_labels = pairs.labelled, pairs.lacks_labels
        self._digests: dict[int, tuple[str, str]] = {}
        with ThreadPoolExecutor(_THREADS) as pool:
            shapes = pool.map(lambda index: self[index].mask.shape, range(len(self)))
            self.shapes = list(tqdm(shapes, "Encoding", len(self), leave=False, mininterval=1))

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: int) -> EncodedPair:
        before, after, mask, valid = self._pairs[index]
        if index not in self._digests:
            self._digests[index] = digest(before), digest(after)
        first, second = digests = self._digests[index]
        pyramids = self._store(before, first), self._store(after, second)

        def measure() -> Any:
            batch = jax.tree.map(lambda x: x[None], (before, after, valid, pyramids))
            return jax.tree.map(lambda x: x[0], self._measure(*batch))

        cues, guess = self._cache.get(digests, measure)
        labelled = np.broadcast_to(index < self.labelled, mask.shape)
        if index < self.labelled and self._pairs.unreviewed_pixels and self._pairs.pairs[index].from_review:
            labelled = mask != IGNORE
            mask = np.where(valid & ~labelled, np.uint8(0), mask)
        return EncodedPair(before, after, pyramids, cues, guess, mask, labelled)

    def verdicts(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each labelled pair: of its labelled pixels, those that the guess marks, and those that changed."""
        for pair in map(self.__getitem__, range(self.labelled)):
            assert pair.guess is not None
            known = pair.labelled & (pair.mask != IGNORE)
            yield known & (pair.guess > 0), known & (pair.mask == 1)


def crop_of(shapes: Sequence[tuple[int, ...]], side: int) -> Shape:
    """Whole cells, of at most `side` pixels and at most the median image."""
    height, width = (CELL * max(1, int(min(side, np.median(lengths))) // CELL) for lengths in zip(*shapes, strict=True))
    return height, width


def random_window(shape: tuple[int, ...], crop: Shape, rng: np.random.Generator) -> Window:
    """On the grid of coarse cells. Clipping a wider draw shows the rim nearly as often as the middle."""

    def start(room: int, side: int) -> int:
        return CELL * (int(np.clip(rng.integers(-side // 4, room + side // 4 + CELL), 0, max(room, 0))) // CELL)

    return Window(start(shape[0] - crop[0], crop[0]), start(shape[1] - crop[1], crop[1]), *crop)


class Windows:
    """Random windows, with the fields of `EncodedPair`.

    Where there are pairs of both kinds, up to `unlabelled_share` come from those without labels. An epoch has a window
    for each labelled pair or, with no labels, for each pair.
    """

    def __init__(self, pairs: EncodedSet, side: int, unlabelled_share: float) -> None:
        self.pairs, self.crop, self._unlabelled_share = pairs, crop_of(pairs.shapes, side), unlabelled_share

    def __len__(self) -> int:
        return max(self.pairs.labelled or len(self.pairs), _MIN_EPOCH)

    def __call__(self, index: int, rng: np.random.Generator) -> Example:
        labelled, total = self.pairs.labelled, len(self.pairs)
        index %= labelled or total
        if labelled and rng.random() < min(self._unlabelled_share, 1 - labelled / total):
            index = int(rng.integers(labelled, total))
        pair = self.pairs[index] if self.pairs.lacks_labels else self.pairs[index]._replace(guess=None)
        window = random_window(pair.mask.shape, self.crop, rng)

        def cut(values: np.ndarray) -> np.ndarray:
            if values.shape[:2] == (1, 1):  # of the whole pair
                return values
            stride = len(pair.mask) // len(values)
            return Window(*(length // stride for length in window)).cut(values, IGNORE if values is pair.mask else 0)

        return jax.tree.map(cut, pair)._asdict()
