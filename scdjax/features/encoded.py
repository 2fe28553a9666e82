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
    """Each pair and, with `mirror`, its mirror image, whose features a flipped feature map only resembles."""

    def __init__(self, pairs: TrainingSet, store: FeatureStore, *, mirror: bool) -> None:
        self._pairs, self._store = pairs, store
        self._views = [(index, step) for index in range(len(pairs)) for step in ((1, -1) if mirror else (1,))]
        self.labelled = sum(index < pairs.labelled for index, _ in self._views)
        self._keys: dict[tuple[int, int], str] = {}
        self.shapes = [self[view].mask.shape for view in tqdm(range(len(self)), "Encoding", leave=False, mininterval=1)]

    def __len__(self) -> int:
        return len(self._views)

    def __getitem__(self, view: int) -> EncodedPair:
        index, step = self._views[view]
        before, after, mask = self._pairs[index]
        mask = np.zeros(before.shape[:2], np.uint8) if mask is None else mask

        def encoded(time: int, image: np.ndarray) -> Encoded:
            if (view, time) not in self._keys:
                self._keys[view, time] = digest(image)
            return Encoded(image, self._store(image, self._keys[view, time]))

        return EncodedPair(encoded(0, before[:, ::step]), encoded(1, after[:, ::step]), mask[:, ::step])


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
    """Random windows. Where there are views of both kinds, up to half come from those without labels.

    An epoch has a window for each labelled view or, with no labels, for each view; but at least 20.
    """

    def __init__(self, views: EncodedSet, side: int) -> None:
        self.views = views
        height, width = (
            CELL * max(1, int(min(side, np.median(lengths))) // CELL) for lengths in zip(*views.shapes, strict=True)
        )
        self.crop = height, width

    def __len__(self) -> int:
        return max(self.views.labelled or len(self.views), 20)

    def __call__(self, index: int, rng: np.random.Generator) -> Example:
        labelled, total = self.views.labelled, len(self.views)
        index %= labelled or total
        if labelled and rng.random() < min(0.5, 1 - labelled / total):
            index = int(rng.integers(labelled, total))
        pair = self.views[index]
        corner = random_corner(pair.mask.shape, self.crop, rng)
        mask = window(pair.mask, *corner, self.crop, IGNORE)
        return {
            "mask": mask,
            "labelled": np.array(index < labelled),
            **cut(pair.before, "before", corner, self.crop),
            **cut(pair.after, "after", corner, self.crop),
        }
