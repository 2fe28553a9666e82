"""The mix of regimes. Every part of a recipe is drawn on its own, so that none gives away the label."""

from typing import NamedTuple

from scdjax.synthetic.edits.fields import Rng, log_uniform, pick

SCENES = {"photo": 0.23, "collage": 0.17, "street": 0.27, "traced": 0.09, "drawing": 0.08, "land": 0.08, "mural": 0.08}
MOTIONS = {"still": 0.4, "jitter": 0.16, "elastic": 0.14, "homography": 0.08, "parallax": 0.22}
CHANGE_COUNTS = {(0, 0): 0.2, (1, 2): 0.28, (3, 6): 0.34, (7, 14): 0.18}
# The side of the largest change, as a share of the frame's side.
CHANGE_SIZES = {(0.015, 0.06): 0.18, (0.06, 0.2): 0.3, (0.2, 0.5): 0.34, (0.5, 0.85): 0.18}
LIGHT_STRENGTHS = {(0.0, 0.0): 0.17, (0.03, 0.25): 0.23, (0.25, 0.65): 0.27, (0.65, 1.0): 0.33}
NOISE_STRENGTHS = {(0.02, 0.25): 0.45, (0.25, 0.6): 0.37, (0.6, 1.0): 0.18}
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

    def describe(self) -> str:
        return (
            f"{self.scene} {self.motion} changes={self.changes} size={self.change_size:.2f}"
            f" light={self.light:.2f} noise={self.noise:.2f}"
        )


def draw_recipe(rng: Rng) -> Recipe:
    """A recipe from the mix above."""
    fewest, most = pick(rng, CHANGE_COUNTS)
    return Recipe(
        scene=pick(rng, SCENES),
        changes=int(rng.integers(fewest, most + 1)),
        change_size=log_uniform(rng, *pick(rng, CHANGE_SIZES)),
        light=rng.uniform(*pick(rng, LIGHT_STRENGTHS)),
        noise=rng.uniform(*pick(rng, NOISE_STRENGTHS)),
        motion=pick(rng, MOTIONS),
        shadows=rng.random() < SHADOW_CHANCE,
    )
