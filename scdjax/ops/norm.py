"""Normalisation. Statistics are float32 whatever the activations are."""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from scdjax.ops import backend
from scdjax.ops.collectives import mean_shards, shard_count, sum_shards

EPSILON = 1e-5


def widened(x: Array) -> Array:
    """In float32 at least."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def _total(x: Float[Array, "n batches cells c"]) -> Float[Array, "batches 1 c"]:
    return x.sum(2).sum(0)[:, None]


def _moments(wide: Array) -> tuple[Array, Array]:
    count = wide.shape[0] * wide.shape[2]
    mean = mean_shards(_total(wide) / count)
    return mean, mean_shards(_total(jnp.square(wide - mean)) / count)


def _standard(x: Array, scale: Array, bias: Array) -> tuple[Array, Array, Array]:
    mean, variance = _moments(wide := widened(x))
    unit = jax.nn.standardize(wide, mean=mean, variance=variance, epsilon=EPSILON)
    return (unit * scale + bias).astype(x.dtype), mean, variance


def _forward(x: Array, scale: Array, bias: Array) -> tuple[tuple[Array, Array, Array], tuple[Array, ...]]:
    mean, variance = _moments(wide := widened(x))
    inverse = lax.rsqrt(variance + EPSILON)
    y = ((wide - mean) * (inverse * scale) + bias).astype(x.dtype)
    return (y, mean, variance), (x, scale, mean, inverse)


def _backward(saved: tuple[Array, ...], grads: tuple[Array, Array, Array]) -> tuple[Array, ...]:
    # Two sums and one pass, where autodiff takes four and keeps float32 copies of the activations.
    x, scale, mean, inverse = saved
    grad = widened(grads[0])
    count = x.shape[0] * x.shape[2] * shard_count()
    unit = (widened(x) - mean) * inverse
    bias_grad, scale_grad = _total(grad), _total(grad * unit)
    x_grad = (grad - sum_shards(bias_grad) / count - unit * (sum_shards(scale_grad) / count)) * (scale * inverse)
    return x_grad.astype(x.dtype), *(each.sum((0, 1)).astype(scale.dtype) for each in (scale_grad, bias_grad))


_normalize = jax.custom_vjp(lambda x, scale, bias: _forward(x, scale, bias)[0])
_normalize.defvjp(_forward, _backward)


def batch_norm(x: Array, scale: Array, bias: Array, *, batches: int = 1) -> tuple[Array, Array, Array]:
    """Normalises channels over the global batch; returns that, with the mean and the unbiased variance.

    Row i of `x` belongs to batch i % batches. Each batch has its own statistics, as if it had its own call.
    """
    grouped = x.reshape(x.shape[0] // batches, batches, -1, x.shape[-1])
    y, mean, variance = (_standard if backend.for_accelerator() else _normalize)(grouped, scale, bias)
    count = grouped.shape[0] * grouped.shape[2] * shard_count()
    mean, variance = map(functools.partial(jnp.mean, axis=(0, 1)), lax.stop_gradient((mean, variance)))
    return y.reshape(x.shape), mean, variance * (count / max(count - 1, 1))


def standardize(x: Array, epsilon: float = 1e-6) -> Array:
    """Zero mean and unit variance along the last axis."""
    wide = widened(x)
    if backend.for_accelerator():
        return jax.nn.standardize(wide, variance=wide.var(-1, keepdims=True), epsilon=epsilon).astype(x.dtype)
    centred = wide - wide.mean(-1, keepdims=True)
    return (centred / jnp.sqrt((centred * centred).mean(-1, keepdims=True) + epsilon)).astype(x.dtype)


def unit_length(x: Array, epsilon: float = 1e-12) -> Array:
    """L2 normalisation along the last axis, with a finite gradient at zero."""
    wide = widened(x)
    return (wide / jnp.sqrt((wide * wide).sum(-1, keepdims=True) + epsilon)).astype(x.dtype)
