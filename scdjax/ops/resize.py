"""Resampling on regular grids, as PyTorch does it."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from scdjax.ops import backend


def _weights(source: int, target: int, cubic: bool) -> np.ndarray:
    """The (target, source) matrix of `interpolate` with unaligned corners and no antialiasing."""
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    t = np.abs(taps - centres[:, None])
    a = -0.75  # PyTorch's and OpenCV's cubic; JAX's has -0.5
    keys = np.where(t <= 1, ((a + 2) * t - (a + 3)) * t * t + 1, a * (((t - 5) * t + 8) * t - 4))
    matrix = np.zeros((target, source), np.float32)
    columns = taps.clip(0, source - 1).astype(int)
    np.add.at(matrix, (np.arange(target)[:, None], columns), keys if cubic else np.maximum(1 - t, 0))
    return matrix


def _apply(x: Array, matrix: np.ndarray | Array, axis: int) -> Array:
    moved = jnp.moveaxis(x, axis, -1)
    product = jnp.matmul(moved, jnp.asarray(matrix.T, x.dtype), precision=lax.Precision.HIGHEST)
    return jnp.moveaxis(product, -1, axis)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _double(x: Array, axis: int) -> Array:
    size = x.shape[axis]
    before = jnp.concatenate([lax.slice_in_dim(x, 0, 1, axis=axis), lax.slice_in_dim(x, 0, size - 1, axis=axis)], axis)
    after = jnp.concatenate(
        [lax.slice_in_dim(x, 1, size, axis=axis), lax.slice_in_dim(x, size - 1, size, axis=axis)], axis
    )
    halves = jnp.stack([0.75 * x + 0.25 * before, 0.75 * x + 0.25 * after], axis + 1)
    return halves.reshape(*x.shape[:axis], 2 * size, *x.shape[axis + 1 :])


def _double_gradient(axis: int, _: None, grad: Array) -> tuple[Array]:
    """Gathers four taps for each cell. Autodiff would scatter them, through padded copies of the whole map."""
    size, taps = grad.shape[axis], functools.partial(lax.slice_in_dim, lax.optimization_barrier(grad), axis=axis)
    before = jnp.concatenate([taps(0, 1), taps(1, size - 1, 2)], axis)
    after = jnp.concatenate([taps(2, size, 2), taps(size - 1, size)], axis)
    return (lax.optimization_barrier(0.75 * (taps(0, size, 2) + taps(1, size, 2)) + 0.25 * (before + after)),)


_double.defvjp(lambda x, axis: (_double(x, axis), None), _double_gradient)


def resize(x: Float[Array, "n h w c"], size: tuple[int, ...], *, cubic: bool = False) -> Float[Array, "n y x c"]:
    """Bilinear or bicubic, with unaligned corners."""
    if backend.for_accelerator() and not cubic:  # JAX's cubic is another
        return jax.image.resize(x, (len(x), *size, x.shape[-1]), "linear", antialias=False)
    for axis, target in zip((1, 2), size, strict=True):
        if target == 2 * x.shape[axis] and not cubic and backend.target() != "export":
            x = _double(x, axis)
        elif target != x.shape[axis]:
            x = _apply(x, _weights(x.shape[axis], target, cubic), axis)
    return x


def resize_nearest(x: Any, size: tuple[int, ...]) -> Any:
    """For class numbers, (n, h, w, ...), in JAX or NumPy."""
    for axis, target in zip((1, 2), size, strict=True):
        x = x.take(((np.arange(target) + 0.5) * x.shape[axis] / target).astype(int), axis)
    return x


def average_pool(x: Float[Array, "n h w c"], size: tuple[int, ...]) -> Float[Array, "n y x c"]:
    """Adaptive average pooling: bins overlap where the sizes do not divide."""
    for axis, target in zip((1, 2), size, strict=True):
        source = x.shape[axis]
        if source != target:
            cell, bin_ = np.arange(source), np.arange(target)[:, None]
            member = (cell >= bin_ * source // target) & (cell < -(-(bin_ + 1) * source // target))
            x = _apply(x, member / member.sum(1, keepdims=True), axis)
    return x


def blur(x: Float[Array, "n h w c"], sigma: Array | float) -> Float[Array, "n h w c"]:
    """Gaussian. As two matrix products, each image under `vmap` can have its own sigma at no cost."""
    for axis in (1, 2):
        cells = np.arange(x.shape[axis], dtype=np.float32)
        weights = jnp.exp(-0.5 * np.square(cells - cells[:, None]) / (sigma * sigma))
        x = _apply(x, weights / weights.sum(1, keepdims=True), axis)
    return x


def space_to_depth(x: Float[Array, "n h w c"], block: int) -> Float[Array, "n y x d"]:
    """Each block's pixels side by side in the channels, in row, column, channel order. A ragged edge is dropped."""
    n, h, w, c = x.shape
    h, w = h // block, w // block
    blocks = x[:, : h * block, : w * block].reshape(n, h, block, w, block, c)
    return blocks.transpose(0, 1, 3, 2, 4, 5).reshape(n, h, w, -1)


def depth_to_space(x: Float[Array, "n y x d"], block: int) -> Float[Array, "n h w c"]:
    n, h, w, _ = x.shape
    return x.reshape(n, h, w, block, block, -1).transpose(0, 1, 3, 2, 4, 5).reshape(n, h * block, w * block, -1)
