"""The one training loop."""

import contextlib
import logging
import math

import jax
from etils import epath
from ml_collections import ConfigDict

from scdjax import config as configs
from scdjax import files, runtime
from scdjax.data.pipeline import batches
from scdjax.errors import UserError
from scdjax.reports.run import write_run_report
from scdjax.tasks.base import Task
from scdjax.tasks.registry import make_task
from scdjax.training import hosts, run_folder
from scdjax.training.checkpoints import Checkpoints
from scdjax.training.logs import Logs, read_metrics
from scdjax.training.signals import Stopped, deferred_signals
from scdjax.training.step import ShardedStep, State, adopt, check_batch_size, identity_of, initial_state, to_host
from scdjax.training.validation import Progress, Validation
from scdjax.weights import model_file
from scdjax.weights.model import Model

log = logging.getLogger(__name__)
_PRETRAINING_FOLDER = "pretraining"
_PASSED_ON = (
    *("init", "seed", "batch_size", "parallel", "precision", "remat", "model."),
    *(f"data.{key}" for key in ("path", "fold", "val_fold", "split", "bands", "scenes", "size", "view", "cache_gb")),
)
"""The beginnings of the keys that a run passes on to its pretraining."""


def total_steps(config: ConfigDict, task: Task) -> int:
    steps = config.steps or math.ceil(config.epochs * len(task.examples) / config.batch_size)
    if steps == 0:
        raise UserError("steps and epochs are both 0. Set one of them.")
    return steps


def _check_finite(state: State) -> None:
    if bad := int(to_host(state["first_bad_step"])):
        raise UserError(
            f"The loss or its gradient was not finite at step {bad}, so the run has stopped; checkpoints from before "
            "then are kept. Lower optimizer.learning_rate, or try precision=float32."
        )


def _write_model(task: Task, path: epath.Path) -> None:
    if jax.process_index() == 0:
        model_file.save(task.model, path)


class _Run:
    def __init__(self, task: Task, steps: int, folder: epath.Path, saved: Checkpoints, validation: Validation) -> None:
        self.task, self.steps, self.folder, self.saved, self.validation = task, steps, folder, saved, validation

    def go(self, step: ShardedStep, state: State, progress: Progress) -> State:
        config, start = self.task.config, int(to_host(state["step"]))
        host, count = jax.process_index(), jax.process_count()
        stream = batches(self.task.examples, config.batch_size, seed=config.seed, start=start, host=host, hosts=count)
        with contextlib.ExitStack() as stack:
            received = stack.enter_context(deferred_signals())
            logs = stack.enter_context(contextlib.closing(Logs(self.folder, start, self.steps))) if host == 0 else None
            for number in range(start + 1, self.steps + 1):
                state, metrics = step(state, step.shard(next(stream)))
                validating = self.validation.due(number)
                logging_now = validating or number % config.log_every == 0 or number in (1, self.steps)
                signal = hosts.agreed_signal(received, logging_now)
                saving = bool(signal) or number % config.checkpoint_every == 0 or number == self.steps
                if logging_now or saving:
                    _check_finite(state)
                if logs:
                    logs.advance(number, timed=logging_now)
                scores = {}
                if validating:
                    adopt(self.task, state)
                    scores = self.validation.run(number, progress)
                if logs and logging_now:
                    logs.write(number, {name: float(value) for name, value in to_host(metrics).items()} | scores)
                improved, ended = progress.best_step == number, progress.out_of_patience(config.patience)
                if saving or improved or ended:
                    self.saved.save(state, progress)
                if improved:
                    # Only once its checkpoint is whole, so that a resumed run never finds a best model from its future.
                    self.saved.wait()
                    _write_model(self.task, self.folder / run_folder.BEST_FILE)
                if ended:
                    log.info("Stopping at step %d: validation was best at step %d.", number, progress.best_step)
                    break
                if signal:
                    self.saved.wait()
                    log.warning("Stopped and saved at step %d. Run the same command again to go on.", number)
                    raise Stopped(128 + signal)
        return state


def _after_pretraining(config: ConfigDict, folder: epath.Path) -> ConfigDict:
    """With `init` set to the run that the section `pretraining` asks for, which is trained now if it has not been."""
    if "pretraining" not in config or not config.pretraining.steps:
        return config
    stage, ours = configs.load(config.pretraining.config), configs.flatten(config)
    shared = {key: ours[key] for key in configs.flatten(stage) if key in ours and key.startswith(_PASSED_ON)}
    log.info("Pretraining with %s.", config.pretraining.config)
    train(configs.override(stage, shared | {"steps": config.pretraining.steps}), folder / _PRETRAINING_FOLDER)
    return configs.override(config, {"init": folder / _PRETRAINING_FOLDER})


@runtime.root_logger_kept()
def train(config: ConfigDict, workdir: files.PathLike) -> Model:
    """Trains in `workdir`, or goes on with the run that is there, and writes its model and report."""
    hosts.check_joined()
    check_batch_size(config.batch_size)
    folder = files.resolve(workdir)
    with run_folder.locked(folder):
        earlier = run_folder.read(folder)
        config = earlier.continued_by(config) if earlier else config
        task = make_task(_after_pretraining(config, folder), earlier.constants if earlier else None)
        if any(source.trained_on is None for source in task.sources):
            run_folder.warn_of_seen_tests(config)
        steps = total_steps(config, task)
        if earlier and steps < (length := total_steps(earlier.config, task)):
            raise UserError(f"{folder} holds a run of {length} steps. It can be made longer, not shorter.")
        hosts.check_same_data(task.pairs.digest)
        validation, optimizer = Validation(task, steps), task.optimizer(steps)
        with contextlib.closing(Checkpoints(folder / "checkpoints", task.pairs.digest, config.data.path)) as saved:
            state, progress = saved.restore(initial_state(task, optimizer))
            if earlier and state["step"] == 0 and (folder / model_file.FILE_NAME).exists():
                raise UserError(
                    f"{folder} holds a finished model, but no checkpoint to go on from. Name another folder."
                )
            if jax.process_index() == 0:
                run_folder.write(folder, config, task.constants)
            if 0 < progress.best_step == state["step"]:  # a kill may have come between the checkpoint and this file
                adopt(task, state)
                _write_model(task, folder / run_folder.BEST_FILE)
            if state["step"] < steps and not progress.out_of_patience(config.patience):
                step = ShardedStep(task, optimizer, identity_of(task, steps))
                state = step.place(state)  # which lets go of the host's copy
                state = _Run(task, steps, folder, saved, validation).go(step, state, progress)
        adopt(task, state)
        _write_model(task, folder / model_file.FILE_NAME)
        if jax.process_index() == 0:
            write_run_report(folder, task, read_metrics(folder), progress.best_step)
    return task.model
