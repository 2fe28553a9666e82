"""Pairs as a network trains on them: aligned, resized, and cached within a memory budget."""

import copy
import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from scdjax.alignment.aligner import Alignment, in_place
from scdjax.alignment.registration import register
from scdjax.cache import BudgetCache
from scdjax.data.checks import Decoded, read_pair
from scdjax.data.pairs import Pair
from scdjax.features.store import WarpStore
from scdjax.geometry.warp import Warp
from scdjax.images.frame import Frame
from scdjax.images.masks import IGNORE
from scdjax.images.resizing import resize_labels
from scdjax.images.sizing import Sizing

_WARPS_GB = 1.0  # 250 dense warps, and any number of homographies


class Resized(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    mask: np.ndarray
    """IGNORE outside the common view. For a pair without labels, 0 within it."""
    valid: np.ndarray
    """The common view."""


class Resizer:
    """Called with a pair, it gives that pair `Resized`. Without `masks`, it opens no mask."""

    def __init__(
        self,
        sizing: Sizing,
        cache: BudgetCache,
        *,
        masks: bool,
        aligner: Callable[[Frame, Frame], Alignment] | None,
        stored: WarpStore | None = None,
    ) -> None:
        self.sizing, self._cache, self._masks, self._aligner, self._stored = sizing, cache, masks, aligner, stored
        self._warps = BudgetCache(_WARPS_GB)  # slow to find, so they have room of their own

    def __call__(self, pair: Pair) -> Resized:
        return self._cache.get((pair, self.sizing.size), lambda: self._resized(pair, read_pair(pair, self._masks)))

    def at_size(self, size: int) -> Self:
        other = copy.copy(self)
        other.sizing = dataclasses.replace(self.sizing, size=size)
        return other

    def offer(self, pair: Pair, decoded: Decoded) -> None:
        """Spares a second decoding. Aligning is slow, and waits until it is known which pairs are trained on."""
        if self._aligner is None:
            self._cache.get((pair, self.sizing.size), lambda: self._resized(pair, decoded))

    def _resized(self, pair: Pair, decoded: Decoded) -> Resized:
        before, after, mask = decoded

        def align() -> list[np.ndarray]:
            found = (self._aligner or in_place)(before, after).warp
            return [np.zeros(0) if x is None else x for x in (found.homography, found.residual, found.visibility)]

        def remembered() -> list[np.ndarray]:
            return self._stored(before, after, align) if self._stored else align()

        homography, *maps = self._warps.get(pair, remembered)
        residual, visibility = (x if x.size else None for x in maps)
        warp = Warp(homography, before.shape, after.shape, residual, visibility=visibility)
        shape = self.sizing.shape(*before.shape)
        first, second, valid = register(before, after, warp, shape, self.sizing)
        if mask is None and valid.all():
            return Resized(first, second, np.broadcast_to(np.uint8(0), shape), valid)
        labels = 0 if mask is None else resize_labels(mask, shape)
        return Resized(first, second, np.where(valid, labels, IGNORE).astype(np.uint8), valid)
