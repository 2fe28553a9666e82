"""One side of one benchmark, in a process of its own, so that the sides share no allocator, threads or peak memory."""

import dataclasses
import resource
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from scdjax import runtime

Run = Callable[[], object]


@dataclasses.dataclass(frozen=True)
class Case:
    encoder: str
    training: bool
    batch: int
    size: int
    reference: Path


def _batch(case: Case) -> dict[str, np.ndarray]:
    rng, shape = np.random.default_rng(0), (case.batch, case.size, case.size)
    before, after = rng.integers(0, 256, (2, *shape, 3), np.uint8)
    return {"before": before, "after": after, "mask": rng.integers(0, 2, shape, np.uint8)}


def ours(case: Case) -> Run:
    """The step that `scdjax train` runs, or the network call of `scdjax detect`, from uint8 images on the host."""
    runtime.keep_freed_memory()  # but no compilation cache: compile time is reported
    import jax

    from scdjax import config
    from scdjax.features.compiled import Compiled
    from scdjax.tasks.registry import make_task
    from scdjax.training.step import ShardedStep, initial_state

    task = make_task(config.load("finetune", {"init": "random", "model.encoder": case.encoder, "data.scenes": 5}))
    batch = _batch(case)
    if not case.training:
        predict = Compiled(task.network).function(lambda network, *pair: network.predict(*pair, task.dtype))
        return lambda: predict(batch["before"], batch["after"])
    optimizer = task.optimizer(1000)
    step = ShardedStep(task, optimizer)
    state = step.place(initial_state(task, optimizer))

    def run() -> object:
        nonlocal state
        state, _ = step(state, step.shard(batch))
        return jax.block_until_ready(state)

    return run


def theirs(case: Case, tuned: bool = False) -> Run:
    """The authors' network, with Adam and cross-entropy as their script has them.

    Tuned, it has our allocator settings and channels-last; on a GPU also bfloat16 autocast and `torch.compile`.
    """
    if tuned:
        runtime.keep_freed_memory()
    import torch

    sys.path.insert(0, str(case.reference))
    import TANet as authors

    pretrained = authors.get_encoder
    authors.get_encoder = lambda name, **_: pretrained(name, pretrained=False)  # no download
    gpu = torch.cuda.is_available()
    device, layout = "cuda" if gpu else "cpu", torch.channels_last if tuned else torch.contiguous_format
    model = authors.TANet(case.encoder, 1, 1, 0, 4, True, True).to(device).train(case.training)
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d):
            module.to(memory_format=layout)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    forward = torch.compile(model) if tuned and gpu else model
    batch = _batch(case)
    pixels = torch.from_numpy(np.concatenate([batch["before"], batch["after"]], -1)).permute(0, 3, 1, 2) / 128 - 1
    pixels, labels = pixels.contiguous(memory_format=layout), torch.from_numpy(batch["mask"]).long()

    def run() -> object:
        with torch.set_grad_enabled(case.training), torch.autocast(device, torch.bfloat16, enabled=tuned and gpu):
            logits = forward(pixels.to(device))
        if not case.training:
            return logits.softmax(1)[:, 1].cpu()
        loss = torch.nn.functional.cross_entropy(logits.float(), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return run


SIDES: dict[str, Callable[[Case], Run]] = {"scdjax": ours, "released": theirs, "tuned": lambda case: theirs(case, True)}


def serve(side: str, case: Case, pipe: Connection) -> None:
    """Answers each request with the seconds that one run took, and the process's peak memory so far in GiB."""
    run = SIDES[side](case)
    while pipe.recv():
        start = time.perf_counter()
        run()
        pipe.send((time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20))
