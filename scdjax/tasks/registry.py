"""Tasks by the name that a config's `task` gives."""

from ml_collections import ConfigDict

from scdjax.errors import UserError
from scdjax.tasks.base import Task
from scdjax.tasks.fewshot import Fewshot, LabelFree
from scdjax.tasks.finetune import Finetune
from scdjax.tasks.pretrain import Pretrain
from scdjax.tasks.sacd import Sacd
from scdjax.tasks.segment import Segment
from scdjax.tasks.warp import Warp

TASKS: dict[str, type[Task]] = {
    "pretrain": Pretrain,
    "finetune": Finetune,
    "fewshot": Fewshot,
    "label_free": LabelFree,
    "warp": Warp,
    "segment": Segment,
    "sacd": Sacd,
}


def make_task(config: ConfigDict) -> Task:
    if config.task not in TASKS:
        raise UserError(f"task is {config.task!r}. Choose one of: {', '.join(TASKS)}.")
    return TASKS[config.task](config)
