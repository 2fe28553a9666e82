"""A raster that is too large for memory, as blocks that are compared one by one, and those put together again."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.aligner import Alignment
from scdjax.geometry.warp import Warp
from scdjax.geometry.window import Shape, Window
from scdjax.images.resizing import resize_labels
from scdjax.images.sizing import Sizing, scaled
from scdjax.inference.open_pair import OpenPair
from scdjax.inference.result import Result
from scdjax.models.prediction import Prediction

_ALIGNED_TO = 256  # pixels: the tiles of a GeoTIFF, each of which is then written once
_MAX_SIDE = 4096  # of a block in the file's pixels, where the network sees it shrunk


class Block(NamedTuple):
    inner: Window
    """The part of the raster that it answers for."""
    outer: Window
    """That with a margin, so that the network sees what lies beside it."""

    @property
    def inner_in_outer(self) -> Window:
        return Window(self.inner.top - self.outer.top, self.inner.left - self.outer.left, *self.inner.shape)


def blocks(shape: Shape, scale: float, sizing: Sizing) -> Iterator[Block]:
    """`scale` is the factor by which the raster is resized for the network."""
    side = _ALIGNED_TO * max(1, round(min(sizing.block / scale, _MAX_SIDE) / _ALIGNED_TO))
    margin = min(math.ceil(sizing.block_margin / scale), side // 2)
    for top in range(0, shape[0], side):
        for left in range(0, shape[1], side):
            inner = Window(top, left, side, side).within(shape)
            yield Block(inner, inner.grown(margin).within(shape))


class Assembly:
    """One `Result` from those of a raster's blocks: whole, or as an overview of at most `side` pixels."""

    def __init__(self, pair: OpenPair, side: int | None = None) -> None:
        self._sources, self._ignored, self._side = (pair.before, pair.after), pair.ignored, side
        self._probability = np.zeros(self._shrunk(pair.before.shape), np.float32)
        self._valid = np.zeros(self._probability.shape, bool)

    def _shrunk(self, shape: Shape) -> Shape:
        factor = min(1.0, self._side / max(shape)) if self._side else 1.0
        return scaled(shape, factor)

    def add(self, window: Window, result: Result) -> None:
        factors = np.divide(self._valid.shape, self._sources[0].shape)
        (top, left), (bottom, right) = np.rint(np.cumsum([window[:2], window.shape], 0) * factors).astype(int).tolist()
        place, probability = Window(top, left, bottom - top, right - left), result.probability
        if not all(place.shape):
            return
        if self._side and result.min_area:  # an overview cannot tell a speck by its area
            probability = np.where(result.mask, probability, np.minimum(probability, np.float32(result.threshold)))
        if place.shape != window.shape:  # by the highest value, so that an overview shows a small change too
            probability = cv2.dilate(probability, np.ones((math.ceil(1 / factors.min()),) * 2, np.uint8))
        self._probability[place.slices] = resize_labels(probability, place.shape)
        self._valid[place.slices] = resize_labels(result.warp.valid.view(np.uint8), place.shape)

    def result(self, alignment: Alignment, threshold: float, min_area: int = 0) -> Result:
        before, after = (
            source.resized(self._shrunk(source.shape)) if self._side else source for source in self._sources
        )
        warp: Warp = alignment.warp.resized(before.shape, after.shape).with_data(self._valid, None)
        ignored = None if self._ignored is None else resize_labels(self._ignored.view(np.uint8), before.shape) > 0
        prediction = Prediction(self._probability)
        return Result((before, after), alignment._replace(warp=warp), threshold, prediction, ignored, min_area)
