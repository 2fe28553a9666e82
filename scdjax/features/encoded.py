"""A training set as aligned pairs with their frozen features, and random windows of those."""

from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from scdjax.data.checks import digest
from scdjax.data.masks import IGNORE
from scdjax.data.patches import window
from scdjax.data.pipeline import Example
from scdjax.data.training_set import TrainingSet
from scdjax.features.store import FeatureStore, Pyramid

CELL = 16


class Encoded(NamedTuple):
    image: np.ndarray
    pyramid: Pyramid


class EncodedPair(NamedTuple):
    before: Encoded
    after: Encoded
    mask: np.ndarray
    """IGNORE outside the common view. In a set without labels, 0 within it."""


class EncodedSet:
    """Encodes every pair at once, so that training never waits for that."""

    def __init__(self, pairs: TrainingSet, store: FeatureStore) -> None:
        self._pairs, self._store, self.labelled = pairs, store, pairs.labelled
        self._keys: dict[int, tuple[str, str]] = {}
        self.shapes = [self[i].mask.shape for i in tqdm(range(len(self)), "Encoding", leave=False, mininterval=1)]

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: int) -> EncodedPair:
        before, after, mask = self._pairs[index]
        if index not in self._keys:
            self._keys[index] = digest(before), digest(after)
        a, b = (Encoded(x, self._store(x, key)) for x, key in zip((before, after), self._keys[index], strict=True))
        return EncodedPair(a, b, np.zeros(before.shape[:2], np.uint8) if mask is None else mask)


def random_corner(shape: tuple[int, ...], crop: tuple[int, int], rng: np.random.Generator) -> tuple[int, int]:
    """On the grid of coarse cells. Clipping a wider draw shows the rim nearly as often as the middle."""
    top, left = (
        CELL
        * int(
            np.clip(
                rng.integers(-side // 4, length - side + side // 4 + CELL) // CELL, 0, max(length - side, 0) // CELL
            )
        )
        for length, side in zip(shape, crop, strict=True)
    )
    return top, left


def cut(encoded: Encoded, name: str, corner: tuple[int, int], crop: tuple[int, int]) -> Example:
    """A window of the image under `name`, and of each level under `name/level`."""
    example = {name: window(encoded.image, *corner, crop)}
    for index, level in enumerate(encoded.pyramid):
        stride = len(encoded.image) // len(level)
        example[f"{name}/{index}"] = window(
            level, corner[0] // stride, corner[1] // stride, (crop[0] // stride, crop[1] // stride)
        )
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
            "labelled": np.array(index < labelled),
            **cut(pair.before, "before", corner, self.crop),
            **cut(pair.after, "after", corner, self.crop),
        }
