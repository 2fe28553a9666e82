"""From whatever a user gives as an image to a `Frame`, or to a `Raster` that is read by windows."""

import dataclasses
import os

import numpy as np
from PIL import Image

from scdjax.errors import UserError
from scdjax.geometry.window import Window
from scdjax.images.bands import Bands, check_bands, describe_bands
from scdjax.images.exif import UPRIGHT, turn_upright
from scdjax.images.formats import RASTER_FORMATS, format_of, name_of
from scdjax.images.frame import Frame
from scdjax.images.margins import picture_within_margin
from scdjax.images.photos import Photo, check_size, read_photo
from scdjax.images.raster import WHOLE_PIXELS, Raster
from scdjax.images.raster_file import RasterFile
from scdjax.images.samples import all_of
from scdjax.images.stretch import stretch_of, stretches_of
from scdjax.images.surveying import Layer, survey, survey_pair

ImageLike = str | os.PathLike[str] | bytes | Image.Image | np.ndarray | Frame
Source = Frame | Raster


def _turned(file: RasterFile) -> Photo:
    check_size(file.shape, file.name)
    values, valid = file.samples(Window(0, 0, *file.shape))
    colour = turn_upright(np.moveaxis(values, 0, -1), file.orientation)
    colour = colour.repeat(3, 2) if colour.shape[2] == 1 and colour.dtype == np.uint8 else colour
    valid = None if valid is None else turn_upright(valid, file.orientation)
    return Photo(file.name, colour, valid, file.time, file.bands)


def _check_frame(frame: Frame, name: str) -> None:
    pixels, valid = frame.pixels, frame.valid
    if not (isinstance(pixels, np.ndarray) and pixels.dtype == np.uint8 and pixels.shape[2:] == (3,)):
        raise UserError(f"The pixels of {name} must be a uint8 array (height, width, 3).")
    if valid is not None and not (isinstance(valid, np.ndarray) and (valid.dtype, valid.shape) == (bool, frame.shape)):
        raise UserError(f"`valid` of {name} must be a bool array {frame.shape}, as its pixels are.")


def _open(source: ImageLike, argument: str, bands: Bands | None) -> Layer:
    name = name_of(source, f"`{argument}`")
    if isinstance(source, Frame):
        _check_frame(source, name)
        return Photo(name, source.pixels, source.valid, source.time, source.bands, source.georeference)
    if not isinstance(source, str | os.PathLike | bytes | Image.Image | np.ndarray):
        given = "None" if source is None else f"of the type {type(source).__name__}"
        raise UserError(f"{name} is {given}. Give a path, a file's bytes, a PIL image or a uint8 array.")
    if isinstance(source, str | os.PathLike | bytes) and format_of(source) in RASTER_FORMATS:
        file = RasterFile(source, name, bands)
        if bands is not None or not file.is_photo:
            return file if file.orientation == UPRIGHT else _turned(file)
    photo = read_photo(source, name)
    if bands is None:
        return photo
    count = photo.colour.shape[2]
    chosen = np.resize(check_bands(bands, count, name), 3) - 1
    return dataclasses.replace(photo, colour=photo.colour.take(chosen, 2), bands=describe_bands(bands, count))


def _is_plain(layer: Layer) -> bool:
    """Whether its values are the frame's pixels as they stand."""
    return isinstance(layer, Photo) and layer.dtype == np.uint8


def _checked(frame: Frame, name: str) -> Frame:
    if frame.valid is not None and not frame.valid.any():
        raise UserError(f"{name} holds no data: every pixel is nodata or transparent. Export it again.")
    return frame


def _plain_frame(source: ImageLike, photo: Layer) -> Frame:
    assert isinstance(photo, Photo)
    if isinstance(source, Frame):
        return source
    valid = all_of(photo.valid, picture_within_margin(photo.colour, photo.valid))
    return _checked(Frame(photo.colour, valid, None, photo.time, photo.bands), photo.name)


def _whole(source: Source, name: str) -> Frame:
    if isinstance(source, Frame):
        return source
    check_size(source.shape, name)
    return _checked(source.cropped(Window(0, 0, *source.shape)), name)


def _open_sources(before: ImageLike, after: ImageLike, first: Layer, second: Layer) -> tuple[Source, Source]:
    same_grid = (first.georeference, first.shape) == (second.georeference, second.shape)
    onto = first if first.georeference and second.georeference and not same_grid else None
    if _is_plain(first) and _is_plain(second) and not onto:
        return _plain_frame(before, first), _plain_frame(after, second)
    stretch, other_stretch = stretches_of(*survey_pair(first, second))
    return (
        _plain_frame(before, first) if _is_plain(first) else Raster(first, stretch),
        _plain_frame(after, second) if _is_plain(second) and not onto else Raster(second, other_stretch, onto),
    )


def read_frame(source: ImageLike, *, bands: Bands | None = None) -> Frame:
    """Reads one image whole. The two of a pair go through `read_frames`, which gives them one grid and one stretch.

    Args:
        source: A path, a file's bytes, a PIL image, or a uint8 array of grey, RGB or RGBA. A `Frame` is passed on.
        bands: One band number or three, counted from 1. By default the file's red, green and blue.

    Example:
        >>> read_frame(np.full((4, 6, 4), 255, np.uint8))
        Frame(6x4, 100% with data)
    """
    layer = _open(source, "source", bands)
    if _is_plain(layer):
        return _plain_frame(source, layer)
    check_size(layer.shape, layer.name)
    return _whole(Raster(layer, stretch_of(survey(layer))), layer.name)


def read_frames(before: ImageLike, after: ImageLike, *, bands: Bands | None = None) -> tuple[Frame, Frame]:
    """Reads the two images of a pair whole; see `read_frame` for the arguments.

    If both are georeferenced, the second is laid on the grid of the first. Values beyond 8 bits are stretched
    so that the same ground gets the same grey.
    """
    first, second = _open(before, "before", bands), _open(after, "after", bands)
    check_size(first.shape, first.name)
    one, other = _open_sources(before, after, first, second)
    return _whole(one, first.name), _whole(other, second.name)


def open_pair(before: ImageLike, after: ImageLike, *, bands: Bands | None = None) -> tuple[Source, Source]:
    """As `read_frames`, but if the first file is a raster of over WHOLE_PIXELS, rasters stay on disk as `Raster`s.

    Unless both are georeferenced, the second keeps its own size; and if it is a photo, it is a `Frame`.
    """
    first, second = _open(before, "before", bands), _open(after, "after", bands)
    one, other = _open_sources(before, after, first, second)
    if isinstance(first, RasterFile) and first.shape[0] * first.shape[1] > WHOLE_PIXELS:
        return one, other
    return _whole(one, first.name), _whole(other, second.name)
