"""Maps cut into tiles, so that all of a tile's cells meet their neighbours in one matrix product."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array


def _with_halo(x: Array, axis: int, tile: int, radius: int) -> Array:
    """Splits an axis into (tiles, tile + 2 * radius), with zeros beyond the map."""
    count, span = -(-x.shape[axis] // tile), tile + 2 * radius
    blocks = -(-span // tile)
    padding = [(0, 0)] * x.ndim
    padding[axis] = (radius, (count + blocks - 1) * tile - x.shape[axis] - radius)
    x = jnp.pad(x, padding).reshape(*x.shape[:axis], -1, tile, *x.shape[axis + 1 :])
    shifted = [lax.slice_in_dim(x, i, i + count, axis=axis) for i in range(blocks)]
    return jnp.concatenate(
        [lax.slice_in_dim(block, 0, min(tile, span - i * tile), axis=axis + 1) for i, block in enumerate(shifted)],
        axis + 1,
    )


def tiles(x: Array, groups: int, tile: tuple[int, int], radius: tuple[int, int]) -> Array:
    """(n, h, w, c) as (n, tile rows, tile columns, groups, rows, columns, c / groups)."""
    x = _with_halo(_with_halo(x, 2, tile[1], radius[1]), 1, tile[0], radius[0])
    return x.reshape(*x.shape[:5], groups, -1).transpose(0, 1, 3, 5, 2, 4, 6)
