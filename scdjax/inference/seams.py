"""Joining the objects of a raster's windows where they cross from one window into the next."""

import collections

import numpy as np

from scdjax.geometry.window import Shape, Window
from scdjax.inference.objects import ChangedObject, Piece, largest_first
from scdjax.inference.result import Result

_NONE = -1


class ObjectJoiner:
    """Takes the results of windows that tile a raster of `shape`, row by row. Of pixels it keeps only their edges."""

    def __init__(self, shape: Shape) -> None:
        self._pieces: list[Piece] = []
        self._parents: list[int] = []  # a union-find forest over the pieces
        # The piece at each pixel of the row above the present windows, of their last row, and of the column to the left
        self._above, self._below = np.full((2, shape[1] + 2), _NONE)
        self._left = np.full(0, _NONE)

    def add(self, window: Window, result: Result) -> None:
        first = len(self._pieces)
        self._pieces += [piece.moved(window.top, window.left) for piece in result.pieces]
        self._parents += range(first, len(self._pieces))
        labels = result.components.labels
        top, bottom, left, right = (
            np.where(edge > 0, edge - 1 + first, _NONE) for edge in (labels[0], labels[-1], labels[:, 0], labels[:, -1])
        )
        if window.left == 0:
            self._above = self._below.copy()
        else:
            self._join(left, np.pad(self._left, 1, constant_values=_NONE))
        self._join(top, self._above[window.left : window.left + window.width + 2])
        self._below[window.left + 1 : window.left + window.width + 1], self._left = bottom, right

    def _join(self, edge: np.ndarray, beyond: np.ndarray) -> None:
        """`beyond` lies across the seam from `edge`, and is longer by a pixel at each end."""
        touching = np.concatenate([np.stack([edge, beyond[shift : shift + len(edge)]], 1) for shift in range(3)])
        for one, other in np.unique(touching[(touching != _NONE).all(1)], axis=0).tolist():
            self._parents[self._root(one)] = self._root(other)

    def _root(self, piece: int) -> int:
        while (parent := self._parents[piece]) != piece:
            self._parents[piece] = piece = self._parents[parent]
        return piece

    def objects(self) -> list[ChangedObject]:
        groups = collections.defaultdict(list)
        for place, piece in enumerate(self._pieces):
            groups[self._root(place)].append(piece)
        return largest_first(map(ChangedObject.of, groups.values()))
