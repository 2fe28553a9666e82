"""Homographies between pixel coordinates (x, y), whose centres lie at whole numbers."""

import cv2
import numpy as np
from jaxtyping import Float

from scdjax.geometry.camera import in_frame

Homography = Float[np.ndarray, "3 3"]

_POINTS_OF_AN_AREA = 4


def transform(homography: Homography, points: Float[np.ndarray, "... 2"]) -> Float[np.ndarray, "... 2"]:
    """A point that maps behind the camera lands far outside any frame."""
    matrix = homography.astype(points.dtype)
    x, y, w = (points[..., 0] * row[0] + points[..., 1] * row[1] + row[2] for row in matrix)
    w = np.maximum(w, 1e-9)
    return np.stack([x / w, y / w], -1)


def rescaling(source: tuple[int, ...], target: tuple[int, ...]) -> Homography:
    """From an image of shape `source` to the same image resized to `target`."""
    y, x = target[0] / source[0], target[1] / source[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def resized(
    homography: Homography, shapes: tuple[tuple[int, ...], ...], new: tuple[tuple[int, ...], ...]
) -> Homography:
    """The same mapping between its two images, once those are resized from `shapes` to `new`."""
    return rescaling(shapes[1], new[1]) @ homography @ rescaling(new[0], shapes[0])


def warp_image(image: np.ndarray, homography: Homography, shape: tuple[int, ...]) -> np.ndarray:
    """The picture of `shape` whose pixel p shows `image` at homography(p). Beyond `image`, it is mirrored."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, homography, (shape[1], shape[0]), flags=flags, borderMode=cv2.BORDER_REFLECT)


def overlap(homography: Homography, shape: tuple[int, ...], other: tuple[int, ...]) -> np.ndarray:
    """Which pixels of a frame of `shape` land in a frame of shape `other`."""
    # Each edge of the other frame is a half-plane here, so each row's answer is one interval.
    x, y, w = homography
    edges = np.stack([x + 0.5 * w, (other[1] - 0.5) * w - x, y + 0.5 * w, (other[0] - 0.5) * w - y])
    slope = np.where(np.abs(edges[:, :1]) < 1e-12, 1e-12, edges[:, :1])
    crossing = -(edges[:, 1:2] * np.arange(shape[0]) + edges[:, 2:]) / slope
    first, last = np.where(slope > 0, crossing, -np.inf).max(0), np.where(slope < 0, crossing, np.inf).min(0)
    columns = np.arange(shape[1])
    return (columns >= first[:, None]) & (columns <= last[:, None])


def jacobian(homography: Homography, point: Float[np.ndarray, "2"]) -> Float[np.ndarray, "2 2"]:
    """The linear map that the homography is around a point: its columns are the images of one pixel's steps."""
    return (transform(homography, point + np.eye(2)) - transform(homography, point)).T


def shared_points(
    homography: Homography, shape: tuple[int, ...], other: tuple[int, ...], side: int = 24
) -> Float[np.ndarray, "n 2"]:
    """Those of a lattice of `side` x `side` points over the frame that land in the other one.

    If the other frame is so small here that it slips through that lattice, the lattice is laid over it instead.
    """
    lattice = _lattice(shape, side)
    shared = lattice[in_frame(transform(homography, lattice), other)]
    if len(shared) >= _POINTS_OF_AN_AREA:
        return shared
    lattice = transform(np.linalg.pinv(homography), _lattice(other, side))
    return lattice if in_frame(lattice, shape).all() else shared


def _lattice(shape: tuple[int, ...], side: int) -> Float[np.ndarray, "n 2"]:
    columns, rows = np.linspace(0, shape[1] - 1, side), np.linspace(0, shape[0] - 1, side)
    return np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2)
