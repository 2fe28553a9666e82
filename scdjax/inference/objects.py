"""The changed objects of a pair: the connected regions of its mask, each with a score and a kind."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from scdjax.geometry.window import Window
from scdjax.inference import regions
from scdjax.inference.kinds import KINDS, Kind, evidence_of_appearing, kind_of
from scdjax.inference.regions import Components, Region


class Box(NamedTuple):
    """In pixels, from the top left corner."""

    x: int
    y: int
    width: int
    height: int

    @property
    def window(self) -> Window:
        return Window(self.y, self.x, self.height, self.width)


class Piece(NamedTuple):
    """An object or, where a raster is compared by windows, the part of one that lies in one window."""

    region: Region
    area: int
    centroid: tuple[float, float]
    score: float
    evidence: float
    """That it appeared, rather than vanished."""

    def moved(self, down: int, right: int) -> Self:
        region = self.region._replace(window=self.region.window.moved(down, right))
        return self._replace(region=region, centroid=(self.centroid[0] + right, self.centroid[1] + down))


@dataclasses.dataclass(frozen=True)
class ChangedObject:
    """One connected region of change, in the frame of the first photo.

    Example:
        >>> new = [each.bbox for each in result.objects if each.kind == "appeared"]  # doctest: +SKIP
    """

    bbox: Box
    area: int
    """In pixels. Holes do not count."""
    score: float
    """The mean probability of its pixels."""
    kind: Kind
    """`appeared`, `vanished`, or `changed` where the photos do not tell which."""
    pieces: tuple[Piece, ...] = dataclasses.field(repr=False)

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> "ChangedObject":
        area, (top, left, height, width) = sum(p.area for p in pieces), regions.bounds([p.region for p in pieces])
        score, evidence = sum(p.area * p.score for p in pieces) / area, sum(p.area * p.evidence for p in pieces) / area
        return ChangedObject(Box(left, top, width, height), area, score, kind_of(evidence), tuple(pieces))

    @property
    def regions(self) -> list[Region]:
        return [piece.region for piece in self.pieces]

    @property
    def mask(self) -> np.ndarray:
        """Bool, of the box's height and width: which of its pixels are the object's."""
        return regions.draw(self.regions, self.bbox.window)

    @property
    def polygon(self) -> list[list[int]]:
        """The outer outline, as [x, y] along the edges of the pixels: the first pixel spans 0 to 1."""
        return regions.outlines(self.regions)[0][0].tolist()

    def as_json(self) -> dict[str, Any]:
        """Its entry in objects.json."""
        figures = {"bbox": list(self.bbox), "area": self.area, "score": round(self.score, 4)}
        return figures | {"kind": self.kind, "polygon": self.polygon}


def pieces_of(
    found: Components, probability: np.ndarray, photos: tuple[np.ndarray, np.ndarray], valid: np.ndarray
) -> list[Piece]:
    """One for each region. `photos` are aligned with each other, and `valid` is where they were compared."""
    unchanged = valid & (found.labels == 0)
    return [
        Piece(
            Region.of(window, mask),
            area,
            (x, y),
            float(probability[window.slices][mask].mean(dtype=np.float64)),
            evidence_of_appearing(photos, unchanged, window, mask),
        )
        for (window, mask), area, (x, y) in zip(
            found.masks(), found.areas.tolist(), found.centroids.tolist(), strict=True
        )
    ]


def largest_first(objects: Iterable[ChangedObject]) -> list[ChangedObject]:
    return sorted(objects, key=lambda each: (-each.area, each.bbox))


def count_kinds(objects: Sequence[ChangedObject]) -> dict[Kind, int]:
    return {kind: sum(each.kind == kind for each in objects) for kind in KINDS}
