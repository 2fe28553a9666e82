"""One side of one benchmark, in a process of its own, so that the sides share no allocator, threads or peak memory."""

import contextlib
import dataclasses
import importlib
import io
import math
import multiprocessing
import resource
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np

Run = Callable[[], object]
EPOCH_STEPS = 3
MATRIX_SIDE = 4096
_LEAST_SECONDS = 0.3  # of a round: quicker work is repeated, and queues up on an accelerator as it does in training


@dataclasses.dataclass(frozen=True)
class Case:
    work: str
    """The name of a function in both ours.py and theirs.py."""
    encoder: str = ""
    batch: int = 4
    size: int = 256
    reference: Path = Path()
    photos: Path = Path()

    def pairs(self) -> dict[str, np.ndarray]:
        rng, shape = np.random.default_rng(0), (self.batch, self.size, self.size)
        before, after = rng.integers(0, 256, (2, *shape, 3), np.uint8)
        return {"before": before, "after": after, "mask": rng.integers(0, 2, shape, np.uint8)}


class Measured(NamedTuple):
    seconds: float
    gibibytes: float
    """The peak so far: of the accelerator if there is one, and else of the whole process."""
    operations: int | None


def _serve(side: str, case: Case, pipe: Connection) -> None:
    """Runs the case on each request. The first run of the released code also counts its arithmetic."""
    module = importlib.import_module("ours" if side == "scdjax" else "theirs")
    module.set_up(side)
    with contextlib.redirect_stdout(io.StringIO()):
        run = getattr(module, case.work)(case)

    def seconds_of(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            result = run()
        module.wait_for(result)
        return (time.perf_counter() - start) / repeats

    def answer(seconds: float, operations: int | None = None) -> None:
        peak = module.device_peak() or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        pipe.send(Measured(seconds, peak / 2**30, operations))

    pipe.send(None)
    pipe.recv()
    operations = module.operations(run) if side == "released" else None
    first = usual = seconds_of(1)
    for _ in range(module.warm_up_runs()):
        usual = seconds_of(1)
    answer(first, operations)
    while pipe.recv():
        answer(usual := seconds_of(math.ceil(_LEAST_SECONDS / usual)))


class Worker:
    """Sets itself up at once. Each `request` is answered to one `receive`; so is the setting up."""

    def __init__(self, side: str, case: Case) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far = context.Pipe()
        self._process = context.Process(target=_serve, args=(side, case, far))
        self._process.start()
        far.close()

    def request(self) -> None:
        with contextlib.suppress(OSError):  # it has died, which `receive` tells
            self._pipe.send(True)

    def receive(self, deadline: float) -> Measured | None:
        """None if the side has died, and said why."""
        if not self._pipe.poll(None if deadline == math.inf else max(deadline - time.monotonic(), 0)):
            raise TimeoutError
        with contextlib.suppress(EOFError, OSError):
            return self._pipe.recv()
        return None

    def close(self) -> None:
        self._process.kill()
        self._process.join()
