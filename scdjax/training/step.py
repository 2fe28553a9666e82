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

from scdjax import runtime
from scdjax.data.pipeline import Example
from scdjax.errors import UserError
from scdjax.ops import collectives
from scdjax.tasks.base import Batch, Metrics, Task
from scdjax.weights.state import assign, tensors, variables

AXIS = "batch"


class State(TypedDict):
    """All that a checkpoint holds. `step` is also the position in the data: see `data.pipeline`."""

    step: Any
    key: Any
    params: dict[str, Any]
    buffers: dict[str, Any]
    """BatchNorm statistics and frozen weights."""
    optimizer: Any
    first_bad_step: Any
    """The first step whose loss or gradient was not finite, or 0. It lets the host look only now and then."""


Step = Callable[[State, Batch], tuple[State, Metrics]]


def initial_state(task: Task, optimizer: optax.GradientTransformation) -> State:
    buffers = tensors(task.learner)
    trained = [".".join(map(str, path)) for path, _ in nnx.to_flat_state(nnx.state(task.learner, task.trainable))]
    params = {name: buffers.pop(name) for name in trained}
    # Every optimizer in use starts from zeros, which NumPy makes without compiling anything.
    moments = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(optimizer.init, params))
    key, zero = np.array([0, task.config.seed], np.uint32), np.zeros((), np.int32)
    return State(step=zero, key=key, params=params, buffers=buffers, optimizer=moments, first_bad_step=zero)


def adopt(task: Task, state: State) -> None:
    """Puts a state's weights into the task's network."""
    assign(task.learner, state["params"] | state["buffers"], "the checkpoint")


def make_step(task: Task, optimizer: optax.GradientTransformation, axis: str | None = None) -> Step:
    """`axis` names the mapped axis under `pmap`."""

    def objective(params: dict[str, Array], state: State, batch: Batch, keys: Array) -> tuple[Array, Any]:
        learner = nnx.clone(task.learner)
        slots = variables(learner)
        for name, value in (params | state["buffers"]).items():
            slots[name].set_value(value)
        loss, metrics = task.loss(learner, batch, keys)
        return loss, (metrics, {name: slots[name].get_value() for name in state["buffers"]})

    def step(state: State, batch: Batch) -> tuple[State, Metrics]:
        # Left to themselves, accelerators multiply float32 in fewer bits.
        exact = jax.default_matmul_precision("highest" if task.config.precision == "float32" else None)
        with collectives.batch_axis(axis), exact:
            # An example's key depends on its place in the global batch, so not on how that is sharded.
            count = len(next(iter(batch.values())))
            key = jax.random.fold_in(jax.random.wrap_key_data(state["key"]), state["step"])
            keys = jax.vmap(jax.random.fold_in, (None, 0))(key, collectives.shard_index() * count + jnp.arange(count))
            (loss, (metrics, buffers)), grads = jax.value_and_grad(objective, has_aux=True)(
                state["params"], state, batch, keys
            )
            loss, metrics, grads = collectives.mean_shards((loss, metrics, grads))
        updates, moments = optimizer.update(grads, state["optimizer"], state["params"])
        params = optax.apply_updates(state["params"], updates)
        grad_norm, ratio = optax.tree.norm(grads), optax.tree.norm(updates) / optax.tree.norm(state["params"])
        number, bad = state["step"] + 1, state["first_bad_step"]
        bad = lax.select((bad == 0) & ~jnp.isfinite(loss + grad_norm + ratio), number, bad)
        state = State(
            step=number, key=state["key"], params=params, buffers=buffers, optimizer=moments, first_bad_step=bad
        )
        return state, {"loss": loss, "grad_norm": grad_norm, "update_ratio": ratio, **metrics}

    return step


def compiler_options(task: Task) -> dict[str, str]:
    """XLA's CPU compiler drops the barriers of `remat` early, and then merges the recomputation away."""
    return (
        {"xla_disable_hlo_passes": "cse_barrier_expander"}
        if task.config.remat and jax.default_backend() == "cpu"
        else {}
    )


def check_batch_size(batch_size: int) -> None:
    if batch_size % (devices := jax.device_count()):
        raise UserError(
            f"batch_size {batch_size} cannot be split evenly over {devices} devices. It is the global batch: choose a "
            f"multiple of {devices}, such as {-(-batch_size // devices) * devices}."
        )


class ShardedStep:
    """The compiled step, with the state replicated and donated, and the batch split over all devices."""

    def __init__(self, task: Task, optimizer: optax.GradientTransformation) -> None:
        self._task, self._cpu, self._place = task, jax.default_backend() == "cpu", 0
        self._scratch: int | None = None
        self._pmap = task.config.parallel == "pmap"
        mesh = Mesh(jax.local_devices() if self._pmap else jax.devices(), (AXIS,))
        self._replicated, self._split = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec(AXIS))
        if self._pmap:
            self._step: Any = jax.pmap(
                make_step(task, optimizer, AXIS), AXIS, in_axes=(None, 0), out_axes=None, donate_argnums=0
            )
        else:
            self._step = jax.jit(make_step(task, optimizer), out_shardings=self._replicated, donate_argnums=0)

    def place(self, state: State) -> State:
        """Moves the state to the devices. Until `adopt`, the task's network keeps only the shapes of its weights."""
        hollow = jax.tree.map(lambda x: np.broadcast_to(np.zeros((), x.dtype), x.shape), state)
        adopt(self._task, hollow)
        # A copy: on CPU a device array may share NumPy's memory, which donation would then overwrite.
        return jax.tree.map(
            lambda x: jax.make_array_from_callback(x.shape, self._replicated, lambda _: np.array(x)), state
        )

    def shard(self, batch: Example) -> Batch:
        """This host's rows, on its devices."""
        if self._pmap:
            return {name: x.reshape(jax.local_device_count(), -1, *x.shape[1:]) for name, x in batch.items()}  # type: ignore[misc]
        return jax.make_array_from_process_local_data(self._split, batch)

    def __call__(self, state: State, batch: Batch) -> tuple[State, Metrics]:
        if self._scratch is None and not self._pmap:
            self._step = self._step.lower(state, batch).compile(compiler_options(self._task))
            self._scratch = self._step.memory_analysis().temp_size_in_bytes if self._cpu else 0
        if self._cpu:
            # Slow steps would queue up by the dozen, and a signal would have to wait for them all.
            jax.block_until_ready(state)
            self._place = runtime.follow_scratch(self._scratch or 0, self._place)
        return self._step(state, batch)


def to_host(tree: Any) -> Any:
    """Copies replicated arrays, so that they outlive the next step's donation."""
    return jax.tree.map(np.array, jax.device_get(tree))
