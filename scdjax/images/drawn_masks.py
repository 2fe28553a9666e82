"""Mask images, in the many ways that they are drawn, to labels."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from scdjax.errors import UserError
from scdjax.geometry.window import Window
from scdjax.images.annotations import IGNORE
from scdjax.images.exif import UPRIGHT, turn_upright
from scdjax.images.formats import RASTER_FORMATS, format_of, name_of
from scdjax.images.georeference import Georeference
from scdjax.images.photos import check_size, colour_and_alpha, opened
from scdjax.images.raster_file import RasterFile
from scdjax.images.samples import all_of, measured

_NOISE = 24  # JPEG ringing stays below this
_FLAT_COLOURS, _FLAT_SHARE = 8, 0.5  # so many colours fill this share of any mask, even a soft one or a JPEG
_SAMPLED_SIDE = 128


class DrawnMask(NamedTuple):
    """Labels, and what their file says about where they lie."""

    labels: np.ndarray
    georeference: Georeference | None = None
    turned: bool = False
    """Whether it is known to be upright, as when the file's own orientation tag has turned it."""
    is_photo: bool = False
    """Whether its picture has the many shades of a photo, and not the few of a mask."""


def _white(values: np.ndarray) -> float:
    top = values.max()
    return top if top == 1 or top > 255 else 255


def _flatten(colour: np.ndarray, alpha: np.ndarray | None, white_ground: bool) -> tuple[np.ndarray, bool]:
    """The picture, and whether that is the opacity of strokes on a transparent layer."""
    if alpha is not None and alpha.max() > 255:
        alpha = alpha // 257
    if alpha is None or alpha.min() == 255:
        return colour, False
    # The strokes are the marks, whatever their colour, unless the ground is painted: beside them, or over most of it.
    opaque = alpha > 127
    painted = colour[opaque]
    ground = painted.min(-1) == 255 if white_ground else painted.max(-1) == 0
    if ground.any() and (not ground.all() or opaque.mean() > 0.5):
        return np.where(opaque[..., None], colour, np.uint8(255 * white_ground)), False
    return alpha[..., None], True


def _marked(values: np.ndarray, name: str) -> np.ndarray:
    """Which pixels stand out from a dark ground.

    A grey level that fills an area is a class, and counts. One that only lines an edge is antialiasing, which is cut
    at half of the dimmest class.
    """
    levels = np.unique(values)
    if len(levels) == 1 or (len(levels) == 2 and levels[0] == 0):
        return values > 0
    values, window = values.astype(np.float32), np.ones((3, 3), np.uint8)
    classes = np.unique(values[cv2.erode(values, window) == cv2.dilate(values, window)])
    noisy = levels[-1] > 4 * _NOISE and len(levels) > _NOISE
    dimmest = classes[classes > (_NOISE if noisy else 0)].min(initial=levels[-1])
    if levels[-1] <= _NOISE:  # class numbers
        return values > 0
    if not noisy and levels[-1] == IGNORE and levels[-2] <= _NOISE and dimmest <= _NOISE:
        raise UserError(
            f"{name} has 255 beside the value {dimmest:.0f}, so 255 may mean change or ignored. Save it with 0 and 255."
        )
    return values > dimmest / 2


def _labels(
    colour: np.ndarray, alpha: np.ndarray | None, known: np.ndarray | None, mask_polarity: str, name: str
) -> np.ndarray:
    if colour.dtype.kind != "u":  # -1 is the customary label for "ignore"
        known = all_of(known, measured(np.moveaxis(colour, -1, 0)), colour.min(-1) > -1)
        colour = np.maximum(colour, 0)
    if known is not None:
        colour = np.where(known[..., None], colour, 0)
    if colour.dtype.kind == "f" and colour.max() <= 1:
        colour = 255 * colour
    elif colour.dtype == np.uint16 and colour.shape[2] == 3 and colour.max() >= 2**15:
        colour = (colour >> 8).astype(np.uint8)
    channels, strokes = _flatten(colour, alpha, mask_polarity == "black")
    if mask_polarity == "vl-cmu-cd":
        labels = np.where(channels.max(-1) == 0, IGNORE, channels.min(-1) < 255)
    elif mask_polarity == "any":
        labels = channels.max(-1) > 0
    elif mask_polarity == "black" and not strokes:
        darkest = channels.min(-1)
        labels = _marked(_white(darkest) - darkest, name)
    else:
        labels = _marked(channels.max(-1), name)
    return (labels if known is None else np.where(known, labels, IGNORE)).astype(np.uint8)


def _read_raster(file: RasterFile, mask_polarity: str) -> DrawnMask:
    check_size(file.shape, file.name)
    whole = Window(0, 0, *file.shape)
    values, known = file.values(whole), file.unmasked(whole)
    # GIS tools declare the ground as nodata so that it is drawn transparent. It still means no change.
    if file.nodata not in ((None, 0, 1, 255) if mask_polarity == "black" else (None, 0)):
        known = all_of(known, (values != file.nodata).any(0))
    labels = _labels(np.moveaxis(file.colours(values), 0, -1), file.alpha(whole), known, mask_polarity, file.name)
    return DrawnMask(turn_upright(labels, file.orientation), file.georeference, file.orientation != UPRIGHT)


def _is_photo(colour: np.ndarray) -> bool:
    step = max(colour.shape[:2]) // _SAMPLED_SIDE + 1
    shades = colour[::step, ::step].astype(np.float64) @ np.array([1, 2**16, 2**32])[: colour.shape[2]]
    counts = np.sort(np.unique(shades, return_counts=True)[1])
    return bool(counts[-_FLAT_COLOURS:].sum() < _FLAT_SHARE * shades.size)


def read_drawn_mask(source: Path | Image.Image, mask_polarity: str) -> DrawnMask:
    """Change is drawn `white`, `black`, in `any` colour but black, or in the colour classes of `vl-cmu-cd`."""
    name = name_of(source, "The mask")
    file = (
        None if isinstance(source, Image.Image) or format_of(source) not in RASTER_FORMATS else RasterFile(source, name)
    )
    if file and not file.is_photo:
        return _read_raster(file, mask_polarity)
    with opened(source, name) as image:
        # Asking a PNG for its tags loads it, and the depth of its colours can be told only before that.
        tagged = image.format == "TIFF" and image.getexif().get(ExifTags.Base.Orientation, UPRIGHT) != UPRIGHT
        colour, alpha = colour_and_alpha(source, image)
        turned = tagged or image.getexif().get(ExifTags.Base.Orientation, UPRIGHT) != UPRIGHT
        grey = image.mode in ("1", "L")
    labels = _labels(colour[..., :1] if grey else colour, alpha, None, mask_polarity, name)
    return DrawnMask(labels, None, turned, (alpha is None or bool(alpha.all())) and _is_photo(colour))
