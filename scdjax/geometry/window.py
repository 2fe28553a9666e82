"""Rectangles of whole pixels."""

from typing import NamedTuple

import numpy as np

Shape = tuple[int, int]
"""Height and width."""


class Window(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @property
    def shape(self) -> Shape:
        return self.height, self.width

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def cut(self, array: np.ndarray, fill: int = 0) -> np.ndarray:
        """This part of an array, filled where it reaches past the bottom or the right edge."""
        part = array[self.slices]
        if part.shape[:2] == self.shape:
            return part
        padding = [(0, self.height - part.shape[0]), (0, self.width - part.shape[1])] + [(0, 0)] * (array.ndim - 2)
        return np.pad(part, padding, constant_values=fill)
