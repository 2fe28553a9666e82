"""A batched matrix product whose gradient stays on the CPU's fast kernel."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.ops import backend


def _backward(saved: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    # With a transposed left operand XLA falls back to one threaded call per matrix, several times slower for small
    # ones. So the smaller operand is transposed in memory, and the barrier keeps XLA from undoing that.
    a, b = saved
    if a.size <= grad.size:
        return grad @ b.mT, lax.optimization_barrier(a.mT) @ grad
    return grad @ b.mT, lax.optimization_barrier(lax.optimization_barrier(grad.mT) @ a).mT


_product = jax.custom_vjp(lambda a, b: a @ b)
_product.defvjp(lambda a, b: (a @ b, (a, b)), _backward)


def matmul(a: Float[Array, "n i k"], b: Float[Array, "n k j"], dtype: DTypeLike | None = None) -> Float[Array, "n i j"]:
    if backend.target() == "cpu" and a.dtype == jnp.float32:
        return _product(a, b)
    return jnp.matmul(a, b, preferred_element_type=dtype)
