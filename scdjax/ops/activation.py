"""Activation functions."""

import jax
from jax import Array

from scdjax.ops import backend


def gelu(x: Array) -> Array:
    """The exact form. Off accelerators it goes through `erf`, which ONNX has; JAX's goes through `erfc`."""
    if backend.for_accelerator():
        return jax.nn.gelu(x, approximate=False)
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))
