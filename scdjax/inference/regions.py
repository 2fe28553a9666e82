"""The connected regions of a mask, kept small, and their outlines."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from scdjax.geometry.window import Window

_MAX_TRACED_PIXELS = 32_000_000  # of an object's box; tracing takes 9 bytes for each. A larger one is traced reduced

Ring = np.ndarray
"""Whole numbers (n, 2): the x, y of pixel corners. The first is not repeated at the end."""


class Region(NamedTuple):
    """Some pixels of a frame, at one bit for each pixel of their box."""

    window: Window
    bits: bytes

    @classmethod
    def of(cls, window: Window, mask: np.ndarray) -> Self:
        return cls(window, np.packbits(mask).tobytes())

    @property
    def mask(self) -> np.ndarray:
        """Bool, of the window's shape."""
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=math.prod(self.window.shape))
        return bits.reshape(self.window.shape).view(bool)


class Components(NamedTuple):
    """A mask's regions, in which pixels that touch at a corner belong together. Region i has the label i + 1."""

    labels: np.ndarray
    boxes: np.ndarray
    """(n, 4): top, left, height and width."""
    areas: np.ndarray
    centroids: np.ndarray
    """(n, 2): x and y, where the first pixel spans 0 to 1."""

    @classmethod
    def of(cls, mask: np.ndarray) -> Self:
        _, labels, stats, centroids = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask).view(np.uint8))
        box = [cv2.CC_STAT_TOP, cv2.CC_STAT_LEFT, cv2.CC_STAT_HEIGHT, cv2.CC_STAT_WIDTH]
        return cls(labels, stats[1:, box], stats[1:, cv2.CC_STAT_AREA], centroids[1:] + 0.5)

    @property
    def at_edge(self) -> np.ndarray:
        """For each region, whether it touches the edge of the mask."""
        starts, sides = self.boxes[:, :2], self.boxes[:, 2:]
        return ((starts == 0) | (starts + sides == self.labels.shape)).any(1)

    def masks(self) -> Iterator[tuple[Window, np.ndarray]]:
        """Each region's box, and which pixels in it are the region's."""
        for label, box in enumerate(self.boxes.tolist(), 1):
            window = Window(*box)
            yield window, self.labels[window.slices] == label

    def shares(self, where: np.ndarray) -> np.ndarray:
        """For each region, the share of its pixels at which `where` is true."""
        return np.bincount(self.labels[where], minlength=len(self.areas) + 1)[1:] / self.areas

    def mask_of(self, chosen: np.ndarray) -> np.ndarray:
        """The mask of those regions for which `chosen` is true."""
        return np.append(False, chosen)[self.labels]


def without_specks(mask: np.ndarray, min_area: int, *, spare_edges: bool = False) -> np.ndarray:
    """Drops the regions of fewer than `min_area` pixels; with `spare_edges`, not those that may go on outside."""
    if min_area <= 1:
        return mask
    found = Components.of(mask)
    return found.mask_of((found.areas >= min_area) | (spare_edges & found.at_edge))


def bounds(regions: Sequence[Region]) -> Window:
    top, left = (min(region.window[axis] for region in regions) for axis in (0, 1))
    bottom, right = (max(region.window[axis] + region.window[axis + 2] for region in regions) for axis in (0, 1))
    return Window(top, left, bottom - top, right - left)


def draw(regions: Iterable[Region], window: Window, step: int = 1) -> np.ndarray:
    """The mask of regions that lie within `window`. A pixel of it is true if any of `step` x `step` is."""
    canvas = np.zeros([math.ceil(side / step) for side in window.shape], bool)
    for region in regions:
        place = region.window.moved(-window.top, -window.left)
        if step == 1:
            canvas[place.slices] |= region.mask
        else:
            rows, columns = np.nonzero(region.mask)
            canvas[(rows + place.top) // step, (columns + place.left) // step] = True
    return canvas


def _rings(mask: np.ndarray) -> list[Ring]:
    """The outer ring of one region, and then its holes.

    OpenCV traces through the centres of pixels, which gives a speck no area. At twice the size, those round to corners.
    """
    doubled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contours[place][:, 0] + 1) // 2 for place in np.argsort(hierarchy[0, :, 3], kind="stable")]
    return [ring[(ring != np.concatenate([ring[-1:], ring[:-1]])).any(1)] for ring in rings]


def outlines(regions: Sequence[Region], *, split_at_corners: bool = False) -> list[list[Ring]]:
    """The polygons of regions that touch, along the edges of their pixels: for each, its outer ring and its holes.

    That is one polygon. A GIS rejects a ring that touches itself, and gets several with `split_at_corners`.
    """
    window = bounds(regions)
    step = math.ceil(math.sqrt(math.prod(window.shape) / _MAX_TRACED_PIXELS))
    mask = draw(regions, window, step)
    parts: Iterable[np.ndarray] = [mask]
    if split_at_corners:
        count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
        parts = (labels == label for label in range(1, count))
    size, origin = window.shape[::-1], (window.left, window.top)
    return [[np.minimum(step * ring, size) + origin for ring in _rings(part)] for part in parts]
