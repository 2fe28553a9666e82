"""Running a network's methods on NumPy arrays, compiled once a shape."""

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from scdjax.config import PRECISIONS
from scdjax.errors import UserError
from scdjax.features import traces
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
        self.structure = traces.structure_of(network)
        self._graph, state = nnx.split(network)
        self._state_tree = jax.tree.structure(state)
        self.update(network)

    def update(self, network: nnx.Module) -> None:
        """Takes the network's present weights. Nothing is compiled again."""
        self._weights = jax.device_put(jax.tree.leaves(nnx.state(network)), self._whole)

    def function(self, method: Callable[..., Any], kept_as: str | None = None) -> "Function":
        """`method(network, *batches)` as a function of the batches, which are split over the devices if they can be.

        With `kept_as`, a name for a method that depends on nothing else but the precision, its trace is kept on disk.
        """

        @jax.jit
        def jitted(weights: list[jax.Array], *batches: Any) -> Any:
            with matmul_precision(self._precision):
                state = jax.tree.unflatten(self._state_tree, weights)
                return method(nnx.merge(self._graph, state, copy=True), *batches)

        @functools.cache
        def program(tree: Any, shapes: tuple[jax.ShapeDtypeStruct, ...]) -> Callable[..., Any]:
            sharding = self._whole if shapes[0].shape[0] % jax.local_device_count() else self._split
            batches, traced = tree.unflatten(shape.update(sharding=sharding) for shape in shapes), jitted
            if kept_as and self.structure:
                traced = traces.kept(jitted, f"{kept_as} {self._precision} {self.structure}", self._weights, *batches)
            run = traced.lower(self._weights, *batches).compile(backend.compiler_options())
            return lambda *batches: jax.device_get(run(self._weights, *jax.device_put(batches, sharding)))

        return Function(program)


class Function:
    """Called with batches of arrays, it gives NumPy arrays."""

    def __init__(self, program: Callable[..., Callable[..., Any]]) -> None:
        self._program, self._lock = program, threading.Lock()

    def compiled_for(self, *batches: Any) -> Callable[..., Any]:
        """Only the batches' shapes and types are read."""
        leaves, tree = jax.tree.flatten(batches)
        types = (jax.ShapeDtypeStruct(x.shape, jax.dtypes.canonicalize_dtype(x.dtype)) for x in leaves)
        with self._lock:  # threads that need one program wait for it, and do not each compile it
            return self._program(tree, tuple(types))

    def __call__(self, *batches: Any) -> Any:
        return self.compiled_for(*batches)(*batches)
