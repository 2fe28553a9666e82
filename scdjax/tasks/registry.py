"""Tasks by the name that a config's `task` gives."""

from collections.abc import Callable

from ml_collections import ConfigDict

from scdjax.errors import UserError
from scdjax.plugins import Given, Registry
from scdjax.tasks.base import Task
from scdjax.weights.model import Constants

TASKS: Registry[type[Task]] = Registry("task", "scdjax.tasks.built_in")


def register_task(name: str) -> Callable[[Given], Given]:
    """Decorates a subclass of `Task`, so that a config can name it. `Task` has an example.

    Args:
        name: The value of a config's `task`.
    """
    return TASKS.register(name)


def make_task(config: ConfigDict, constants: Constants | None = None) -> Task:
    """The task with its network and data ready. `constants` are those of the run that it goes on with."""
    kind = TASKS[config.task]
    if not (isinstance(kind, type) and issubclass(kind, Task)):
        raise UserError(f"The task {config.task!r} must be a subclass of scdjax.Task.")
    task = kind(config)
    task.set_up(constants or Constants())
    return task
