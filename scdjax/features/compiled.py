"""Running a network's methods on NumPy arrays, compiled once a shape."""

import contextlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from scdjax.config import PRECISIONS
from scdjax.errors import UserError
from scdjax.ops import backend

_FIRST_WITH_BFLOAT16 = 8  # NVIDIA's compute capability: Ampere


def _lacks_bfloat16() -> bool:
    major = getattr(jax.local_devices()[0], "compute_capability", "").partition(".")[0]
    return major.isdecimal() and int(major) < _FIRST_WITH_BFLOAT16


def compute_type(precision: str) -> jnp.dtype:
    if precision not in PRECISIONS:
        raise UserError(f"precision is {precision!r}. Choose one of: {', '.join(PRECISIONS)}.")
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" or _lacks_bfloat16() else "bfloat16"
    elif precision == "bfloat16" and _lacks_bfloat16():
        raise UserError(f"A {jax.local_devices()[0].device_kind} cannot compute in bfloat16. Choose auto or float32.")
    return jnp.dtype(precision)


def matmul_precision(precision: str = "auto") -> contextlib.AbstractContextManager[Any]:
    """Left to themselves, accelerators multiply float32 in fewer bits: a TPU in those of bfloat16.

    So this holds there under bfloat16 too, for what is kept in float32. It has no effect on products of bfloat16.
    """
    needed = precision == "float32" or backend.for_accelerator()
    return jax.default_matmul_precision("highest") if needed else contextlib.nullcontext()


class Compiled:
    """A network in inference mode, with its weights on each of this host's devices."""

    def __init__(self, network: nnx.Module, precision: str = "auto") -> None:
        self.dtype, self._precision = compute_type(precision), precision
        mesh = Mesh(jax.local_devices(), ("batch",))
        self._whole, self._split = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("batch"))
        network = nnx.clone(network)
        network.eval()
        self._graph, state = nnx.split(network)
        self._state = jax.device_put(state, self._whole)

    def update(self, network: nnx.Module) -> None:
        """Takes the network's present weights. Nothing is compiled again."""
        self._state = jax.device_put(nnx.state(network), self._whole)

    def function(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """`method(network, *batches)` as a function of the batches, which are split over the devices if they can be."""

        @jax.jit
        def jitted(state: nnx.State, *batches: Any) -> Any:
            with matmul_precision(self._precision):
                return method(nnx.merge(self._graph, state, copy=True), *batches)

        def call(*batches: Any) -> Any:
            rows = len(jax.tree.leaves(batches)[0])
            sharding = self._whole if rows % jax.local_device_count() else self._split
            return jax.device_get(jitted(self._state, *jax.device_put(batches, sharding)))

        return call
