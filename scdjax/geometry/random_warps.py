"""Random affine, thin-plate-spline and homography warps, drawn on the device as absolute grids."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scdjax.ops.warp import identity_grid

Grid = Float[Array, "h w 2"]


def _product(a: np.ndarray, b: Array) -> Array:
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)  # bfloat16 would cost whole pixels


def _homogeneous(points: np.ndarray) -> np.ndarray:
    return np.concatenate([points, np.ones_like(points[..., :1])], -1)


def projective(key: Array, shape: tuple[int, int], strength: float, *, affine: bool) -> Grid:
    change = strength * jax.random.uniform(key, (3, 3), minval=-1, maxval=1)
    matrix = jnp.eye(3) + change * np.array([1, 1, 0 if affine else 0.7]) * (np.arange(9).reshape(3, 3) < 8)
    mapped = _product(_homogeneous(identity_grid(shape)), matrix)
    return mapped[..., :2] / jnp.maximum(mapped[..., 2:], 0.1)


def spline_basis(shape: tuple[int, int], side: int) -> Float[np.ndarray, "h w controls"]:
    """The thin-plate spline through side x side control points is linear in their targets, with these weights."""
    controls = identity_grid((side, side)).reshape(-1, 2).astype(np.float64)

    def terms(points: np.ndarray) -> np.ndarray:
        squared = np.square(points[..., None, :] - controls).sum(-1)
        return np.concatenate([squared * np.log(squared + 1e-20), _homogeneous(points)], -1)

    system = np.vstack([terms(controls), np.pad(_homogeneous(controls).T, ((0, 0), (0, 3)))])
    return (terms(identity_grid(shape)) @ np.linalg.inv(system)[:, : len(controls)]).astype(np.float32)


def spline(key: Array, shape: tuple[int, int], strength: float, side: int = 4) -> Grid:
    moves = strength * jax.random.uniform(key, (side * side, 2), minval=-1, maxval=1)
    return identity_grid(shape) + _product(spline_basis(shape, side), moves)


def random_warp(key: Array, shape: tuple[int, int], strength: float) -> Grid:
    """One of the three kinds, evenly. `strength` is about the largest shift, in half-widths of the image."""
    choice, key = jax.random.split(key)
    kinds = [
        projective(key, shape, strength, affine=True),
        spline(key, shape, 0.7 * strength),
        projective(key, shape, strength, affine=False),
    ]
    return jnp.stack(kinds)[jax.random.randint(choice, (), 0, 3)]
