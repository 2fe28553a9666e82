"""A training set as aligned pairs with their frozen features, and random windows of those."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from scdjax.cache import BudgetCache
from scdjax.data.pipeline import Example
from scdjax.data.training_set import TrainingSet
from scdjax.features.compiled import matmul_precision
from scdjax.features.store import FeatureStore, Pyramid
from scdjax.geometry.window import Shape, Window
from scdjax.images.digests import digest
from scdjax.images.masks import IGNORE
from scdjax.models.backbone import CELL
from scdjax.models.cues import Cues, CueSettings

_MIN_EPOCH = 20  # windows, so that a run on one label still takes some hundred steps


class EncodedPair(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    pyramids: tuple[Pyramid, Pyramid]
    cues: Cues
    mask: np.ndarray
    labelled: np.ndarray
    """For each pixel. Where it is false, `mask` only tells the common view, with 0, from IGNORE."""


@functools.partial(jax.jit, static_argnums=0)
def _cues_of(settings: CueSettings, before: jax.Array, after: jax.Array, pyramids: Any) -> Cues:
    strides = tuple(len(before) // len(level) for level in pyramids[0])
    before, after, pyramids = jax.tree.map(lambda x: x[None], (before, after, pyramids))
    with matmul_precision():
        return jax.tree.map(lambda x: x[0], settings.measure(before, after, pyramids, strides))


class EncodedSet:
    """Encodes every pair at once, so that training never waits for that."""

    def __init__(self, pairs: TrainingSet, store: FeatureStore, settings: CueSettings, cache: BudgetCache) -> None:
        self._pairs, self._store, self._settings, self._cache = pairs, store, settings, cache
        self.labelled = pairs.labelled
        self._digests: dict[int, tuple[str, str]] = {}
        self.shapes = [self[i].mask.shape for i in tqdm(range(len(self)), "Encoding", leave=False, mininterval=1)]

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: int) -> EncodedPair:
        before, after, mask, valid = self._pairs[index]
        if index not in self._digests:
            self._digests[index] = digest(before), digest(after)
        first, second = digests = self._digests[index]
        pyramids = self._store(before, first), self._store(after, second)
        cues = self._cache.get(digests, lambda: jax.device_get(_cues_of(self._settings, before, after, pyramids)))
        labelled = np.broadcast_to(index < self.labelled, mask.shape)
        if index < self.labelled and self._pairs.unreviewed_pixels and self._pairs.pairs[index].from_review:
            labelled = mask != IGNORE
            mask = np.where(valid & ~labelled, np.uint8(0), mask)
        return EncodedPair(before, after, pyramids, cues, mask, labelled)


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

    Where there are pairs of both kinds, up to half come from those without labels. An epoch has a window for each
    labelled pair or, with no labels, for each pair.
    """

    def __init__(self, pairs: EncodedSet, side: int) -> None:
        self.pairs, self.crop = pairs, crop_of(pairs.shapes, side)

    def __len__(self) -> int:
        return max(self.pairs.labelled or len(self.pairs), _MIN_EPOCH)

    def __call__(self, index: int, rng: np.random.Generator) -> Example:
        labelled, total = self.pairs.labelled, len(self.pairs)
        index %= labelled or total
        if labelled and rng.random() < min(0.5, 1 - labelled / total):
            index = int(rng.integers(labelled, total))
        pair = self.pairs[index]
        window = random_window(pair.mask.shape, self.crop, rng)

        def cut(values: np.ndarray) -> np.ndarray:
            stride = len(pair.mask) // len(values)
            return Window(*(length // stride for length in window)).cut(values, IGNORE if values is pair.mask else 0)

        return jax.tree.map(cut, pair)._asdict()
