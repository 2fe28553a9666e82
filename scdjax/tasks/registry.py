"""Tasks by the name that a config's `task` gives."""

from collections.abc import Callable

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from scdjax.errors import UserError
from scdjax.models.prediction import Prediction
from scdjax.models.registry import NETWORKS
from scdjax.plugins import Registry
from scdjax.tasks.base import Task
from scdjax.weights.model import Constants

TASKS: Registry[type[Task]] = Registry("task", "scdjax.tasks.built_in")


def register_task[Given](name: str) -> Callable[[Given], Given]:
    """Decorates a subclass of `Task`, so that a config can name it. `Task` has an example.

    Args:
        name: The value of a config's `task`.
    """
    return TASKS.register(name)


def _check_predict(task: Task) -> None:
    """Traces `predict`, which training itself may never call, so that a fault in it is not found only afterwards."""
    sizing, name = task.model.sizing, f"{type(task.network).__name__}.predict"
    shape = (2, *sizing.tile(sizing.shape(*task.pairs.summaries[0].shape)))
    graph, state = nnx.split(task.network)

    def predict(state: nnx.State, images: jax.Array) -> object:
        network = nnx.merge(graph, state, copy=True)
        network.eval()
        return network.predict(images, images, task.dtype)

    found = jax.eval_shape(predict, state, jax.ShapeDtypeStruct((*shape, 3), np.uint8))
    if not isinstance(found, Prediction):
        raise UserError(f"{name} must return a scdjax.Prediction(probability).")
    for key, each in found.items():
        given = each.values.shape
        if given != (wanted := {"probability": shape, "flow": (*shape, 2)}.get(key, (*shape, *given[3:4]))):
            raise UserError(f"For images of {(*shape, 3)}, {name} must give `{key}` as {wanted}, not {given}.")


def make_task(config: ConfigDict, constants: Constants | None = None) -> Task:
    """The task with its network and data ready. `constants` are those of the run that it goes on with."""
    kind = TASKS[config.task]
    if not (isinstance(kind, type) and issubclass(kind, Task)):
        raise UserError(f"The task {config.task!r} must be a subclass of scdjax.Task.")
    task = kind(config)
    task.set_up(constants or Constants())
    if task.detects and NETWORKS.plugin_of(task.model.architecture["network"]):
        _check_predict(task)
    return task
