"""A training set as aligned pairs with their frozen features, and random windows of those."""

from typing import NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from scdjax.data.patches import window
from scdjax.data.pipeline import Example
from scdjax.data.training_set import BudgetCache, TrainingSet
from scdjax.features.store import FeatureStore, Pyramid
from scdjax.images.digests import digest
from scdjax.images.masks import IGNORE
from scdjax.models.comparison import cues

CELL = 16


class Encoded(NamedTuple):
    image: np.ndarray
    pyramid: Pyramid


class EncodedPair(NamedTuple):
    before: Encoded
    after: Encoded
    cues: np.ndarray
    mask: np.ndarray
    """IGNORE outside the common view. In a set without labels, 0 within it."""


@jax.jit
def _cues_of(before: Encoded, after: Encoded) -> jax.Array:
    strides = tuple(len(before.image) // len(level) for level in before.pyramid)
    a, b = jax.tree.map(lambda x: x[None], (before, after))
    return cues(a.image, b.image, (a.pyramid, b.pyramid), strides)[0]


class EncodedSet:
    """Encodes every pair at once, so that training never waits for that."""

    def __init__(self, pairs: TrainingSet, store: FeatureStore, memory_gb: float) -> None:
        self._pairs, self._store, self.labelled = pairs, store, pairs.labelled
        self._keys: dict[int, tuple[str, str]] = {}
        self._cues: BudgetCache[int, list[np.ndarray]] = BudgetCache(memory_gb)
        self.shapes = [self[i].mask.shape for i in tqdm(range(len(self)), "Encoding", leave=False, mininterval=1)]

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: int) -> EncodedPair:
        before, after, mask = self._pairs[index]
        if index not in self._keys:
            self._keys[index] = digest(before), digest(after)
        a, b = (Encoded(x, self._store(x, key)) for x, key in zip((before, after), self._keys[index], strict=True))
        (told,) = self._cues.get(index, lambda: [np.asarray(_cues_of(a, b))])
        return EncodedPair(a, b, told, np.zeros(before.shape[:2], np.uint8) if mask is None else mask)


def random_corner(shape: tuple[int, ...], crop: tuple[int, int], rng: np.random.Generator) -> tuple[int, int]:
    """On the grid of coarse cells. Clipping a wider draw shows the rim nearly as often as the middle."""

    def start(room: int, side: int) -> int:
        return CELL * (int(np.clip(rng.integers(-side // 4, room + side // 4 + CELL), 0, max(room, 0))) // CELL)

    return start(shape[0] - crop[0], crop[0]), start(shape[1] - crop[1], crop[1])


def _cells(level: np.ndarray, stride: int, corner: tuple[int, int], crop: tuple[int, int]) -> np.ndarray:
    return window(level, corner[0] // stride, corner[1] // stride, (crop[0] // stride, crop[1] // stride))


def cut(encoded: Encoded, name: str, corner: tuple[int, int], crop: tuple[int, int]) -> Example:
    """A window of the image under `name`, and of each level under `name/level`."""
    example = {name: window(encoded.image, *corner, crop)}
    for index, level in enumerate(encoded.pyramid):
        example[f"{name}/{index}"] = _cells(level, len(encoded.image) // len(level), corner, crop)
    return example


class Windows:
    """Random windows. Where there are pairs of both kinds, up to half come from those without labels.

    An epoch has a window for each labelled pair or, with no labels, for each pair; but at least 20.
    """

    def __init__(self, pairs: EncodedSet, side: int) -> None:
        self.pairs = pairs
        height, width = (
            CELL * max(1, int(min(side, np.median(lengths))) // CELL) for lengths in zip(*pairs.shapes, strict=True)
        )
        self.crop = height, width

    def __len__(self) -> int:
        return max(self.pairs.labelled or len(self.pairs), 20)

    def __call__(self, index: int, rng: np.random.Generator) -> Example:
        labelled, total = self.pairs.labelled, len(self.pairs)
        index %= labelled or total
        if labelled and rng.random() < min(0.5, 1 - labelled / total):
            index = int(rng.integers(labelled, total))
        pair = self.pairs[index]
        corner = random_corner(pair.mask.shape, self.crop, rng)
        mask = window(pair.mask, *corner, self.crop, IGNORE)
        return {
            "mask": mask,
            "cues": _cells(pair.cues, CELL, corner, self.crop),
            "labelled": np.array(index < labelled),
            **cut(pair.before, "before", corner, self.crop),
            **cut(pair.after, "after", corner, self.crop),
        }
