"""Polar rectification: each ray from the epipole becomes a row, wherever the epipole lies."""

from typing import NamedTuple, Self

import cv2
import numpy as np
from jaxtyping import Float

from scdjax.alignment.dense.epipolar import Parallax
from scdjax.alignment.settings import AlignmentSettings
from scdjax.geometry.window import Shape


class Rays(NamedTuple):
    """A grid of angles (rows) and radii (columns) about the epipole. Points of the first frame are x + iy here."""

    epipole: complex
    heading: complex
    """The direction of angle 0, towards the middle of the frame."""
    angles: Float[np.ndarray, " y"]
    radii: Float[np.ndarray, " x"]
    reach: int
    """How many columns a match may lie from its own, either way."""
    offset: float
    """The parallax, in pixels, that the second photo's columns start from."""

    @classmethod
    def covering(cls, parallax: Parallax, shape: Shape, settings: AlignmentSettings) -> Self:
        """The grid that covers a frame, as finely as the time for matching allows."""
        epipole, (height, width) = complex(*parallax.epipole), shape
        heading = np.exp(1j * np.angle(complex(width, height) / 2 - epipole))
        corners = (np.array([0, width, 1j * height, width + 1j * height]) - (0.5 + 0.5j) - epipole) / heading
        near = abs(complex(*parallax.epipole.clip(-0.5, (width - 0.5, height - 0.5))) - epipole)
        far = np.abs(corners).max()
        first, last = (np.angle(corners).min(), np.angle(corners).max()) if near else (-np.pi, np.pi)

        shifts = np.diff(np.abs(parallax.matches @ [1, 1j] - epipole), axis=1)
        low, high = np.percentile(shifts, [settings.parallax_percentile, 100 - settings.parallax_percentile])
        reach = (high - low) * (0.5 + settings.parallax_margin_share) + settings.parallax_margin
        arc, length = (last - first) * (near + far) / 2, far - near
        step = max(1, np.cbrt(arc * (length + 2 * reach) * 2 * reach / settings.stereo_costs))
        angles = np.linspace(first, last, max(round(arc / step), settings.min_working_length))
        columns = int(np.ceil(reach / step / 8)) * 8  # OpenCV searches a multiple of 16 disparities
        radii = near + step * np.arange(-columns, np.ceil(length / step) + columns + 1)
        return cls(epipole, heading, angles, radii, columns, (low + high) / 2)

    @property
    def step(self) -> float:
        """Pixels from one column to the next."""
        return float(self.radii[1] - self.radii[0])

    def places(self, offset: float = 0) -> Float[np.ndarray, "y x 2"]:
        """Where the grid's points lie in the first frame, once moved outwards by `offset`."""
        return _as_pairs(self.epipole + self.heading * np.exp(1j * self.angles)[:, None] * (self.radii + offset))

    def of_frame(self, shape: Shape) -> tuple[Float[np.ndarray, "h w 2"], Float[np.ndarray, "h w 2"]]:
        """For each pixel of the first frame: its column and row in the grid, and its ray's direction."""
        rays = np.arange(shape[1]) + 1j * np.arange(shape[0])[:, None] - self.epipole
        radii = np.abs(rays)
        rows = (np.angle(rays / self.heading) - self.angles[0]) / (self.angles[1] - self.angles[0])
        return _as_pairs((radii - self.radii[0]) / self.step + 1j * rows), _as_pairs(rays / np.maximum(radii, 1))


def sample(image: np.ndarray, places: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """An image's values at places (x, y), and 0 beyond it."""
    return cv2.remap(image, places, None, interpolation)


def _as_pairs(points: np.ndarray) -> np.ndarray:
    return points.astype(np.complex64)[..., None].view(np.float32)
