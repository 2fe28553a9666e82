"""Sampling at absolute grids: (x, y) from -1 at the centre of the first pixel to 1 at that of the last."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Grid = Float[Array, "n h w 2"]


def identity_grid(shape: tuple[int, ...]) -> Float[np.ndarray, "h w 2"]:
    return np.stack(np.meshgrid(np.linspace(-1, 1, shape[1]), np.linspace(-1, 1, shape[0])), -1).astype(np.float32)


def _half_size(shape: tuple[int, ...]) -> np.ndarray:
    return np.array([shape[1] - 1, shape[0] - 1], np.float32) / 2


def grid_to_flow(grid: Grid) -> Grid:
    """Offsets in the grid's own cells."""
    return (grid - identity_grid(grid.shape[1:3])) * _half_size(grid.shape[1:3])


def flow_to_grid(flow: Grid) -> Grid:
    return flow / _half_size(flow.shape[1:3]) + identity_grid(flow.shape[1:3])


def in_view(grid: Grid) -> Array:
    """Within half a cell of the outermost centres."""
    return (jnp.abs(grid) <= 1 + 0.5 / _half_size(grid.shape[1:3])).all(-1)


def sample(x: Float[Array, "n y x c"], grid: Grid, *, clamp: bool = False) -> Float[Array, "n h w c"]:
    """Bilinear. Beyond `x` lie zeros, as in PyTorch's `grid_sample`, or with `clamp` its own edge."""
    n, height, width, channels = x.shape
    places = ((grid.astype(jnp.float32) + 1) * _half_size((height, width))).reshape(n, -1, 2)
    corner = jnp.floor(places)
    weights = 1 - (places - corner), places - corner
    flat, total = x.reshape(n, -1, channels), jnp.zeros((), jnp.float32)
    for dy in (0, 1):
        for dx in (0, 1):
            column, row = corner[..., 0] + dx, corner[..., 1] + dy
            near_column, near_row = jnp.clip(column, 0, width - 1), jnp.clip(row, 0, height - 1)
            weight = weights[dx][..., 0] * weights[dy][..., 1]
            if not clamp:
                weight = jnp.where((column == near_column) & (row == near_row), weight, 0.0)
            index = (near_row * width + near_column).astype(jnp.int32)
            values = jnp.take_along_axis(flat, index[..., None], 1, mode="promise_in_bounds")
            total = total + values * weight[..., None]
    return total.reshape(*grid.shape[:3], channels).astype(x.dtype)
