"""What the comparison head is told about each coarse cell."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from scdjax.models.backbone import CELL
from scdjax.models.change_vectors import ChangeDistance
from scdjax.ops.correlation import local_distances, wide_distances

Pyramids = tuple[list[Array], list[Array]]
"""A backbone's levels for the first photos, and for the second."""


class Cues(NamedTuple):
    """The distances are cosine distances, for each level of stride `CELL`."""

    same_cell_distance: Float[Array, "n y x levels"]
    near_distance: Float[Array, "n y x levels 2"]
    """To the best match within `near_radius`, in the better and the worse direction."""
    wide_distance: Float[Array, "n y x levels 2"]
    """The same within `wide_radius`."""
    structure: Float[Array, "n y x 1"]
    """From 0 where both photos are featureless towards 1 where either has edges."""
    change_distance: Float[Array, "n y x 1"]
    """What change vector analysis makes of the last level."""

    def stacked(self) -> Float[Array, "n y x c"]:
        """As channels: five for each level, then the last two fields."""
        levels = jnp.concatenate([self.same_cell_distance[..., None], self.near_distance, self.wide_distance], -1)
        return jnp.concatenate([levels.reshape(*levels.shape[:3], -1), self.structure, self.change_distance], -1)

    @staticmethod
    def channels(strides: tuple[int, ...]) -> int:
        return 5 * strides.count(CELL) + 2


def levels_at[Level](stride: int, pyramid: list[Level], strides: tuple[int, ...]) -> list[Level]:
    return [level for level, each in zip(pyramid, strides, strict=True) if each == stride]


@dataclasses.dataclass(frozen=True)
class CueSettings:
    """The defaults were chosen on TSUNAMI's folds 0 and 1."""

    near_radius: int = 1
    """In cells: forgives what alignment leaves."""
    wide_radius: int = 4
    """In cells: forgives parallax."""
    centre: float = 0.3
    """A typical distance. The head gets `gain` times each cue's difference from it, which has about unit spread."""
    gain: float = 8.0
    same_distance: float = 0.06
    """Features closer than this are never change: recompression, or a little more exposure, moves them less."""
    change: ChangeDistance = ChangeDistance()

    def measure(self, before: Array, after: Array, pyramids: Pyramids, strides: tuple[int, ...]) -> Cues:
        levels = list(zip(*(levels_at(CELL, pyramid, strides) for pyramid in pyramids), strict=True))
        near = [local_distances(a, b, self.near_radius) for a, b in levels]
        structure = self.change.structure(before, after, near[0].same_cell.shape[1:3])
        return Cues(
            same_cell_distance=jnp.stack([each.same_cell for each in near], -1),
            near_distance=jnp.stack([each.best_match for each in near], -2),
            wide_distance=jnp.stack([wide_distances(a, b, self.wide_radius) for a, b in levels], -2),
            structure=structure,
            change_distance=self.change(levels[-1][0], levels[-1][1], structure),
        )
