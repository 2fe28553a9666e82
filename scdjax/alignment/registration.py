"""Bringing the second photo of a pair into the frame of the first, at the size that a network sees."""

from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.aligner import Alignment
from scdjax.geometry.homography import pulled_view, resized, shared_points, transform, warp_image
from scdjax.images.margins import without_margin
from scdjax.images.photos import resize_image

_FADE = 48  # pixels. A sharp join would hide the changes beside it, which would find their match just across it


class Registered(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    seen: np.ndarray
    """Where `after` has a view. Beyond that it fades into `before`, so that no edge looks like a change."""


def register(before: np.ndarray, after: np.ndarray, alignment: Alignment, shape: tuple[int, int]) -> Registered:
    small = resize_image(before, shape)
    if alignment.status != "aligned":
        return Registered(small, resize_image(after, shape), np.ones(shape, bool))
    homography = resized(alignment.homography, (before.shape, after.shape), (shape, after.shape))
    # A warp does not average, so `after` is first shrunk to about the scale at which it will be sampled.
    centre = shared_points(homography, shape, after.shape).mean(0)
    step = np.sqrt(abs(np.linalg.det(transform(homography, centre + np.eye(2)) - transform(homography, centre))))
    source = resize_image(after, tuple(round(length / max(step / 1.25, 1)) for length in after.shape[:2]))
    homography = resized(homography, (shape, after.shape), (shape, source.shape))
    source, picture = without_margin(source)
    seen, moved = pulled_view(picture, homography, shape), warp_image(source, homography, shape)
    unseen = ~seen
    fade = np.minimum(cv2.distanceTransform(unseen.view(np.uint8), cv2.DIST_L2, 3)[unseen] / _FADE, 1)[:, None]
    moved[unseen] = np.rint(fade * small[unseen] + (1 - fade) * moved[unseen])
    return Registered(small, moved, seen)
