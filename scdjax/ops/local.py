"""Statistics of each pixel's neighbourhood."""

import functools
from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

Maps = Float[Array, "n h w c"]


def _extreme(x: Maps, radius: int, pick: Callable[[Array, Array], Array]) -> Maps:
    for axis in (1, 2):
        length = x.shape[axis]
        first, last = lax.slice_in_dim(x, 0, 1, axis=axis), lax.slice_in_dim(x, length - 1, length, axis=axis)
        padded = jnp.concatenate([*[first] * radius, x, *[last] * radius], axis)
        x = functools.reduce(pick, (lax.slice_in_dim(padded, i, i + length, axis=axis) for i in range(2 * radius + 1)))
    return x


def dilate(x: Maps, radius: int) -> Maps:
    """The highest value within `radius` cells."""
    return _extreme(x, radius, jnp.maximum)


def erode(x: Maps, radius: int) -> Maps:
    """The lowest value within `radius` cells."""
    return _extreme(x, radius, jnp.minimum)


def _blocks(x: Maps, side: int) -> Float[Array, "n y side x side c"]:
    n, h, w, c = x.shape
    return x.reshape(n, h // side, side, w // side, side, c)


def block_mean(x: Maps, side: int) -> Maps:
    return _blocks(x, side).mean((2, 4))


def block_max(x: Maps, side: int) -> Maps:
    return _blocks(x, side).max((2, 4))
