"""The `Frame`: one photo, as every part of the library takes it."""

import dataclasses
import datetime
from typing import Self

import cv2
import numpy as np
from jaxtyping import Bool, UInt8
from numpy.typing import DTypeLike

from scdjax.geometry.window import Shape, Window
from scdjax.images.georeference import Georeference
from scdjax.images.resizing import resize_image


@dataclasses.dataclass(frozen=True, eq=False)
class Frame:
    """Pixels, which of them hold data, and where and when they were taken.

    Example:
        >>> pixels = np.full((4, 6, 3), 128, np.uint8)
        >>> left_half = np.broadcast_to(np.arange(6) < 3, (4, 6))
        >>> Frame(pixels, valid=left_half).resized((2, 2)).valid
        array([[ True, False],
               [ True, False]])
    """

    pixels: UInt8[np.ndarray, "h w 3"]
    """RGB. Where `valid` is false, their values mean nothing."""
    valid: Bool[np.ndarray, "h w"] | None = None
    """Which pixels hold data. None if all do."""
    georeference: Georeference | None = None
    time: datetime.datetime | None = None
    """By the camera's clock, with no zone."""
    bands: str | None = None
    """For people: which of the file's bands these are, and how they were stretched. None for an ordinary photo."""

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[0], self.pixels.shape[1]

    def __repr__(self) -> str:
        share = 1 if self.valid is None else self.valid.mean()
        return f"Frame({self.shape[1]}x{self.shape[0]}, {share:.0%} with data)"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.pixels, dtype, copy=copy)

    def resized(self, shape: Shape) -> Self:
        """Only pixels with data are averaged, and a new pixel holds data if most of its area does."""
        if shape == self.shape:
            return self
        georeference = self.georeference and self.georeference.resized(self.shape, shape)
        if self.valid is None:
            return dataclasses.replace(self, pixels=resize_image(self.pixels, shape), georeference=georeference)
        weight = self.valid.astype(np.uint8)
        total = resize_image(cv2.bitwise_and(self.pixels, self.pixels, mask=weight), shape)
        coverage = resize_image(weight * np.uint8(255), shape)
        pixels = cv2.divide(total, cv2.merge([coverage] * 3), scale=255)
        return dataclasses.replace(self, pixels=pixels, valid=coverage > 127, georeference=georeference)

    def cropped(self, window: Window) -> Self:
        return dataclasses.replace(
            self,
            pixels=self.pixels[window.slices],
            valid=None if self.valid is None else self.valid[window.slices],
            georeference=self.georeference and self.georeference.cropped(window),
        )

    def filled(self) -> UInt8[np.ndarray, "h w 3"]:
        """The pixels, with each that holds no data replaced by the nearest that does."""
        return self.pixels if self.valid is None else fill_from_nearest(self.pixels, self.valid)


def fill_from_nearest(values: np.ndarray, known: Bool[np.ndarray, "h w"]) -> np.ndarray:
    if known.all() or not known.any():
        return values
    unknown = (~known).view(np.uint8)
    _, nearest = cv2.distanceTransformWithLabels(unknown, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return values[known][nearest - 1]
