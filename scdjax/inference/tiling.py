"""Cutting an image into overlapping tiles of one shape, and joining their predictions without seams."""

import math

import numpy as np

from scdjax.geometry.window import Shape, Window
from scdjax.models.prediction import Blend, Map, Prediction


class _Axis:
    """The tiles along one axis. A tile's weight fades to nothing at its edges, where it sees the least context."""

    def __init__(self, length: int, side: int, overlap: float) -> None:
        room = max(length - side, 0)
        self.starts = np.linspace(0, room, 1 + math.ceil(room / (side * (1 - overlap)))).round().astype(int).tolist()
        depth = np.minimum(np.arange(side) + 0.5, np.arange(side)[::-1] + 0.5)[:length]
        self._ramp = np.square(np.sin(np.pi / 2 * np.minimum(depth / (overlap * side), 1))).astype(np.float32)
        self._total = np.zeros(length, np.float32)
        for start in self.starts:
            self._total[start : start + side] += self._ramp
        borders = (np.array(self.starts[:-1]) + side + self.starts[1:]) / 2
        self._nearest = np.take(self.starts, np.searchsorted(borders, np.arange(length) + 0.5))

    def weights(self, start: int, blend: Blend) -> np.ndarray:
        """Of the tile at `start`. Over all tiles they sum to 1."""
        span = slice(start, start + len(self._ramp))
        return self._nearest[span] == start if blend is Blend.NEAREST else self._ramp / self._total[span]


def cut(image: np.ndarray, tile: Window) -> np.ndarray:
    """An image smaller than the tile is mirrored to fill it."""
    part = image[tile.slices]
    return np.pad(
        part, [(0, tile.height - part.shape[0]), (0, tile.width - part.shape[1]), (0, 0)][: part.ndim], "symmetric"
    )


class Mosaic:
    """The prediction for an image of `shape`, put together from those of its `tiles`."""

    def __init__(self, shape: Shape, tile: Shape, overlap: float) -> None:
        self._shape = shape
        self._rows, self._columns = (_Axis(length, side, overlap) for length, side in zip(shape, tile, strict=True))
        self.tiles = [Window(top, left, *tile) for top in self._rows.starts for left in self._columns.starts]
        self._maps: dict[str, Map] = {}

    def add(self, tile: Window, prediction: Prediction) -> None:
        """`prediction` is of this one tile, with no batch axis."""
        for name, part in prediction.items():
            if name not in self._maps:
                dtype = part.values.dtype if part.blend is Blend.NEAREST else np.float32
                self._maps[name] = Map(np.zeros((*self._shape, *part.values.shape[2:]), dtype), part.blend)
            weights = np.outer(self._rows.weights(tile.top, part.blend), self._columns.weights(tile.left, part.blend))
            region = self._maps[name].values[tile.slices]
            region += part.values[: len(weights), : weights.shape[1]] * weights[(..., *[None] * (region.ndim - 2))]

    @property
    def prediction(self) -> Prediction:
        return Prediction.of(self._maps)
