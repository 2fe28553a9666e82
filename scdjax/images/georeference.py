"""Where a frame lies on the ground."""

import dataclasses
from typing import Self

from affine import Affine

from scdjax.geometry.window import Shape, Window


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
