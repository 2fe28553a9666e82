"""A pair with a known flow from single photos, drawn on the device: a warped background behind moving cut-outs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from scdjax.geometry.random_warps import Grid, random_warp
from scdjax.ops.resize import resize
from scdjax.ops.warp import identity_grid, sample

Image = Float[Array, "h w 3"]
_BLOBS = ((4, 1.0), (12, 0.35))  # cells a side, and the weight, of each octave of the noise that outlines a cut-out
_OUTLINE_LEVELS = (0.3, 1.3)  # of that noise: from a third of the image down to a few small things
_CHANGED = 0.3  # the share of cut-outs that only one image shows


class WarpedPair(NamedTuple):
    source: Image
    target: Image
    grid: Grid
    """Where the source shows each pixel of the target; behind a thing that it lacks, where it shows the background."""


def _warped(image: Array, grid: Grid) -> Array:
    return sample(image[None], grid[None], clamp=True)[0]


def _cut_out(key: Array, shape: tuple[int, ...]) -> Float[Array, "h w 1"]:
    level_key, *keys = jax.random.split(key, 1 + len(_BLOBS))
    noise = sum(
        weight * resize(jax.random.normal(each, (1, side, side, 1)), shape, cubic=True)[0]
        for each, (side, weight) in zip(keys, _BLOBS, strict=True)
    )
    return (noise > jax.random.uniform(level_key, (), jnp.float32, *_OUTLINE_LEVELS)).astype(jnp.float32)


def warped_pair(key: Array, image: Image, others: list[Image], strength: float) -> WarpedPair:
    """With no `others` this is DGC-Net's pair. Each of them gives a cut-out, which moves as a nearer thing would.

    With cut-outs, each motion takes a random share of `strength`, since coarsely aligned photos mostly differ little.
    """
    shape, (key, *keys) = (image.shape[0], image.shape[1]), jax.random.split(key, 1 + len(others))

    def motion(key: Array) -> Grid:
        share, kind = jax.random.split(key)
        offsets = random_warp(kind, shape, strength) - identity_grid(shape)
        return offsets * jnp.square(jax.random.uniform(share)) if others else offsets

    background = identity_grid(shape) + motion(key)
    pair = WarpedPair(image, _warped(image, background), background)
    for layer_key, other in zip(keys, others, strict=True):
        outline, move, chance = jax.random.split(layer_key, 3)
        cover, grid, draw = _cut_out(outline, shape), background + motion(move), jax.random.uniform(chance)
        moved = _warped(jnp.concatenate([other, cover], -1), grid)
        in_source, in_target = cover * (draw > _CHANGED / 2), moved[..., 3:] * (draw < 1 - _CHANGED / 2)
        pair = WarpedPair(
            pair.source + in_source * (other - pair.source),
            pair.target + in_target * (moved[..., :3] - pair.target),
            jnp.where((in_target > 0.5) & (draw > _CHANGED / 2), grid, pair.grid),
        )
    return pair
