"""Keypoints, and the matches between those of two images."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float

from scdjax.alignment.settings import DEFAULTS, AlignmentSettings
from scdjax.geometry.camera import pixel_grid
from scdjax.geometry.homography import Homography, rescaling, transform

Matches = Float[np.ndarray, "n 2 2"]
"""For each match, (x, y) in the first image and in the second."""

_SIFT_LENGTH = 128
_HALF_TURN = 180  # degrees
_EPSILON = 1e-6  # keeps a descriptor of zeros finite


class Keypoints(NamedTuple):
    """Points (x, y) of an image, each with a descriptor of unit length."""

    places: Float[np.ndarray, "n 2"]
    descriptors: Float[np.ndarray, "n d"]


def sift(image: np.ndarray, settings: AlignmentSettings = DEFAULTS, *, tilted: bool = False) -> Keypoints:
    """RootSIFT keypoints of an RGB image.

    `tilted` adds simulated slanted views (ASIFT): slow, but it bridges 60 degrees of viewpoint.
    """
    clahe = cv2.createCLAHE(settings.clahe_clip_limit, (settings.clahe_tiles, settings.clahe_tiles))
    grey = clahe.apply(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    detector = cv2.SIFT_create(
        nfeatures=settings.tilted_keypoints if tilted else settings.sift_keypoints,
        nOctaveLayers=settings.sift_octave_layers,
        contrastThreshold=settings.sift_contrast_threshold,
        edgeThreshold=settings.sift_edge_threshold,
        sigma=settings.sift_sigma,
        enable_precise_upscale=True,
    )
    views = _tilted_views(detector, settings) if tilted else [detector]
    places, descriptors = [np.zeros((0, 2))], [np.zeros((0, _SIFT_LENGTH), np.float32)]
    for view in views:
        points, described = view.detectAndCompute(grey, None)
        if points:
            places.append(np.array([point.pt for point in points]))
            descriptors.append(np.sqrt(described / (described.sum(1, keepdims=True) + _EPSILON)))
    return Keypoints(np.concatenate(places), np.concatenate(descriptors))


def _tilted_views(detector: cv2.Feature2D, settings: AlignmentSettings) -> Iterator[cv2.Feature2D]:
    """ASIFT's views one by one. Given them all, OpenCV holds as many pyramids in memory as the machine has cores."""
    views, tilt = [(1.0, 0.0)], np.float32(1)
    for _ in range(settings.tilts):
        tilt *= np.float32(settings.tilt_step)
        step = np.float32(settings.tilt_rotation_step) / tilt
        views += [(float(tilt), float(step * index)) for index in range(math.ceil(_HALF_TURN / step))]
    for view_tilt, roll in views:
        view = cv2.AffineFeature_create(detector)
        view.setViewParams([view_tilt], [roll])
        yield view


def clear_of_nodata(keypoints: Keypoints, valid: Bool[np.ndarray, "h w"] | None, distance: int) -> Keypoints:
    """The keypoints that have only data within `distance` of them."""
    if valid is None:
        return keypoints
    clear = cv2.erode(valid.view(np.uint8), np.ones((2 * distance + 1,) * 2, np.uint8)) > 0
    keep = values_at(clear, keypoints.places)
    return Keypoints(keypoints.places[keep], keypoints.descriptors[keep])


def values_at(image: np.ndarray, points: Float[np.ndarray, "n 2"]) -> np.ndarray:
    """The values of the pixels that are nearest to points (x, y)."""
    x, y = np.rint(points).astype(int).clip(0, np.array(image.shape[1::-1]) - 1).T
    return image[y, x]


def cells(
    features: Float[np.ndarray, "y x c"], valid: Bool[np.ndarray, "h w"], settings: AlignmentSettings
) -> Keypoints:
    """A feature map's cells as keypoints of the image that it covers, where that is `valid`, and without the rim."""
    places = transform(rescaling(features.shape, valid.shape), pixel_grid(features.shape))
    rim = np.ones((2 * settings.rim_cells + 1,) * 2, np.uint8)
    keep = cv2.erode(cv2.resize(valid.view(np.uint8), features.shape[1::-1]), rim, borderValue=0) > 0
    return Keypoints(places[keep], centred(features[keep]))


def centred(features: Float[np.ndarray, "n c"]) -> Float[np.ndarray, "n c"]:
    """Less their mean, and of unit length."""
    features = features - features.sum(0) / max(len(features), 1)
    return features / (np.linalg.norm(features, axis=1, keepdims=True) + _EPSILON)


def mutual_matches(a: Keypoints, b: Keypoints, ratio: float, settings: AlignmentSettings = DEFAULTS) -> Matches:
    """Mutual nearest neighbours whose distance is below `ratio` times that of the second nearest."""
    if min(len(a.places), len(b.places)) < 2:
        return np.zeros((0, 2, 2))
    similarity = a.descriptors @ b.descriptors.T
    rows, best = np.arange(len(similarity)), similarity.argmax(1)
    top = similarity[rows, best]
    mutual = top >= similarity.max(0)[best]
    similarity[rows, best] = -1
    good = mutual & (1 - top < ratio**2 * (1 - similarity.max(1)))
    matches = np.stack([a.places[good], b.places[best[good]]], 1).astype(np.float64)
    for side in (0, 1):
        squares = np.round(matches[:, side] / settings.match_spacing)
        matches = matches[np.sort(np.unique(squares, axis=0, return_index=True)[1])]
    return matches


def reprojection_errors(homography: Homography, matches: Matches) -> Float[np.ndarray, " n"]:
    """How far from its second point the homography puts each match's first."""
    return np.linalg.norm(transform(homography, matches[:, 0]) - matches[:, 1], axis=1)
