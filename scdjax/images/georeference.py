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

    def metres_per_pixel(self, shape: Shape) -> float | None:
        """The side of a square as large as the middle pixel of an image of this shape, on the ground.

        Degrees, feet and the distortion of a projection such as Web Mercator are accounted for. None if the CRS
        does not lie on the Earth and has no unit of length.
        """
        column, row = shape[1] / 2, shape[0] / 2
        x, y = zip(*(self.transform @ (column + dx, row + dy) for dx, dy in ((0, 0), (1, 0), (0, 1))), strict=True)
        with gdal() as rasterio:
            try:
                origin, right, below = np.transpose(rasterio.warp.transform(self.crs, _GEOCENTRIC, x, y, [0, 0, 0]))
            except rasterio._err.CPLE_BaseError:  # a site's own grid, or another planet
                crs = rasterio.crs.CRS.from_wkt(self.crs)
                return None if crs.is_geographic else crs.units_factor[1] * math.sqrt(abs(self.transform.determinant))
        return math.sqrt(np.linalg.norm(np.cross(right - origin, below - origin)))
