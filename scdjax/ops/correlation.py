"""Similarity of the cells of two feature maps."""

import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scdjax.ops.norm import unit_length
from scdjax.ops.resize import blur
from scdjax.ops.tiles import tiles


def global_correlation(source: Float[Array, "n h w c"], target: Float[Array, "n y x c"]) -> Float[Array, "n y x h w"]:
    """The cosine of every target cell with every source cell."""
    a, b = (unit_length(x).reshape(len(x), -1, x.shape[-1]) for x in (source, target))
    return (b @ a.transpose(0, 2, 1)).reshape(*target.shape[:3], *source.shape[1:3])


def _shifted(x: Array, dy: int, dx: int, fill: float) -> Array:
    """At each cell, the value at that offset from it."""
    padding = [(0, 0), (max(-dy, 0), max(dy, 0)), (max(-dx, 0), max(dx, 0))] + [(0, 0)] * (x.ndim - 3)
    top, left = max(dy, 0), max(dx, 0)
    return jnp.pad(x, padding, constant_values=fill)[:, top : top + x.shape[1], left : left + x.shape[2]]


def _offsets(radius: int) -> list[tuple[int, int]]:
    return list(itertools.product(steps := range(-radius, radius + 1), steps))


def _local_products(a: Float[Array, "n h w c"], b: Float[Array, "n h w c"], radius: int) -> Float[Array, "n h w k"]:
    """Of each cell of `a` with the cell of `b` at each of the `_offsets`, or 0 beyond the map.

    A product for each offset would need fewer operations, but runs ten times slower on a CPU and is slow to compile.
    """
    (n, h, w, c), side = a.shape, 4 * min(radius, 2) or 1
    tile, span, window = (side, side), (side + 2 * radius,) * 2, (2 * radius + 1,) * 2
    cells, around = tiles(a, 1, tile, (0, 0)), tiles(b, 1, tile, (radius, radius))
    products = cells.reshape(-1, side**2, c) @ around.reshape(-1, span[0] * span[1], c).mT
    y, x, dy, dx = np.indices((*tile, *window))
    wanted = np.ravel_multi_index((y, x, y + dy, x + dx), (*tile, *span)).ravel()
    found = jnp.take(products.reshape(len(products), -1), wanted, 1, mode="clip").reshape(*cells.shape[:3], *tile, -1)
    return found.swapaxes(2, 3).reshape(n, cells.shape[1] * side, cells.shape[2] * side, -1)[:, :h, :w]


class LocalDistances(NamedTuple):
    same_cell: Float[Array, "n h w"]
    best_match: Float[Array, "n h w 2"]
    """To the best match nearby, in the better and the worse direction."""


def local_distances(a: Float[Array, "n h w c"], b: Float[Array, "n h w c"], radius: int = 1) -> LocalDistances:
    """Cosine distances within `radius` cells. Swapping `a` and `b` changes nothing; two zero vectors are 0 apart."""
    a, b = (unit_length(x.astype(jnp.float32) + 1e-4) for x in (a, b))
    cosines = _local_products(a, b, radius)
    forward = cosines.max(-1)
    backward = functools.reduce(
        jnp.maximum, (_shifted(cosines[..., k], -dy, -dx, 0.0) for k, (dy, dx) in enumerate(_offsets(radius)))
    )
    best = jnp.stack([jnp.maximum(forward, backward), jnp.minimum(forward, backward)], -1)
    return LocalDistances(same_cell=1 - cosines[..., cosines.shape[-1] // 2], best_match=1 - best)


def wide_distances(a: Float[Array, "n h w c"], b: Float[Array, "n h w c"], radius: int) -> Float[Array, "n h w 2"]:
    """`LocalDistances.best_match` from one matrix product: quicker for a large radius on a small map."""
    n, h, w, _ = a.shape
    rows, columns = (np.abs(np.arange(size) - np.arange(size)[:, None]) > radius for size in (h, w))
    cosines = global_correlation(a.astype(jnp.float32) + 1e-4, b.astype(jnp.float32) + 1e-4)
    cosines = (cosines - np.float32(2) * rows[:, None, :, None] - np.float32(2) * columns[:, None]).reshape(
        n, h * w, -1
    )
    forward, backward = cosines.max(1), cosines.max(2)
    return 1 - jnp.stack([jnp.maximum(forward, backward), jnp.minimum(forward, backward)], -1).reshape(n, h, w, 2)


def expected_offset(
    source: Float[Array, "n h w c"], target: Float[Array, "n h w c"], radius: int, sharpness: float, smoothing: float
) -> Float[Array, "n h w k"]:
    """Where nearby in `source` each cell of `target` lies: a soft arg-max (dx, dy), its certainty, and the cosines."""
    n, h, w, _ = source.shape
    source, target = source.astype(jnp.float32), target.astype(jnp.float32)
    a, b = (unit_length(x - target.mean((1, 2), keepdims=True)) for x in (source, target))
    offsets, cosines = np.array(_offsets(radius), np.float32), _local_products(b, a, radius)
    weights = jax.nn.softmax(sharpness * blur(cosines, smoothing))
    mean = (weights.reshape(-1, len(offsets)) @ offsets[:, ::-1]).reshape(n, h, w, 2)
    return jnp.concatenate([mean, weights.max(-1, keepdims=True), cosines], -1)
