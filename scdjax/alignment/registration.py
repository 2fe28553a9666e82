"""Bringing the second photo of a pair into the frame of the first, at the size that a network sees."""

from typing import NamedTuple

import cv2
import numpy as np

from scdjax.geometry.homography import shared_points, transform
from scdjax.geometry.warp import Warp
from scdjax.geometry.window import Shape
from scdjax.images.frame import Frame, fill_from_nearest
from scdjax.images.sizing import Sizing


class Registered(NamedTuple):
    """Outside the common view the two images fade into each other, so that no edge there looks like a change."""

    before: np.ndarray
    after: np.ndarray
    valid: np.ndarray


def _source_shape(warp: Warp, shape: Shape, oversampling: float) -> Shape:
    """A warp does not average, so its source is first shrunk to about the scale at which it will be sampled."""
    if not warp.moves:
        return shape
    homography = warp.resized(shape, warp.source_shape).homography
    shared = shared_points(homography, shape, warp.source_shape)
    centre = shared.mean(0) if len(shared) else np.divide(shape[::-1], 2)
    step = np.sqrt(abs(np.linalg.det(transform(homography, centre + np.eye(2)) - transform(homography, centre))))
    height, width = (max(1, round(length / max(step / oversampling, 1))) for length in warp.source_shape)
    return height, width


def _faded(outside: np.ndarray, length: float) -> np.ndarray:
    """For each true pixel: 0 at the edge of the true area, rising to 1 at `length` from it."""
    return np.minimum(cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, 3)[outside] / length, 1)[:, None]


def _borrow(before: np.ndarray, after: np.ndarray, warp: Warp, fade: float, within: np.ndarray | bool) -> None:
    """Fills what one photo lacks or hides from the other, with the difference in light that the two have beside it."""
    weight = cv2.GaussianBlur(warp.valid.astype(np.float32), None, fade / 8)[..., None]
    difference = cv2.GaussianBlur((after.astype(np.float32) - before) * warp.valid[..., None], None, fade / 8)
    difference = fill_from_nearest(difference / np.maximum(weight, 1e-6), warp.valid)
    difference[~warp.valid] *= 1 - _faded(~warp.valid, fade)
    only_after = warp.with_data(None, warp.source_has_data).valid & ~warp.valid
    before[only_after] = np.rint(after[only_after] - difference[only_after]).clip(0, 255)
    holes = within & ~warp.valid & ~only_after
    after[holes] = np.rint(before[holes] + difference[holes]).clip(0, 255)


def _resized(before: Frame, after: Frame, warp: Warp, shape: Shape, sizing: Sizing) -> tuple[Frame, Frame, Warp]:
    first, second = before.resized(shape), after.resized(_source_shape(warp, shape, sizing.oversampling))
    return first, second, warp.resized(shape, second.shape).with_data(first.valid, second.valid)


def register_larger(
    small: Registered, before: Frame, after: Frame, warp: Warp, shape: Shape, sizing: Sizing
) -> Registered:
    """As `register`, but quicker: outside the common view it enlarges `small`, which `register` gave."""
    first, second, warp = _resized(before, after, warp, shape, sizing)
    inside, sharp = warp.valid.view(np.uint8), (first.pixels, warp.apply(second.pixels))
    fixed, moved = (cv2.copyTo(x, inside, cv2.resize(fill, shape[::-1])) for x, fill in zip(sharp, small, strict=False))
    return Registered(fixed, moved, warp.valid)


def register(before: Frame, after: Frame, warp: Warp, shape: Shape, sizing: Sizing) -> Registered:
    """Both photos at `shape`, the second warped onto the first."""
    first, second, warp = _resized(before, after, warp, shape, sizing)
    fixed, moved = first.filled(), warp.apply(second.filled())
    if warp.valid.all():
        return Registered(fixed, moved, warp.valid)
    fixed, moved = fixed.copy(), moved.copy()
    if not sizing.mirror_beyond_view:
        _borrow(fixed, moved, warp, sizing.fade, within=True)
        return Registered(fixed, moved, warp.valid)
    if first.valid is not None or second.valid is not None or warp.visibility is not None:
        _borrow(fixed, moved, warp, sizing.fade, within=warp.in_view)
    unseen = ~warp.in_view
    share = _faded(unseen, sizing.fade)
    moved[unseen] = np.rint(share * fixed[unseen] + (1 - share) * moved[unseen])
    return Registered(fixed, moved, warp.valid)
