"""When a run is validated, which of its steps was best, and when it has stopped improving."""

import dataclasses
import math

from scdjax.config import AUTOMATIC
from scdjax.data import training_set
from scdjax.errors import UserError
from scdjax.tasks.base import Task
from scdjax.training.evaluators import EVALUATORS

PREFIX = "val/"
_EVALUATIONS = 10  # in a run, unless eval_every says otherwise


@dataclasses.dataclass
class Progress:
    """What a checkpoint holds of the validation so far."""

    best_step: int = 0
    best_score: float | None = None
    """The highest `val/f1` or, without one, the lowest `val/loss` negated."""
    since_best: int = 0
    """Evaluations."""

    def note(self, step: int, score: float) -> None:
        if math.isfinite(score) and (self.best_score is None or score > self.best_score):
            self.best_step, self.best_score, self.since_best = step, score, 0
        else:
            self.since_best += 1

    def out_of_patience(self, patience: int) -> bool:
        return 0 < patience <= self.since_best


class Validation:
    """The config's evaluators, on the validation split. Where there is none, or `eval_every` is 0, it is never due."""

    def __init__(self, task: Task, steps: int) -> None:
        config, self._steps = task.config, steps
        self.pairs = None
        if config.eval_every:
            self.pairs = training_set.for_validation(
                task.splits.val, task.resizer, config.data, task.model, masks=task.detects
            )
        if not self.pairs:
            if config.eval_every > 0 or config.patience:
                raise UserError(
                    "eval_every and patience need validation, and the test split is never used for that. Give "
                    f"{config.data.path} a val folder or, in a set with folds, set data.val_fold to a training fold; "
                    "and do not set eval_every=0."
                )
            return
        names = config.evaluators.replace(",", " ").split()
        if names == ["auto"]:
            names = ["scores" if task.detects and self.pairs.labelled else "loss"]
        if not names or set(names) - EVALUATORS.keys():
            raise UserError(f"evaluators is {config.evaluators!r}. Give auto, or some of {','.join(EVALUATORS)}.")
        self._evaluators = [EVALUATORS[name](task, self.pairs) for name in names]
        self._every = config.eval_every
        if self._every == AUTOMATIC:  # and never more validation pairs than half the training examples
            self._every = max(math.ceil(steps / _EVALUATIONS), math.ceil(2 * len(self.pairs) / config.batch_size))

    def due(self, step: int) -> bool:
        return bool(self.pairs) and (step % self._every == 0 or step == self._steps)

    def run(self, step: int, progress: Progress) -> dict[str, float]:
        """The figures to log, of the weights that the task's network has."""
        figures = {name: value for evaluator in self._evaluators for name, value in evaluator().items()}
        progress.note(step, figures["f1"] if "f1" in figures else -figures["loss"])
        return {PREFIX + name: value for name, value in figures.items()}
