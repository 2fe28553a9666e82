"""The one training step, and its two ways of running on many devices."""

from collections.abc import Callable
from typing import Any, TypedDict

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from scdjax import config as configs
from scdjax import runtime
from scdjax.data.pipeline import Example
from scdjax.errors import UserError
from scdjax.features import traces
from scdjax.features.compiled import matmul_precision
from scdjax.ops import backend, collectives
from scdjax.tasks.base import Batch, Metrics, Task

AXIS = "batch"
_NOT_TRACED = (
    *("seed", "init", "epochs", "steps", "log_every", "checkpoint_every", "eval_every", "patience"),
    *("data.path", "data.fold", "data.val_fold", "data.label_fraction"),
)
"""Keys that reach a step only through its arguments, the task's attributes or the run's length, if at all."""


class State(TypedDict):
    """All that a step changes. `step` is also the position in the data: see `data.pipeline`."""

    step: Any
    key: Any
    params: dict[str, Any]
    """The learner's trainable weights, as nested dictionaries of arrays."""
    buffers: dict[str, Any]
    """Its BatchNorm statistics and frozen weights."""
    optimizer: Any
    first_bad_step: Any
    """The first step whose loss or gradient was not finite, or 0. It lets the host look only now and then."""


Step = Callable[[State, Batch], tuple[State, Metrics]]


def _split(task: Task, learner: nnx.Module) -> tuple[Any, ...]:
    """The graph; then the random streams of layers such as `nnx.Dropout`, the params and the buffers."""
    graph, *parts = nnx.split(learner, nnx.RngState, task.trainable, ...)
    return graph, *map(nnx.to_pure_dict, parts)


def initial_state(task: Task, optimizer: optax.GradientTransformation) -> State:
    """On the host."""
    _, _, params, buffers = _split(task, task.learner)
    key, zero = np.array([0, task.config.seed], np.uint32), np.zeros((), np.int32)
    moments = jax.jit(optimizer.init, compiler_options=backend.compiler_options())(params)
    state = State(step=zero, key=key, params=params, buffers=buffers, optimizer=moments, first_bad_step=zero)
    return jax.device_get(state)


def adopt(task: Task, state: State) -> None:
    """Gives the task's network a copy of a state's weights."""
    params, buffers = to_host((state["params"], state["buffers"]))
    nnx.update(task.learner, task.weights_to_keep(params), buffers)


def _reseeded(streams: Any, key: Array) -> Any:
    """Streams that follow from the step's key alone, so that a checkpoint need not hold them."""
    leaves, tree = jax.tree.flatten(streams)
    return jax.tree.unflatten(
        tree,
        (
            jax.random.fold_in(key, place) if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key) else leaf
            for place, leaf in enumerate(leaves)
        ),
    )


def _norm(tree: Any) -> Array:
    """With the many small vectors joined first, each of which would be several kernels to compile and to launch."""
    leaves = jax.tree.leaves(tree)
    vectors = [x.ravel() for x in leaves if x.ndim < 2]
    return optax.tree.norm([x for x in leaves if x.ndim >= 2] + [jnp.concatenate(vectors) if vectors else 0.0])


def make_step(task: Task, optimizer: optax.GradientTransformation, axis: str | None = None) -> Step:
    """`axis` names the mapped axis under `pmap`."""
    graph, streams, _, _ = _split(task, task.learner)

    def objective(params: Any, buffers: Any, batch: Batch, keys: Array) -> tuple[Array, Any]:
        learner = nnx.merge(graph, _reseeded(streams, jax.random.split(keys[0])[1]), params, buffers)
        found = task.loss(learner, batch, keys)
        if not (isinstance(found, tuple) and len(found) == 2 and jnp.ndim(found[0]) == 0):
            raise UserError(f"{type(task).__name__}.loss must return a scalar and a dictionary of scalars to log.")
        return found[0], (found[1], _split(task, learner)[-1])

    def step(state: State, batch: Batch) -> tuple[State, Metrics]:
        with collectives.batch_axis(axis), matmul_precision(task.config.precision):
            # An example's key depends on its place in the global batch, so not on how that is sharded.
            count = len(jax.tree.leaves(batch)[0])
            key = jax.random.fold_in(jax.random.wrap_key_data(state["key"]), state["step"])
            keys = jax.vmap(jax.random.fold_in, (None, 0))(key, collectives.shard_index() * count + jnp.arange(count))
            (loss, (metrics, buffers)), grads = jax.value_and_grad(objective, has_aux=True)(
                state["params"], state["buffers"], batch, keys
            )
            loss, metrics, grads = collectives.mean_shards((loss, metrics, grads))
        updates, moments = optimizer.update(grads, state["optimizer"], state["params"])
        params = optax.apply_updates(state["params"], updates)
        grad_norm, update_norm = _norm(grads), _norm(updates)
        number, bad = state["step"] + 1, state["first_bad_step"]
        bad = lax.select((bad == 0) & ~jnp.isfinite(loss + grad_norm + update_norm), number, bad)
        ratio = update_norm / jnp.maximum(_norm(state["params"]), 1e-12)
        state = State(
            step=number, key=state["key"], params=params, buffers=buffers, optimizer=moments, first_bad_step=bad
        )
        return state, {"loss": loss, "grad_norm": grad_norm, "update_ratio": ratio, **metrics}

    return step


def compiler_options(task: Task) -> dict[str, int | str]:
    """XLA's CPU compiler drops the barriers of `remat` early, and then merges the recomputation away."""
    keeps_barriers = task.config.remat and jax.default_backend() == "cpu"
    return backend.compiler_options() | ({"xla_disable_hlo_passes": "cse_barrier_expander"} if keeps_barriers else {})


def check_batch_size(batch_size: int) -> None:
    if batch_size % (devices := jax.device_count()):
        raise UserError(
            f"batch_size {batch_size} cannot be split evenly over {devices} devices. It is the global batch: choose a "
            f"multiple of {devices}, such as {-(-batch_size // devices) * devices}."
        )


def identity_of(task: Task, steps: int) -> str | None:
    """All that the step of a run is traced from, as text. None if it runs code from elsewhere, which may be edited."""
    structure = traces.structure_of(task.network)
    if structure is None or not all(x.__module__.startswith("scdjax.") for x in (type(task), task.loss)):
        return None
    settings = {key: value for key, value in configs.flatten(task.config).items() if key not in _NOT_TRACED}
    attributes = {key: value for key, value in vars(task).items() if isinstance(value, int | float | str)}
    return f"{type(task)} {steps} {settings} {attributes} {task.model.sizing} {structure}"


class ShardedStep:
    """The compiled step, with the state replicated and donated, and the batch split over all devices.

    With `kept_as`, which must stand for the optimizer too, its trace is kept on disk.
    """

    def __init__(self, task: Task, optimizer: optax.GradientTransformation, kept_as: str | None = None) -> None:
        self._task, self._kept_as, self._cpu, self._place = task, kept_as, jax.default_backend() == "cpu", 0
        self.scratch_bytes = 0
        self._pmap = task.config.parallel == "pmap"
        mesh = Mesh(jax.local_devices() if self._pmap else jax.devices(), (AXIS,))
        self._replicated, self._split = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec(AXIS))
        self._step = make_step(task, optimizer, AXIS if self._pmap else None)
        self._compiled: Step | None = None

    def place(self, state: State) -> State:
        """The state on the devices."""
        # A copy: on CPU a device array may share NumPy's memory, which donation would then overwrite.
        return jax.tree.map(
            lambda x: jax.make_array_from_callback(x.shape, self._replicated, lambda _: np.array(x)), state
        )

    def shard(self, batch: Example) -> Batch:
        """This host's rows, on its devices."""
        if self._pmap:
            return jax.tree.map(lambda x: x.reshape(jax.local_device_count(), -1, *x.shape[1:]), batch)
        return jax.make_array_from_process_local_data(self._split, batch)

    def _compile(self, state: State, batch: Batch) -> Step:
        """The program takes and gives lists of arrays, since a kept trace cannot hold an optimizer's own types."""
        if self._pmap:
            mapped = jax.pmap(self._step, AXIS, in_axes=(None, 0), out_axes=None, donate_argnums=0)
            if jax.process_count() > 1:  # compiled ahead, which the options need, it would take every host's rows
                return mapped
            return mapped.lower(state, batch).compile(compiler_options(self._task))
        (state_leaves, state_tree), (batch_leaves, batch_tree) = jax.tree.flatten(state), jax.tree.flatten(batch)

        def step(state: list[Array], batch: list[Array]) -> tuple[list[Array], Metrics]:
            new, metrics = self._step(jax.tree.unflatten(state_tree, state), jax.tree.unflatten(batch_tree, batch))
            return jax.tree.leaves(new), metrics

        options: dict[str, Any] = {"out_shardings": self._replicated, "donate_argnums": 0}
        jitted: Any = jax.jit(step, **options)
        if self._kept_as:
            jitted = traces.kept(jitted, f"{self._kept_as} {batch_tree}", state_leaves, batch_leaves, **options)
        program = jitted.lower(state_leaves, batch_leaves).compile(compiler_options(self._task))
        self.scratch_bytes = program.memory_analysis().temp_size_in_bytes if self._cpu else 0

        def run(state: State, batch: Batch) -> tuple[State, Metrics]:
            new, metrics = program(jax.tree.leaves(state), jax.tree.leaves(batch))
            return jax.tree.unflatten(state_tree, new), metrics

        return run

    def __call__(self, state: State, batch: Batch) -> tuple[State, Metrics]:
        self._compiled = self._compiled or self._compile(state, batch)
        if self._cpu:
            # Slow steps would queue up by the dozen, and a signal would have to wait for them all.
            jax.block_until_ready(state)
            self._place = runtime.follow_scratch(self.scratch_bytes, self._place)
        return self._compiled(state, batch)


def to_host(tree: Any) -> Any:
    """Copies replicated arrays, so that they outlive the next step's donation."""
    return jax.tree.map(np.array, jax.device_get(tree))
