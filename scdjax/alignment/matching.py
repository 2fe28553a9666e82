"""Point matches between two images, and the homography that most of them agree on."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from scdjax.geometry.camera import intrinsics, pixel_grid
from scdjax.geometry.homography import Homography, rescaling, shared_points, transform

Matches = Float[np.ndarray, "n 2 2"]
"""For each match, (x, y) in the first image and in the second."""


class Keypoints(NamedTuple):
    places: Float[np.ndarray, "n 2"]
    descriptors: Float[np.ndarray, "n d"]
    """Of unit length."""


class Fit(NamedTuple):
    homography: Homography
    inliers: Matches


def sift(image: np.ndarray, *, tilted: bool = False) -> Keypoints:
    """RootSIFT. `tilted` adds simulated slanted views (ASIFT): slow, but it bridges 60 degrees of viewpoint."""
    grey = cv2.createCLAHE(2.0, (4, 4)).apply(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    detector = cv2.SIFT_create(600 if tilted else 2500, contrastThreshold=0.02, enable_precise_upscale=True)
    points, descriptors = (cv2.AffineFeature_create(detector, 3) if tilted else detector).detectAndCompute(grey, None)
    if descriptors is None:
        return Keypoints(np.zeros((0, 2)), np.zeros((0, 128), np.float32))
    places = np.array([point.pt for point in points])
    return Keypoints(places, np.sqrt(descriptors / (descriptors.sum(1, keepdims=True) + 1e-6)))


def cells(features: Float[np.ndarray, "y x c"], shape: tuple[int, ...], seen: np.ndarray) -> Keypoints:
    """A feature map's cells as keypoints of an image of `shape`.

    The rim is left out: a network's zero padding makes it look alike in any two images.
    """
    places = transform(rescaling(features.shape, shape), pixel_grid(features.shape))
    keep = (
        cv2.erode(cv2.resize(seen.view(np.uint8), features.shape[1::-1]), np.ones((3, 3), np.uint8), borderValue=0) > 0
    )
    centred = features[keep] - features[keep].sum(0) / max(np.count_nonzero(keep), 1)
    return Keypoints(places[keep], centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6))


def mutual_matches(a: Keypoints, b: Keypoints, ratio: float = 1.0) -> Matches:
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
    for side in (0, 1):  # one corner found at several scales or angles is one piece of evidence
        matches = matches[np.sort(np.unique(np.round(matches[:, side] / 2), axis=0, return_index=True)[1])]
    return matches


def errors(homography: Homography, matches: Matches) -> np.ndarray:
    return np.linalg.norm(transform(homography, matches[:, 0]) - matches[:, 1], axis=1)


def fit(matches: Matches, tolerance: float, shapes: tuple[tuple[int, ...], ...]) -> Fit | None:
    """MAGSAC's homography, unless no camera could produce it: mirrored, squashed, or with next to no common view."""
    if len(matches) < 8:
        return None
    homography, _ = cv2.findHomography(
        *matches.swapaxes(0, 1).copy(), cv2.USAC_MAGSAC, tolerance, maxIters=5000, confidence=0.9999
    )
    if homography is None:
        return None
    homography = homography * np.sign(homography[2] @ [*np.median(matches[:, 0], 0), 1])
    inliers, shared = matches[errors(homography, matches) < tolerance], shared_points(homography, *shapes)
    if len(inliers) < 8 or len(shared) < 12:
        return None
    centre = shared.mean(0)
    jacobian = transform(homography, centre + np.eye(2)) - transform(homography, centre)
    most, least = np.linalg.svd(jacobian, compute_uv=False)
    return (
        Fit(homography, inliers) if np.linalg.det(jacobian) > 0 and least > 0.12 and most < min(8, 6 * least) else None
    )


def _best_rotations(a: Float[np.ndarray, "... n 3"], b: Float[np.ndarray, "... n 3"]) -> Float[np.ndarray, "... 3 3"]:
    """Kabsch's least-squares rotations of the rays `a` onto the rays `b`."""
    u, _, v = np.linalg.svd(b.mT @ a)
    u[..., 2] *= np.linalg.det(u @ v)[..., None]
    return u @ v


def fit_turn(matches: Matches, tolerance: float, shapes: tuple[tuple[int, ...], ...]) -> Fit | None:
    """The homography of a camera that only turned, with a guessed lens. Two matches fix one, so few inliers suffice."""
    if len(matches) < 8:
        return None
    draws, fits = np.random.default_rng(0).integers(len(matches), size=(400, 2)), []
    for field_of_view in (30, 55, 75, 90, 105):
        lenses = [intrinsics(shape, field_of_view) for shape in shapes]
        a, b = (np.insert(matches[:, side], 2, 1, axis=1) @ np.linalg.inv(lenses[side]).T for side in (0, 1))
        a, b = (rays / np.linalg.norm(rays, axis=1, keepdims=True) for rays in (a, b))
        near = ((a @ _best_rotations(a[draws], b[draws]).mT) * b).sum(-1) > np.cos(tolerance / lenses[1][0, 0])
        inside = near[near.sum(1).argmax()]
        for _ in range(3):
            homography = lenses[1] @ _best_rotations(a[inside], b[inside]) @ np.linalg.inv(lenses[0])
            inside = errors(homography, matches) < tolerance
        if inside.sum() >= 8 and len(shared_points(homography, *shapes)) >= 12:
            fits.append(Fit(homography, matches[inside]))
    return max(fits, key=lambda found: len(found.inliers), default=None)
