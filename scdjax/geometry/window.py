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

    def grown(self, margin: int) -> "Window":
        return Window(self.top - margin, self.left - margin, self.height + 2 * margin, self.width + 2 * margin)

    def moved(self, down: int, right: int) -> "Window":
        return Window(self.top + down, self.left + right, self.height, self.width)

    def scaled(self, factors: np.ndarray) -> "Window":
        """In a frame that was resized by these factors, down and across. Windows that touch still do."""
        (top, left), (bottom, right) = np.rint(np.cumsum([self[:2], self.shape], 0) * factors).astype(int).tolist()
        return Window(top, left, bottom - top, right - left)

    def within(self, shape: Shape) -> "Window":
        """The part that lies in a frame of this shape. It has no height or no width if there is none."""
        top, left = max(self.top, 0), max(self.left, 0)
        bottom, right = min(self.top + self.height, shape[0]), min(self.left + self.width, shape[1])
        return Window(top, left, max(bottom - top, 0), max(right - left, 0))

    def cut(self, array: np.ndarray, fill: int = 0) -> np.ndarray:
        """This part of an array, filled where it reaches past the bottom or the right edge."""
        part = array[self.slices]
        if part.shape[:2] == self.shape:
            return part
        padding = [(0, self.height - part.shape[0]), (0, self.width - part.shape[1])] + [(0, 0)] * (array.ndim - 2)
        return np.pad(part, padding, constant_values=fill)
