"""The `Raster`: an image that is read by windows, for one too large to be a `Frame`."""

import math
from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

from scdjax.geometry.window import Shape, Window
from scdjax.images.frame import Frame
from scdjax.images.georeference import Georeference
from scdjax.images.margins import BLACK, FRINGE, picture_within_margin
from scdjax.images.regridding import clipped, exact_window, footprint, pixel_ratio, reproject
from scdjax.images.samples import Samples, all_of
from scdjax.images.stretch import Stretch
from scdjax.images.surveying import Layer

WHOLE_PIXELS = 32_000_000
"""Up to this size a raster is read whole: about 100 MB as a `Frame`."""

_STRIP_PIXELS = 2**23  # read at once
_BLOCK = (512, 2048)  # reprojected at once; wide, since many files are stored by rows
_MAX_AVERAGED = 32  # pixels a side that go into one of an overview; beyond that the file is thinned out
_MAX_AVERAGED_OVERVIEWS = 4  # the same where the file has overviews of its own, which GDAL then reads
_MAX_REPROJECTED = 4  # pixels a side that go into one reprojected; a finer source is shrunk first
_SHRINKS = 1.5  # source pixels per pixel, from which they are averaged rather than interpolated
_KERNEL_RADIUS = 3  # of cubic interpolation, with one to spare
_MARGIN_SIDE = 2048  # of the overview on which a large raster's margin is found
_DARKEST = 16  # the grey that stands for a pixel which the stretch alone has made black


def _assembled(shape: Shape, block: Shape, read: Callable[[Window], Frame | None]) -> Frame:
    """A frame from blocks. A block of None holds no data."""
    pixels, valid = np.zeros((*shape, 3), np.uint8), np.zeros(shape, bool)
    for top in range(0, shape[0], block[0]):
        for left in range(0, shape[1], block[1]):
            window = Window(top, left, min(block[0], shape[0] - top), min(block[1], shape[1] - left))
            if (part := read(window)) is not None:
                pixels[window.slices], valid[window.slices] = part.pixels, True if part.valid is None else part.valid
    return Frame(pixels, all_of(valid))


def _within(window: Window, outer: Window) -> Window:
    return Window(window.top - outer.top, window.left - outer.left, *window.shape)


class Raster:
    """A file, stretched to 8 bits, with the attributes of a `Frame` but no pixels until a window is asked for.

    Args:
        layer: The open file.
        stretch: One for all windows.
        onto: A georeferenced file on whose grid this one, also georeferenced, is laid.

    Example:
        >>> before, after = open_pair("2019.tif", "2024.tif")  # doctest: +SKIP
        >>> after.cropped(Window(top=8000, left=0, height=512, width=512))  # doctest: +SKIP
        Frame(512x512, 100% with data)
    """

    def __init__(self, layer: Layer, stretch: Stretch, onto: Layer | None = None) -> None:
        self._layer, self._stretch, self._is_laid = layer, stretch, onto is not None
        self.shape: Shape = (onto or layer).shape
        self.georeference: Georeference | None = (onto or layer).georeference
        self.time = layer.time
        self.bands = ", ".join(filter(None, [layer.bands, None if stretch.is_identity else str(stretch)])) or None

    def __repr__(self) -> str:
        return f"Raster({self.shape[1]}x{self.shape[0]}, {self._layer.name})"

    def cropped(self, window: Window) -> Frame:
        """Reads this window alone. As in a `Frame`, it ends at the bottom and right edges."""
        window = clipped(window, self.shape) or Window(window.top, window.left, 0, 0)
        return self._frame(window, window.shape)

    def resized(self, shape: Shape) -> Frame:
        """The whole at another size, averaged strip by strip."""
        return self._frame(Window(0, 0, *self.shape), shape)

    def _frame(self, window: Window, shape: Shape) -> Frame:
        if not all(shape):
            return Frame(np.zeros((*shape, 3), np.uint8))
        grid = self.georeference and self.georeference.cropped(window).resized(window.shape, shape)
        frame = self._laid(grid, shape) if grid and self._is_laid else self._averaged(window, shape)
        return Frame(frame.pixels, frame.valid, grid, self.time, self.bands)

    def _averaged(self, window: Window, shape: Shape) -> Frame:
        """A window within the file, at `shape`."""
        most = _MAX_AVERAGED_OVERVIEWS if self._layer.has_overviews else _MAX_AVERAGED
        width, rows_per_row = min(window.width, most * shape[1]), window.height / shape[0]

        def strip(part: Window) -> Frame:
            top = min(round(part.top * rows_per_row), window.height - 1)
            height = max(round((part.top + part.height) * rows_per_row) - top, 1)
            source = Window(window.top + top, window.left, height, window.width)
            return self._read(source, (min(height, most * part.height), width)).resized(part.shape)

        return _assembled(shape, (max(int(_STRIP_PIXELS / width / min(rows_per_row, most)), 1), shape[1]), strip)

    def _laid(self, grid: Georeference, shape: Shape) -> Frame:
        """The file on another grid. Where the pixels of both coincide, they are not resampled."""
        assert self._layer.georeference
        window = exact_window(grid, shape, self._layer.georeference)
        inside = window and clipped(window, self._layer.shape)
        if window and inside == window and window.height >= shape[0] and window.width >= shape[1]:
            return self._averaged(window, shape)
        if window and inside and window.shape == shape:
            part, place = self._averaged(inside, inside.shape), _within(inside, window).slices
            pixels, valid = np.zeros((*shape, 3), np.uint8), np.zeros(shape, bool)
            pixels[place], valid[place] = part.pixels, True if part.valid is None else part.valid
            return Frame(pixels, valid)
        return _assembled(shape, _BLOCK, lambda block: self._reprojected(grid.cropped(block), block.shape))

    def _reprojected(self, grid: Georeference, shape: Shape) -> Frame | None:
        own = self._layer.georeference
        assert own
        if (window := footprint(grid, shape, own)) is None:
            return None
        scale = pixel_ratio(grid, shape, own)
        if (window := clipped(window.grown(_KERNEL_RADIUS * math.ceil(scale)), self._layer.shape)) is None:
            return None
        height, width = (math.ceil(length / max(scale / _MAX_REPROJECTED, 1)) for length in window.shape)
        source, place = (
            self._averaged(window, (height, width)),
            own.cropped(window).resized(window.shape, (height, width)),
        )
        has_data = np.ones(source.shape, np.uint8) if source.valid is None else source.valid.view(np.uint8)
        bands = np.ascontiguousarray(np.moveaxis(source.filled(), -1, 0))
        pixels = reproject(bands, place, grid, shape, "average" if scale >= _SHRINKS else "cubic")
        return Frame(np.moveaxis(pixels, 0, -1), reproject(has_data, place, grid, shape, "nearest") > 0)

    def _read(self, window: Window, shape: Shape) -> Frame:
        """A window within the file, thinned out to `shape`, and without its margin."""
        picture = self._picture
        outer = window
        if picture is not None and shape == window.shape:  # the margin's fringe reaches in from beside the window
            outer = clipped(window.grown(FRINGE), self._layer.shape) or window
        samples = self._layer.samples(outer, shape if outer == window else None)
        pixels, valid = self._stretch.apply(samples.values), samples.valid
        if picture is not None:
            steps = zip(outer[:2], outer.shape, pixels.shape, self._layer.shape, picture.shape, strict=False)
            places = [(start + (np.arange(n) + 0.5) * side / n) * new / old for start, side, n, old, new in steps]
            inside = picture[places[0].astype(int)][:, places[1].astype(int)]
            if picture.shape != self._layer.shape and not inside.all():  # the overview's outline is too wide
                black = cv2.inRange(self._with_true_black(samples), (0, 0, 0), (BLACK,) * 3)
                inside |= cv2.dilate(black, np.ones((2 * FRINGE + 1,) * 2, np.uint8)) == 0
            valid = all_of(valid, inside)
        frame = Frame(pixels, valid)
        return frame if outer == window else frame.cropped(_within(window, outer))

    def _with_true_black(self, samples: Samples) -> np.ndarray:
        """The pixels, black only where the file is."""
        pixels = self._stretch.apply(samples.values)
        if not self._stretch.low.any():
            return pixels
        return np.maximum(pixels, np.uint8(_DARKEST)) * np.atleast_3d(samples.values.any(0))

    @cached_property
    def _picture(self) -> np.ndarray | None:
        """What lies within an undeclared black margin, at the file's size or as an overview."""
        layer, (height, width) = self._layer, self._layer.shape
        corners = [layer.samples(Window(top, left, 1, 1)) for top in (0, height - 1) for left in (0, width - 1)]
        # Lossy compression lifts some of the declared nodata to just above zero.
        undeclared = [corner for corner in corners if corner.valid is None or layer.is_lossy]
        if all(self._with_true_black(corner).max() > BLACK for corner in undeclared):
            return None
        factor = 1 if height * width <= WHOLE_PIXELS else _MARGIN_SIDE / max(height, width)
        samples = layer.samples(Window(0, 0, height, width), (math.ceil(height * factor), math.ceil(width * factor)))
        valid = None if layer.is_lossy else samples.valid
        return picture_within_margin(self._with_true_black(samples), valid, is_map=bool(layer.georeference))
