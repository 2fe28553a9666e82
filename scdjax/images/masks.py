"""Mask and annotation files to labels in the frame of a photo: 0 is no change, 1 is change, IGNORE is not scored."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from scdjax.errors import UserError
from scdjax.geometry.window import Shape
from scdjax.images.annotations import IGNORE, is_annotation, is_review, read_annotation
from scdjax.images.drawn_masks import DrawnMask, read_drawn_mask
from scdjax.images.exif import UPRIGHT, orientation_of, turn_upright
from scdjax.images.formats import RASTER_FORMATS, format_of
from scdjax.images.georeference import Georeference
from scdjax.images.photos import check_size, opened
from scdjax.images.raster_file import RasterFile
from scdjax.images.reading import read_frames
from scdjax.images.regridding import exact_window, reproject
from scdjax.images.resizing import resize_image, shrink_to

__all__ = ["IGNORE", "read_mask"]

_FIRST_SIDEWAYS = 5  # the EXIF orientations from this one on swap height and width
_COMPARED_SIDE = 128  # pixels at which two photos are compared: coarse enough to forgive a slight shift
_DECISIVE = 2.5  # how many times more the photos must differ under one reading of a mask than under the other
_NOISE_FLOOR = 2.0  # grey levels by which two shots of an unchanged scene differ


class _Header(NamedTuple):
    shape: Shape
    """Upright."""
    orientation: int
    georeference: Georeference | None


def _read_header(photo: Path) -> _Header:
    if format_of(photo) in RASTER_FORMATS:
        file = RasterFile(photo, str(photo))
        (height, width), orientation, georeference = file.shape, file.orientation, file.georeference
    else:
        with opened(photo, str(photo)) as image:
            (width, height), orientation, georeference = image.size, orientation_of(image.getexif()), None
    return _Header((width, height) if orientation >= _FIRST_SIDEWAYS else (height, width), orientation, georeference)


def _read_placed(path: Path, mask_polarity: str, photos: list[Path], header: _Header | None) -> DrawnMask:
    """The labels on the first photo's grid, as far as georeferences and sizes tell where they lie."""
    if is_annotation(path):
        # A report shows the photo upright. Of other tools that is only likely.
        mask = DrawnMask(read_annotation(path, photos, header.shape if header else None), turned=is_review(path))
    else:
        mask = read_drawn_mask(path, mask_polarity)
    if header is None:
        return mask
    if mask.georeference and header.georeference:
        if exact_window(header.georeference, header.shape, mask.georeference) == (0, 0, *mask.labels.shape) and (
            mask.labels.shape == header.shape
        ):
            return mask
        check_size(header.shape, str(photos[0]))
        labels = reproject(mask.labels, mask.georeference, header.georeference, header.shape, "nearest", IGNORE)
        if (labels == IGNORE).all():
            raise UserError(f"{path} labels none of the ground of {photos[0]}. Check the CRS and extent of both.")
        return DrawnMask(labels, header.georeference)
    if header.orientation >= _FIRST_SIDEWAYS and header.shape[::-1] == mask.labels.shape != header.shape:
        return DrawnMask(turn_upright(mask.labels, header.orientation), turned=True)
    return mask


def _likelier(readings: tuple[np.ndarray, np.ndarray], photo: Path, after: Path) -> np.ndarray | None:
    """The reading of a mask under which the two photos plainly differ more, if there is one."""
    frames = read_frames(photo, after)
    first = shrink_to(frames[0].filled(), _COMPARED_SIDE).astype(np.float32)
    difference = resize_image(frames[1].filled(), first.shape) - first
    difference = np.abs(difference - np.median(difference, (0, 1))).mean(-1)
    one, other = (resize_image((labels == 1).astype(np.float32), first.shape) for labels in readings)
    weights = np.maximum(one - other, 0), np.maximum(other - one, 0)
    if not all(weight.any() for weight in weights):
        return None
    evidence = [np.average(difference, weights=weight) + _NOISE_FLOOR for weight in weights]
    return readings[int(np.argmax(evidence))] if max(evidence) > _DECISIVE * min(evidence) else None


def read_mask(
    path: Path, mask_polarity: str, *, photo: Path | None = None, scored: Path | None = None, after: Path | None = None
) -> np.ndarray:
    """Reads a mask image, a LabelMe file or a COCO file.

    Args:
        path: The file.
        mask_polarity: In an image, change is drawn `white`, `black`, in `any` colour but black, or in the colour
            classes of `vl-cmu-cd`.
        photo: The pair's first photo. It picks the entry of a COCO file, and the labels are laid in its frame.
        scored: A mask whose white marks the pixels that count.
        after: The pair's second photo. It tells which way up a mask was drawn where the sizes do not, and a COCO
            file's shapes on it count too.

    Returns:
        uint8 (height, width) of 0, 1 and IGNORE.
    """
    photos = [file for file in (photo, after) if file is not None]
    header = None if photo is None else _read_header(photo)
    mask = _read_placed(path, mask_polarity, photos, header)
    labels = mask.labels
    if scored is not None:
        counted = _read_placed(scored, "white", photos, header).labels
        if counted.shape != labels.shape:
            raise UserError(
                f"{scored} is {counted.shape[1]}x{counted.shape[0]}, but the mask {path} is "
                f"{labels.shape[1]}x{labels.shape[0]}. Make both the size of the first photo."
            )
        labels = np.where(counted == 1, labels, np.uint8(IGNORE))
    if photo is None or header is None or header.orientation == UPRIGHT or mask.turned or labels.shape != header.shape:
        return labels
    turned = turn_upright(labels, header.orientation)
    if turned.shape != labels.shape or np.array_equal(turned, labels):
        return labels
    if after is not None and (likelier := _likelier((labels, turned), photo, after)) is not None:
        return likelier
    if is_annotation(path):  # LabelMe, CVAT and Label Studio show a photo upright
        return labels
    raise UserError(
        f"{photo} is turned or mirrored by its EXIF orientation ({header.orientation}), and {path} may be drawn on the "
        "upright photo or on its stored pixels. If upright, save the photo upright (mogrify -auto-orient PHOTO). If "
        "not, give the mask the same tag (exiftool -tagsFromFile PHOTO -EXIF:Orientation MASK)."
    )
