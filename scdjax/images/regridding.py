"""From the pixel grid of one georeference to that of another."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from affine import Affine

from scdjax.errors import UserError
from scdjax.geometry.window import Shape, Window
from scdjax.images.gdal import gdal
from scdjax.images.georeference import Georeference

_SAME_PLACE = 0.01  # of a pixel: the rounding of coordinates in a file's header stays below this


@contextlib.contextmanager
def _projecting() -> Iterator[Any]:
    with gdal() as rasterio:
        try:
            yield rasterio
        except rasterio._err.CPLE_BaseError as error:
            raise UserError(
                f"The CRS of one file cannot be converted to that of the other ({str(error)[:80]}). Check both, or "
                "bring the files to one CRS with gdalwarp."
            ) from None


def _apply(transform: Affine, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return transform.a * x + transform.b * y + transform.c, transform.d * x + transform.e * y + transform.f


def _corners(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    return np.array([0, shape[1], 0, shape[1]], float), np.array([0, 0, shape[0], shape[0]], float)


def clipped(window: Window, shape: Shape) -> Window | None:
    """The part of a window that lies within an image, if any does."""
    part = window.within(shape)
    return part if all(part.shape) else None


def project(
    columns: np.ndarray, rows: np.ndarray, grid: Georeference, other: Georeference
) -> tuple[np.ndarray, np.ndarray]:
    """The columns and rows on `other` of points on `grid`."""
    x, y = _apply(grid.transform, columns, rows)
    if grid.crs != other.crs:
        with _projecting() as rasterio:
            x, y = np.reshape(rasterio.warp.transform(grid.crs, other.crs, x.ravel(), y.ravel()), (2, *x.shape))
    return _apply(~other.transform, x, y)


def footprint(grid: Georeference, shape: Shape, other: Georeference) -> Window | None:
    """The window on `other` that holds an image on `grid`. None if the image lies outside the other CRS's domain."""
    x, y = _apply(grid.transform, *_corners(shape))
    if grid.crs != other.crs:
        with _projecting() as rasterio:
            west, south, east, north = rasterio.warp.transform_bounds(
                grid.crs, other.crs, x.min(), y.min(), x.max(), y.max()
            )
        x, y = np.array([west, east, west, east]), np.array([south, south, north, north])
        if not np.isfinite(x + y).all():
            return None
    columns, rows = _apply(~other.transform, x, y)
    top, left = (math.floor(values.min() + _SAME_PLACE) for values in (rows, columns))
    bottom, right = (math.ceil(values.max() - _SAME_PLACE) for values in (rows, columns))
    return Window(top, left, max(bottom - top, 1), max(right - left, 1))


def pixel_ratio(grid: Georeference, shape: Shape, other: Georeference) -> float:
    """How many pixels of `other` lie along one pixel in the middle of an image on `grid`."""
    columns, rows = project(shape[1] / 2 + np.array([0, 1, 0]), shape[0] / 2 + np.array([0, 0, 1]), grid, other)
    return math.sqrt(abs(np.linalg.det([columns[1:] - columns[0], rows[1:] - rows[0]])))


def exact_window(grid: Georeference, shape: Shape, other: Georeference) -> Window | None:
    """The `footprint`, if the image is just that window of whole pixels, neither turned nor mirrored."""
    if grid.crs != other.crs or (window := footprint(grid, shape, other)) is None:
        return None
    found = project(*_corners(shape), grid, other.cropped(window))
    return window if np.allclose(found, _corners(window.shape), rtol=0, atol=_SAME_PLACE) else None


def reproject(
    values: np.ndarray, source: Georeference, grid: Georeference, shape: Shape, resampling: str, fill: int = 0
) -> np.ndarray:
    """An array ([band,] height, width) on another grid, with `fill` where it does not reach."""
    result = np.full((*values.shape[:-2], *shape), fill, values.dtype)
    with _projecting() as rasterio:
        rasterio.warp.reproject(
            values,
            result,
            src_transform=source.transform,
            src_crs=source.crs,
            dst_transform=grid.transform,
            dst_crs=grid.crs,
            resampling=rasterio.enums.Resampling[resampling],
            init_dest_nodata=False,
            XSCALE=1,  # GDAL would size its kernel anew for each window, and seams would show
            YSCALE=1,
        )
    return result
