"""Reductions over the global batch, written once for `jit` and `pmap`.

Under `jit` an array already is the global batch, and these functions do nothing.
"""

import contextlib
import contextvars
from collections.abc import Iterator

from jax import Array, lax

_axis: contextvars.ContextVar[str | None] = contextvars.ContextVar("axis", default=None)


@contextlib.contextmanager
def batch_axis(name: str | None) -> Iterator[None]:
    """Declares that the code traced inside sees one shard of a batch mapped over the axis `name`."""
    token = _axis.set(name)
    try:
        yield
    finally:
        _axis.reset(token)


def shard_count() -> int:
    return lax.axis_size(axis) if (axis := _axis.get()) else 1


def shard_index() -> Array | int:
    return lax.axis_index(axis) if (axis := _axis.get()) else 0


def sum_shards[T](x: T) -> T:
    return lax.psum(x, axis) if (axis := _axis.get()) else x


def mean_shards[T](x: T) -> T:
    return lax.pmean(x, axis) if (axis := _axis.get()) else x


def gather_batch(x: Array) -> Array:
    return lax.all_gather(x, axis, tiled=True) if (axis := _axis.get()) else x
