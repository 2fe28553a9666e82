"""The one training loop."""

import contextlib
import logging
import math

import jax
import numpy as np
from etils import epath
from jax.experimental import multihost_utils
from ml_collections import ConfigDict

from scdjax import files, runtime
from scdjax.data.pipeline import batches
from scdjax.errors import UserError
from scdjax.tasks.base import Task
from scdjax.tasks.registry import make_task
from scdjax.training import run_folder
from scdjax.training.checkpoints import Checkpoints
from scdjax.training.logs import Logs
from scdjax.training.signals import Stopped, deferred_signals
from scdjax.training.step import ShardedStep, State, adopt, check_batch_size, initial_state, to_host
from scdjax.training.summary import write_summary
from scdjax.weights import model_file

log = logging.getLogger(__name__)


def total_steps(config: ConfigDict, task: Task) -> int:
    steps = config.steps or math.ceil(config.epochs * len(task.examples) / config.batch_size)
    if steps == 0:
        raise UserError("steps and epochs are both 0. Set one of them.")
    return steps


def _agreed_signal(received: list[int], logging_now: bool) -> int:
    """The signal to stop for, or 0. Hosts must stop at one step, so they compare notes when they log."""
    mine = received[0] if received else 0
    if jax.process_count() == 1:
        return mine
    return int(multihost_utils.process_allgather(np.int32(mine)).max()) if logging_now else 0


def _run(task: Task, step: ShardedStep, state: State, steps: int, folder: epath.Path, saved: Checkpoints) -> State:
    config, start = task.config, int(to_host(state["step"]))
    host, hosts = jax.process_index(), jax.process_count()
    stream = batches(task.examples, config.batch_size, seed=config.seed, start=start, host=host, hosts=hosts)
    with contextlib.ExitStack() as stack:
        received = stack.enter_context(deferred_signals())
        logs = stack.enter_context(contextlib.closing(Logs(folder, start, steps))) if host == 0 else None
        for number in range(start + 1, steps + 1):
            state, metrics = step(state, step.shard(next(stream)))
            logging_now = number % config.log_every == 0 or number in (1, steps)
            signal = _agreed_signal(received, logging_now)
            saving = bool(signal) or number % config.checkpoint_every == 0 or number == steps
            if (logging_now or saving) and (bad := int(to_host(state["first_bad_step"]))):
                raise UserError(
                    f"The loss or its gradient was not finite at step {bad}, so the run has stopped; checkpoints from "
                    "before then are kept. Lower optimizer.learning_rate, or try precision=float32."
                )
            if logs:
                logs.advance()
                if logging_now:
                    logs.write(number, {name: float(value) for name, value in to_host(metrics).items()})
            if saving:
                saved.save(to_host(state), number * config.batch_size)
            if signal:
                saved.close()
                log.warning("Stopped and saved at step %d. Run the same command again to go on.", number)
                raise Stopped(128 + signal)
    return to_host(state)


def train(config: ConfigDict, workdir: files.PathLike) -> model_file.Model:
    """Trains in `workdir`, or goes on with the run that is there, and writes its model and report."""
    runtime.configure()
    check_batch_size(config.batch_size)
    folder, writes = files.resolve(workdir), jax.process_index() == 0
    with run_folder.locked(folder):
        earlier = run_folder.earlier_config(folder, config)
        task = make_task(config)
        run_folder.warn_of_seen_tests(config)
        steps = total_steps(config, task)
        if earlier and steps < total_steps(earlier, task):
            raise UserError(
                f"{folder} holds a run of {total_steps(earlier, task)} steps. It can be made longer, not shorter."
            )
        optimizer = task.optimizer(steps)
        with contextlib.closing(Checkpoints(folder / "checkpoints", task.pairs.fingerprint)) as saved:
            state = saved.restore(initial_state(task, optimizer))
            if earlier and state["step"] == 0 and (folder / model_file.FILE_NAME).exists():
                raise UserError(
                    f"{folder} holds a finished model, but no checkpoint to go on from. Name another folder."
                )
            if writes:
                run_folder.write_config(folder, config)
            if state["step"] < steps:
                step = ShardedStep(task, optimizer)
                state = step.place(state)  # which lets go of the host's copy
                state = _run(task, step, state, steps, folder, saved)
        adopt(task, state)
        model = task.model()
        if writes:
            model_file.save(model, folder / model_file.FILE_NAME)
            write_summary(folder, config, model, task.pairs)
    return model
