"""Polar rectification: each ray from the epipole becomes a row, wherever the epipole lies."""

from typing import NamedTuple, Self

import cv2
import numpy as np
from jaxtyping import Float

from scdjax.alignment.evidence import Grey, Region
from scdjax.alignment.settings import AlignmentSettings
from scdjax.geometry.window import Shape

_BATCH = 8  # OpenCV searches a multiple of 16 disparities


class Polar(NamedTuple):
    """The first frame's pixels as seen from the epipole. Points are x + iy here."""

    epipole: complex
    heading: complex
    """The direction of angle 0, towards the middle of the frame."""
    radii: Float[np.ndarray, "h w"]
    angles: Float[np.ndarray, "h w"]
    directions: Float[np.ndarray, "h w 2"]

    @classmethod
    def about(cls, epipole: complex, shape: Shape) -> Self:
        heading = np.exp(1j * np.angle(complex(*shape[::-1]) / 2 - epipole))
        rays = np.arange(shape[1]) + 1j * np.arange(shape[0])[:, None] - epipole
        radii = np.abs(rays)
        return cls(epipole, heading, radii, np.angle(rays / heading), _as_pairs(rays / np.maximum(radii, 1)))


class Rectification(NamedTuple):
    """A grid of angles (rows) and radii (columns) that covers the first frame."""

    polar: Polar
    angles: Float[np.ndarray, " y"]
    radii: Float[np.ndarray, " x"]
    step: float
    """Pixels from one column to the next."""
    reach: int
    """How many columns a match may lie from its own, either way."""

    @classmethod
    def covering(cls, polar: Polar, reach: float, step: float, settings: AlignmentSettings) -> Self:
        """The grid for a search of `reach` pixels either way: of this step, or coarser if that takes too long."""
        near, far, first, last = polar.radii.min(), polar.radii.max(), polar.angles.min(), polar.angles.max()
        arc, length = (last - first) * (near + far) / 2, far - near
        step = max(step, float(np.cbrt(arc * (length + 2 * reach) * 2 * reach / settings.stereo_costs)))
        step = max(step, float(np.sqrt(arc * length / (settings.max_rectified_area * polar.radii.size))))
        angles = np.linspace(first, last, max(round(arc / step) + 1, settings.min_working_length))
        columns = int(np.ceil(reach / step / _BATCH)) * _BATCH
        radii = near + step * np.arange(-columns, np.ceil(length / step) + columns + 1)
        return cls(polar, angles, radii, step, columns)

    def places(self, shift: float | Grey = 0) -> Float[np.ndarray, "y x 2"]:
        """Where the grid's points lie in the first frame, once moved outwards by `shift` pixels."""
        directions = self.polar.heading * np.exp(1j * self.angles)[:, None]
        return _as_pairs(self.polar.epipole + directions * (self.radii + shift))

    def cells(self) -> Float[np.ndarray, "h w 2"]:
        """The column and row of each pixel of the first frame."""
        rows = (self.polar.angles - self.angles[0]) / (self.angles[1] - self.angles[0])
        return _as_pairs((self.polar.radii - self.radii[0]) / self.step + 1j * rows)


def sample(image: np.ndarray, places: np.ndarray, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """An image's values at places (x, y), and 0 beyond it."""
    return cv2.remap(image, places, None, interpolation)


def sample_region(region: Region, places: np.ndarray) -> Region:
    """Which places (x, y) lie in a region."""
    return sample(region.view(np.uint8), places, cv2.INTER_NEAREST) > 0


def _as_pairs(points: np.ndarray) -> np.ndarray:
    return points.astype(np.complex64)[..., None].view(np.float32)
