"""Cutting an image into overlapping tiles of one shape, and blending their outputs without seams."""

import math

import numpy as np

OVERLAP = 0.25


def _starts(length: int, tile: int) -> list[int]:
    count = 1 + math.ceil(max(length - tile, 0) / (tile * (1 - OVERLAP)))
    return np.linspace(0, max(length - tile, 0), count).round().astype(int).tolist()


def corners(shape: tuple[int, ...], tile: tuple[int, int]) -> list[tuple[int, int]]:
    return [(top, left) for top in _starts(shape[0], tile[0]) for left in _starts(shape[1], tile[1])]


def cut(image: np.ndarray, corner: tuple[int, int], tile: tuple[int, int]) -> np.ndarray:
    """An image smaller than the tile is mirrored to fill it."""
    part = image[corner[0] : corner[0] + tile[0], corner[1] : corner[1] + tile[1]]
    return np.pad(part, ((0, tile[0] - part.shape[0]), (0, tile[1] - part.shape[1]), (0, 0)), "symmetric")


class Mosaic:
    """A weighted mean of tiles. A tile's weight fades to nothing at its edges, where it sees the least context."""

    def __init__(self, shape: tuple[int, ...], tile: tuple[int, int], channels: int) -> None:
        self._sum = np.zeros((*shape[:2], channels), np.float32)
        self._ramps, self._totals = [], []
        for length, side in zip(shape[:2], tile, strict=True):
            depth = np.minimum(np.arange(side) + 0.5, np.arange(side)[::-1] + 0.5)
            ramp = np.square(np.sin(np.pi / 2 * np.minimum(depth / (OVERLAP * side), 1))).astype(np.float32)[:length]
            total = np.zeros(length, np.float32)
            for start in _starts(length, side):
                total[start : start + side] += ramp
            self._ramps.append(ramp)
            self._totals.append(total)

    def add(self, corner: tuple[int, int], values: np.ndarray) -> None:
        rows, columns = (
            ramp / total[start : start + len(ramp)]
            for ramp, total, start in zip(self._ramps, self._totals, corner, strict=True)
        )
        region = self._sum[corner[0] : corner[0] + len(rows), corner[1] : corner[1] + len(columns)]
        region += values[: len(rows), : len(columns)] * np.outer(rows, columns)[..., None]

    def result(self) -> np.ndarray:
        return self._sum
