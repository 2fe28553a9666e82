"""scdjax's side of each benchmark: the code that its commands run, from uint8 images on the host."""

import itertools
import os
from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
import numpy as np
from workers import EPOCH_STEPS, MATRIX_SIDE, Case, Run

from scdjax import config, runtime
from scdjax.cache import BudgetCache
from scdjax.data import training_set
from scdjax.data.pipeline import Example, batches
from scdjax.data.resized import Resizer
from scdjax.features.compiled import Compiled, compute_type
from scdjax.models.base import IMAGENET
from scdjax.models.registry import build
from scdjax.tasks.base import Task
from scdjax.tasks.registry import make_task
from scdjax.training.step import ShardedStep, initial_state


def set_up(side: str) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the other sides share the GPU
    runtime.keep_freed_memory()  # but no compilation cache: compile time is reported


def wait_for(result: object) -> None:
    jax.block_until_ready(result)


def warm_up_runs() -> int:
    """After the one that compiles."""
    return 0 if jax.default_backend() == "cpu" else 3


def device_peak() -> int | None:
    return (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")


def _task(name: str, case: Case, **more: object) -> Task:
    settings = {
        "init": "random",
        "model.encoder": case.encoder,
        "data.scenes": 5,
        "alignment.encoder": "own",
        "data.size": case.size,
    }
    return make_task(config.load(name, settings | {"batch_size": case.batch} | more))


def _steps(task: Task, stream: Callable[[], Iterable[Example]]) -> Run:
    optimizer = task.optimizer(1000)
    step = ShardedStep(task, optimizer)
    state = step.place(initial_state(task, optimizer))

    def run() -> object:
        nonlocal state
        for batch in stream():
            state, metrics = step(state, step.shard(batch))
        return metrics

    return run


def _step(task: Task, case: Case) -> Run:
    batch = case.pairs()
    return _steps(task, lambda: [batch])


def _network(**architecture: object) -> Compiled:
    return Compiled(build(architecture, np.random.default_rng(0)))


def matrix_product(case: Case) -> Run:
    x = jax.random.normal(jax.random.key(0), (MATRIX_SIDE,) * 2, compute_type("auto"))
    product = jax.jit(jnp.matmul)
    return lambda: product(x, x)


def drtanet_training(case: Case) -> Run:
    return _step(_task("finetune", case), case)


def drtanet_inference(case: Case) -> Run:
    pairs, dtype = case.pairs(), compute_type("auto")
    predict = _network(network="tanet", encoder=case.encoder).function(lambda net, *pair: net.predict(*pair, dtype))
    return lambda: predict(pairs["before"], pairs["after"])


def dsp_step(case: Case) -> Run:
    """With the augmentation, which the authors' step leaves to its loader."""
    return _step(_task("dsp", case), case)


def _on_photos(case: Case) -> Task:
    return _task("dsp", case, **{"data.path": case.photos, "data.split": "all", "data.rotate": False})


def dsp_first_epoch(case: Case) -> Run:
    """The files are decoded, checked and resized, once for the whole run."""
    task = _on_photos(case)

    def epoch() -> Iterable[Example]:
        resizer = Resizer(task.model.sizing, BudgetCache(task.config.data.cache_gb), masks=False, aligner=None)
        pairs = training_set.without_labels(task.splits.train, resizer, task.config.data)
        return itertools.islice(batches(task.make_examples(pairs), case.batch, seed=0), EPOCH_STEPS)

    return _steps(task, epoch)


def dsp_later_epoch(case: Case) -> Run:
    task = _on_photos(case)
    stream = batches(task.examples, case.batch, seed=0)
    return _steps(task, lambda: itertools.islice(stream, EPOCH_STEPS))


def dinov2_forward(case: Case) -> Run:
    images, dtype = case.pairs()["before"], compute_type("auto")
    forward = _network(network="encoder", encoder="dinov2_small").function(
        lambda net, x: net.tokens(IMAGENET(x, dtype))[-1]
    )
    return lambda: forward(images)


def dgcnet_forward(case: Case) -> Run:
    pairs, dtype = case.pairs(), compute_type("auto")

    def outputs(net, *pair):
        pyramids = [net.features(images, dtype) for images in pair]
        grids = net(*pyramids)
        return grids[0], net.match_logit(*pyramids, grids)

    forward = _network(network="warp_net").function(outputs)
    return lambda: forward(pairs["before"], pairs["after"])
