"""Where a frame lies on the ground."""

import dataclasses
import math
from typing import Self

import numpy as np
from affine import Affine

from scdjax.geometry.window import Shape, Window
from scdjax.images.gdal import gdal

_GEOCENTRIC = "EPSG:4978"  # metres from the Earth's centre


@dataclasses.dataclass(frozen=True)
class Georeference:
    crs: str
    """The coordinate reference system, as WKT."""
    transform: Affine
    """From (column, row), counted from the outer corner of the first pixel, to the CRS's (x, y), as in rasterio."""

    def cropped(self, window: Window) -> Self:
        return dataclasses.replace(self, transform=self.transform @ Affine.translation(window.left, window.top))

    def resized(self, shape: Shape, new: Shape) -> Self:
        return dataclasses.replace(self, transform=self.transform @ Affine.scale(shape[1] / new[1], shape[0] / new[0]))

    @property
    def is_on_earth(self) -> bool:
        return self.pixel_areas(np.full((1, 2), 0.5)) is not None

    def metres_per_pixel(self, shape: Shape) -> float | None:
        """The side of a square as large as the middle pixel of an image of this shape, on the ground.

        Degrees, feet and the distortion of a projection such as Web Mercator are accounted for. None if the CRS
        does not lie on the Earth and has no unit of length.
        """
        if (areas := self.pixel_areas(np.array([[shape[1] / 2, shape[0] / 2]]))) is not None:
            return math.sqrt(areas[0])
        with gdal() as rasterio:
            crs = rasterio.crs.CRS.from_wkt(self.crs)
            return None if crs.is_geographic else crs.units_factor[1] * math.sqrt(abs(self.transform.determinant))

    def pixel_areas(self, centres: np.ndarray) -> np.ndarray | None:
        """The square metres of the WGS 84 ellipsoid that pixels around these (column, row) cover.

        None if the CRS does not lie on the Earth: a site's own grid, or another planet's.
        """
        sides = centres + np.array([(-0.5, 0), (0.5, 0), (0, -0.5), (0, 0.5)])[:, None]
        x, y = self.transform @ sides.reshape(-1, 2).T
        with gdal() as rasterio:
            try:
                places = rasterio.warp.transform(self.crs, _GEOCENTRIC, x, y, np.zeros(len(x)))
            except rasterio._err.CPLE_BaseError:
                return None
        left, right, top, bottom = np.transpose(places).reshape(4, -1, 3)
        return np.linalg.norm(np.cross(right - left, bottom - top), axis=1)
