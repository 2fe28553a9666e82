"""One side of one benchmark, in a process of its own, so that the sides share no allocator, threads or peak memory."""

import contextlib
import dataclasses
import importlib
import io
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


def serve(side: str, case: Case, pipe: Connection) -> None:
    """Runs the case on each request. The first run of the released code also counts its arithmetic."""
    module = importlib.import_module("ours" if side == "scdjax" else "theirs")
    module.set_up(tuned=side != "released")
    with contextlib.redirect_stdout(io.StringIO()):
        run = getattr(module, case.work)(case)
    count = side == "released"
    pipe.send(None)
    while pipe.recv():
        start = time.perf_counter()
        operations = module.operations(run) if count else None
        if not count:
            run()
        seconds, count = time.perf_counter() - start, False
        peak = module.device_peak() or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        pipe.send(Measured(seconds, peak / 2**30, operations))
