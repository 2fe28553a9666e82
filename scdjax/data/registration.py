"""Bringing the second photo of a pair into the frame of the first, at the size that a network sees."""

from typing import NamedTuple

import numpy as np

from scdjax.data.images import resize_image
from scdjax.geometry.alignment import Alignment
from scdjax.geometry.homography import overlap, pull, resized, shared_points, transform


class Registered(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    seen: np.ndarray
    """Where `after` has a view. Elsewhere it holds the pixels of `before`, so that no edge looks like a change."""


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
    seen = overlap(homography, shape, source.shape)
    return Registered(small, np.where(seen[..., None], pull(source, homography, shape), small), seen)
