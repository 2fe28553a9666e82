"""Sampling a file's values at scattered points, at a cost that does not grow with its size."""

import numpy as np

from scdjax.errors import UserError
from scdjax.geometry.window import Shape, Window
from scdjax.images.photos import Photo
from scdjax.images.raster_file import RasterFile
from scdjax.images.regridding import clipped, footprint, pixel_ratio, project
from scdjax.images.stretch import Survey

Layer = Photo | RasterFile
"""An image with its file's own values."""

_PATCHES, _PATCH_SIDE = 16, 16  # points lie in 16 x 16 patches of 16 x 16, so that few blocks are decoded
_MEAN_SIDE = 7  # at most this many by this many pixels of a finer file stand for one of a coarser
_READ_AT_ONCE = 2**22  # pixels


def _lattice(window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The columns and rows (patch, point) of pixel centres all over a window."""

    def along(start: int, length: int) -> np.ndarray:
        side = min(_PATCH_SIDE, length)
        firsts = np.linspace(0, length - side, min(_PATCHES, -(-length // side))).round()
        return start + firsts[:, None] + np.arange(side) + 0.5

    across, down = along(window.left, window.width), along(window.top, window.height)
    columns, rows = np.broadcast_arrays(across[None, :, None, :], down[:, None, :, None])
    return columns.reshape(len(across) * len(down), -1), rows.reshape(len(across) * len(down), -1)


def _values_at(layer: Layer, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(3, *points), with NaN outside the image and where it holds no data."""
    values = np.full((3, *rows.shape), np.nan)
    inside = (rows >= 0) & (rows < layer.shape[0]) & (columns >= 0) & (columns < layer.shape[1])
    if not inside.any():
        return values
    y, x = rows[inside].astype(int), columns[inside].astype(int)
    window = Window(int(y.min()), int(x.min()), int(np.ptp(y)) + 1, int(np.ptp(x)) + 1)
    shape: Shape = window.shape
    if window.height * window.width > _READ_AT_ONCE:
        if rows.ndim == 2:
            return np.stack([_values_at(layer, *patch) for patch in zip(columns, rows, strict=True)], 1)
        shape = min(window.height, _PATCH_SIDE**2), min(window.width, _PATCH_SIDE**2)
    found, valid = layer.samples(window, shape)
    y, x = (y - window.top) * shape[0] // window.height, (x - window.left) * shape[1] // window.width
    values[:, inside] = found[:, y, x] if valid is None else np.where(valid[y, x], found[:, y, x], np.nan)
    return values


def _means_at(layer: Layer, columns: np.ndarray, rows: np.ndarray, side: float) -> np.ndarray:
    """(3, points): the means over squares of `side` pixels. Single pixels of a finer file would have more contrast."""
    count = min(max(round(side), 1), _MEAN_SIDE)
    offsets = side * ((np.arange(count) + 0.5) / count - 0.5)
    across, down = np.broadcast_arrays(columns[..., None, None] + offsets, rows[..., None, None] + offsets[:, None])
    values = _values_at(layer, across.reshape(len(rows), -1), down.reshape(len(rows), -1))
    return values.reshape(3, rows.size, -1).mean(-1)


def _is_map(layer: Layer) -> bool:
    """A georeferenced `Photo` comes from a `Frame`, which has had its stretch."""
    return isinstance(layer, RasterFile) and layer.georeference is not None


def survey(layer: Layer) -> Survey:
    """Of one whole image."""
    values = _values_at(layer, *_lattice(Window(0, 0, *layer.shape)))
    return Survey(values.reshape(3, -1), layer.dtype, _is_map(layer))


def _shared_window(first: Layer, second: Layer) -> Window | None:
    """Of the first file. Going there and back keeps a second file that spans the world out of a local CRS."""
    assert first.georeference and second.georeference
    there = footprint(first.georeference, first.shape, second.georeference)
    if (there := clipped(there or Window(0, 0, *second.shape), second.shape)) is None:
        return None
    back = footprint(second.georeference.cropped(there), there.shape, first.georeference)
    return back and clipped(back, first.shape)


def survey_pair(first: Layer, second: Layer) -> tuple[Survey, Survey]:
    """At the same places: on the shared ground of two georeferenced files, and else with frame laid on frame."""
    if not (first.georeference and second.georeference):
        columns, rows = _lattice(Window(0, 0, *first.shape))
        scaled = columns * second.shape[1] / first.shape[1], rows * second.shape[0] / first.shape[0]
        one, other = _values_at(first, columns, rows), _values_at(second, *scaled)
        return Survey(one.reshape(3, -1), first.dtype, False), Survey(other.reshape(3, -1), second.dtype, False)
    if window := _shared_window(first, second):
        ratio = pixel_ratio(first.georeference.cropped(window), window.shape, second.georeference)
        points = _lattice(window)
        columns, rows = project(*points, first.georeference, second.georeference)
        if round(1 / ratio) > 1:  # the points are to be centres of the coarser pixels
            columns, rows = np.floor(columns) + 0.5, np.floor(rows) + 0.5
            points = project(columns, rows, second.georeference, first.georeference)
        one, other = _means_at(first, *points, 1 / ratio), _means_at(second, columns, rows, ratio)
        if np.isfinite(one + other).any():
            return Survey(one, first.dtype, _is_map(first)), Survey(other, second.dtype, _is_map(second))
    cause = "where they overlap, one has only nodata" if window else "their extents do not overlap"
    raise UserError(f"{first.name} and {second.name} share no ground: {cause}. Check the CRS and extent of each.")
