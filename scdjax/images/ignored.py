"""What a user wants left out of a comparison, such as a clock, a tree or a road."""

import functools
import os
from pathlib import Path

import numpy as np
from PIL import Image

from scdjax.errors import UserError
from scdjax.images.annotations import is_annotation, read_annotation
from scdjax.images.drawn_masks import DrawnMask, read_drawn_mask
from scdjax.images.photos import check_size
from scdjax.images.reading import Source
from scdjax.images.regridding import reproject

MaskLike = str | os.PathLike[str] | np.ndarray | Image.Image
_VECTOR_SUFFIXES = (".geojson", ".shp", ".gpkg", ".kml", ".kmz")


class IgnoredArea:
    """A mask whose white is ignored, a LabelMe or COCO file whose shapes are, or an array that is true there."""

    def __init__(self, source: MaskLike) -> None:
        self.path = Path(source) if isinstance(source, str | os.PathLike) else None
        self._name = "`ignore`" if self.path is None else str(self.path)
        if isinstance(source, Image.Image):
            self._drawn = self._read(source)
        elif self.path is None:
            self._drawn = DrawnMask(self._from_array(source))
        elif not self.path.is_file():
            raise UserError(f"{self.path} does not exist. What is to be ignored is a mask or an annotation file.")
        elif self.path.suffix.lower() in _VECTOR_SUFFIXES:
            raise UserError(
                f"{self.path} is a vector layer, but what is to be ignored is a mask, or a LabelMe or COCO file. Make "
                "a GeoTIFF of it, on any grid: gdal_rasterize -burn 255 -ot Byte -ts 4000 4000 LAYER ignore.tif"
            )

    @staticmethod
    def _from_array(source: object) -> np.ndarray:
        array = np.asarray(source)
        if array.ndim not in (2, 3) or array.dtype.kind not in "buif":
            raise UserError("`ignore` must be a path, or an array (height, width) that is true where nothing counts.")
        return np.asarray(np.atleast_3d(array)[..., :3].any(-1), np.uint8)

    def _read(self, source: Path | Image.Image) -> DrawnMask:
        if (drawn := read_drawn_mask(source, "white")).is_photo:
            raise UserError(
                f"{self._name} is a photo, and no mask. Paint what is to be ignored white on black, or on a "
                "transparent layer, and save that alone."
            )
        return drawn

    @functools.cached_property
    def _drawn(self) -> DrawnMask:
        assert self.path
        return self._read(self.path)

    def on(self, frame: Source, photo: Path | None = None) -> np.ndarray:
        """Bool, in the frame of a first photo. Its file, `photo`, picks the entry of a COCO file that has several."""
        if self.path and is_annotation(self.path):
            ignored = read_annotation(self.path, [photo] if photo else [], frame.shape) != 0
        else:
            labels, place = self._drawn.labels, self._drawn.georeference
            if place and frame.georeference and (place, labels.shape) != (frame.georeference, frame.shape):
                check_size(frame.shape, self._name)
                labels = reproject(labels, place, frame.georeference, frame.shape, "nearest", 0)
            ignored = labels == 1
        if ignored.shape != frame.shape:
            (height, width), (photo_height, photo_width) = ignored.shape, frame.shape
            raise UserError(
                f"{self._name} is {width}x{height}, but {photo or 'the first photo'} is {photo_width}x{photo_height}. "
                "Draw what is to be ignored on the first photo, upright and at its size."
            )
        if ignored.all():
            raise UserError(f"{self._name} ignores every pixel. Make it white only where change does not matter.")
        return ignored
