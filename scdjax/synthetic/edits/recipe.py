"""The mixes of regimes. Every part of a recipe is drawn on its own, so that none gives away the label."""

from collections.abc import Mapping
from typing import NamedTuple

from scdjax.synthetic.edits.fields import Rng, log_uniform, pick

Shares = Mapping[tuple[float, float], float]
"""The chance of each range."""


class Mix(NamedTuple):
    """The chances from which recipes are drawn."""

    scenes: Mapping[str, float]
    motions: Mapping[str, float]
    change_counts: Mapping[tuple[int, int], float]
    change_sizes: Shares
    """The side of the largest change, as a share of the frame's side."""
    lights: Shares
    noises: Shares
    likeness: tuple[float, float] = (0.0, 0.0)


BROAD = Mix(
    {"photo": 0.23, "collage": 0.17, "street": 0.2, "table": 0.16, "drawing": 0.08, "land": 0.08, "mural": 0.08},
    motions={"still": 0.4, "jitter": 0.16, "elastic": 0.14, "homography": 0.08, "parallax": 0.22},
    change_counts={(0, 0): 0.2, (1, 2): 0.28, (3, 6): 0.34, (7, 14): 0.18},
    change_sizes={(0.015, 0.06): 0.18, (0.06, 0.2): 0.3, (0.2, 0.5): 0.34, (0.5, 0.85): 0.18},
    lights={(0.0, 0.0): 0.17, (0.03, 0.25): 0.23, (0.25, 0.65): 0.27, (0.65, 1.0): 0.33},
    noises={(0.02, 0.25): 0.45, (0.25, 0.6): 0.37, (0.6, 1.0): 0.18},
)
ALIKE = BROAD._replace(
    scenes={"street": 0.25, "rebuilt": 0.25, "avenue": 0.45, "collage": 0.05},
    motions={"still": 0.05, "jitter": 0.1, "elastic": 0.3, "parallax": 0.55},
    change_counts={(0, 0): 0.08, (2, 5): 0.42, (6, 14): 0.5},
    change_sizes={(0.1, 0.25): 0.25, (0.25, 0.6): 0.75},
    lights={(0.1, 0.35): 0.2, (0.35, 0.8): 0.8},
    likeness=(0.1, 1.0),
)
"""Much has changed, and looks like what it replaced."""
FINE = BROAD._replace(
    scenes={"mural": 0.5, "drawing": 0.5},
    motions={"still": 0.5, "jitter": 0.5},
    change_counts={(0, 0): 0.1, (1, 4): 0.4, (5, 14): 0.5},
    lights={(0.03, 0.3): 0.6, (0.3, 0.7): 0.4},
    noises={(0.02, 0.25): 1.0},
)
"""Changes of a few pixels."""
ORBITAL = FINE._replace(scenes={"town": 1.0}, motions={"still": 0.4, "tremor": 0.6}, noises={(0.02, 0.12): 1.0})
"""Towns in satellite images."""
MOVING = BROAD._replace(
    scenes={"collage": 0.4, "photo": 0.6},
    motions={"step": 0.6, "stride": 0.4},
    change_counts={(0, 0): 0.3, (1, 2): 0.5, (3, 6): 0.2},
    change_sizes={(0.04, 0.15): 0.4, (0.15, 0.45): 0.6},
    lights={(0.0, 0.0): 0.35, (0.03, 0.2): 0.5, (0.2, 0.5): 0.15},
    noises={(0.02, 0.25): 0.8, (0.25, 0.5): 0.2},
)
"""A camera that moved past near things."""
HANDHELD = MOVING._replace(
    scenes={"table": 0.65, "avenue": 0.35},
    motions={"step": 0.42, "stride": 0.52, "leap": 0.06},
    change_counts={(0, 0): 0.2, (1, 2): 0.55, (3, 6): 0.25},
    change_sizes={(0.08, 0.18): 0.4, (0.18, 0.4): 0.6},
    lights={(0.0, 0.0): 0.3, (0.03, 0.2): 0.4, (0.2, 0.8): 0.3},
)
"""The same in three dimensions, where things turn as the camera goes around them."""
INSPECTED = BROAD._replace(
    scenes={"worn": 1.0},
    motions={"jitter": 0.4, "homography": 0.6},
    change_counts={(0, 0): 0.1, (1, 4): 0.45, (5, 12): 0.45},
    change_sizes={(0.015, 0.2): 0.7, (0.2, 0.85): 0.3},
    lights={(0.0, 0.0): 0.3, (0.03, 0.2): 0.7},
    noises={(0.02, 0.2): 1.0},
)
"""Faint wear, photographed twice with care."""
HARSH = BROAD._replace(
    scenes={"photo": 0.45, "street": 0.15, "avenue": 0.4},
    motions={"still": 0.5, "jitter": 0.5},
    change_counts={(0, 0): 0.35, (1, 4): 0.65},
    change_sizes={(0.05, 0.2): 0.5, (0.2, 0.5): 0.5},
    lights={(0.6, 1.0): 1.0},
)
"""A fixed camera through all hours and weathers."""
REARRANGED = BROAD._replace(
    scenes={"rearranged": 1.0},
    motions={"still": 0.8, "jitter": 0.2},
    change_counts={(1, 1): 0.6, (2, 4): 0.4},
    change_sizes={(0.06, 0.2): 0.4, (0.2, 0.5): 0.6},
    lights={(0.0, 0.0): 0.5, (0.03, 0.4): 0.5},
    noises={(0.0, 0.0): 0.15, (0.02, 0.3): 0.85},
)
"""A fixed camera, and things that moved."""
RESAMPLED = BROAD._replace(
    scenes={"resampled": 1.0},
    motions={"still": 1.0},
    change_counts={(0, 0): 0.6, (1, 6): 0.4},
    lights={(0.0, 0.0): 0.8, (0.03, 0.2): 0.2},
    noises={(0.0, 0.0): 0.8, (0.02, 0.1): 0.2},
)
"""A raster against its own reprojection."""
SHADOW_CHANCE = 0.5


class Recipe(NamedTuple):
    """What a pair shows. The defaults mean no nuisance; `light` and `noise` are strengths from 0 to 1."""

    scene: str
    changes: int
    change_size: float
    light: float = 0.0
    noise: float = 0.0
    motion: str = "still"
    shadows: bool = False
    likeness: float = 0.0
    """How much a change looks like what it replaces, from 0 to 1."""

    def describe(self) -> str:
        return (
            f"{self.scene} {self.motion} changes={self.changes} size={self.change_size:.2f}"
            f" light={self.light:.2f} noise={self.noise:.2f}"
        )


def draw_recipe(rng: Rng, mix: Mix = BROAD) -> Recipe:
    fewest, most = pick(rng, mix.change_counts)
    return Recipe(
        scene=pick(rng, mix.scenes),
        changes=int(rng.integers(fewest, most + 1)),
        change_size=log_uniform(rng, *pick(rng, mix.change_sizes)),
        light=rng.uniform(*pick(rng, mix.lights)),
        noise=rng.uniform(*pick(rng, mix.noises)),
        motion=pick(rng, mix.motions),
        shadows=rng.random() < SHADOW_CHANCE,
        likeness=rng.uniform(*mix.likeness),
    )
