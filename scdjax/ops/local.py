"""Statistics of each pixel's neighbourhood."""

import functools
import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

Maps = Float[Array, "n h w c"]
_GAUSSIAN_REACH = 5  # sigmas; what lies beyond weighs 6e-7, about the rounding of float32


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


def block_variance(x: Maps, side: int) -> Maps:
    return _blocks(x, side).var((2, 4))


def _gaussian_taps(length: int, sigma: float, side: int) -> tuple[np.ndarray, np.ndarray]:
    """For each block of `side` cells, the cells that `blur` and then `block_mean` draw on, and their weights."""
    reach, starts = math.ceil(_GAUSSIAN_REACH * sigma), np.arange(0, length, side)[:, None]
    cells = starts + np.arange(-reach, side + reach)
    offsets = cells - (starts + np.arange(side)).T[..., None]
    weights = np.exp(-0.5 * np.square(offsets / sigma)) * ((cells >= 0) & (cells < length))
    return cells.clip(0, length - 1), (weights / weights.sum(-1, keepdims=True)).mean(0).astype(np.float32)


def local_variance(x: Maps, sigma: float, side: int = 1) -> Maps:
    """Within a Gaussian window around each block of `side` cells.

    It sums squared deviations. The mean square less the squared mean is only rounding where a photo is flat and
    bright, and so differs between a CPU, an accelerator and an exported graph.
    """
    variance = None
    for _ in range(2):  # along the rows, which XLA gathers quickly, and then the same for the transposed map
        n, height, width, channels = x.shape
        cells, weights = _gaussian_taps(height, sigma, side)
        matrix = (weights[..., None] * (cells[..., None] == np.arange(height))).sum(1)
        rows = x.reshape(n, height, -1)
        mean = jnp.einsum("yh,nhd->nyd", matrix, rows)
        deviations = jnp.take(rows, cells, 1, mode="clip") - mean[:, :, None]
        spread = jnp.einsum("yt,nytd->nyd", weights, jnp.square(deviations))
        if variance is not None:
            spread += jnp.einsum("yh,nhd->nyd", matrix, variance.reshape(rows.shape))
        x, variance = (each.reshape(n, -1, width, channels).swapaxes(1, 2) for each in (mean, spread))
    return jnp.asarray(variance)
