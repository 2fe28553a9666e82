"""Starts the two sides and gathers their rows. This process computes nothing in JAX, and so claims no device."""

import contextlib
import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from scdjax.errors import UserError
from scdjax.training.check.outcomes import Outcome, compared
from scdjax.training.check.plan import DETECTORS, TASKS, Mode

_LEAST_BATCH = 8
_STAND_IN_DEVICES = 2
_REFERENCE = Mode("jit", "float32")
_WORKER = (sys.executable, "-P", "-m", "scdjax.training.check.worker")


class _Machine(NamedTuple):
    platform: str
    device: str
    devices: int
    precision: str
    """What `auto` means here."""
    jax: str


def cpu_flags() -> str:
    """`XLA_FLAGS` for tiny programs on a CPU: quick to compile, and rounding bfloat16 as an accelerator does."""
    return "--xla_backend_optimization_level=0 --xla_allow_excess_precision=false"


def _on_cpu(devices: int) -> dict[str, str]:
    return {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices), "XLA_FLAGS": cpu_flags()}


def _last_words(errors: str) -> str:
    return "".join(f"\n  {line}" for line in errors.strip().splitlines()[-3:])


def _inherited() -> dict[str, str]:
    """With this process's path, so that a folder named scdjax in the working directory is not taken for the package."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}


def _machine() -> _Machine:
    done = subprocess.run(_WORKER, env=_inherited(), capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"JAX, or a package that scdjax needs, does not start here:{_last_words(done.stderr)}")
    return _Machine(*json.loads(done.stdout.splitlines()[-1]))


@contextlib.contextmanager
def _running(folder: Path, arguments: Sequence[str], environment: Mapping[str, str]) -> Iterator[Iterator[str]]:
    """Yields the names of the runs as they end."""
    folder.mkdir(exist_ok=True)
    command, log = [*_WORKER, str(folder), *arguments], folder / f"{arguments[-1]}.log"
    with log.open("w") as errors:
        process = subprocess.Popen(
            command, env={**_inherited(), **environment}, stdout=subprocess.PIPE, stderr=errors, text=True
        )

    def names() -> Iterator[str]:
        yield from process.stdout or ()
        if status := process.wait():
            raise UserError(f"The check's {folder.name} side ended with status {status}:{_last_words(log.read_text())}")

    with process:
        try:
            yield names()
        finally:
            process.kill()


def check(only: Sequence[str] = ()) -> dict[str, Any]:
    """Runs every task and detector, or `only` these, on the accelerator and on the CPU. Returns what `--json` prints.

    With no accelerator, two virtual CPU devices stand in for one, with its form of each op and its bfloat16.
    """
    known = [*TASKS, *DETECTORS]
    if unknown := [name for name in only if name not in known]:
        raise UserError(f"--only names {unknown[0]!r}. Choose among: {', '.join(known)}.")
    names = [name for name in known if not only or name in only]
    start, machine = time.perf_counter(), _machine()
    form, devices, usual = machine.platform, machine.devices, machine.precision
    environment: dict[str, str] = {}
    if machine.platform == "cpu":
        form, devices, usual, environment = "gpu", _STAND_IN_DEVICES, "bfloat16", _on_cpu(_STAND_IN_DEVICES)
    # The first is what training uses by default. The second is exact enough to show a small fault.
    modes = [Mode("jit", usual), Mode("pmap", "float32")]
    shared = [str(devices * math.ceil(_LEAST_BATCH / devices)), ",".join(names)]
    # An accelerator belongs to one process. A CPU that stands in for it has a process for each mode, to fill its cores.
    turns = [[mode] for mode in modes] if machine.platform == "cpu" else [modes]
    with tempfile.TemporaryDirectory() as scratch:
        cpu, accelerator = Path(scratch) / "CPU", Path(scratch) / "accelerator"
        sides = [_running(accelerator, [form, *shared, *map(",".join, turn)], environment) for turn in turns]
        sides.append(_running(cpu, ["cpu", *shared, ",".join(_REFERENCE)], _on_cpu(1)))
        with contextlib.ExitStack() as stack:
            ended = itertools.chain(*map(stack.enter_context, sides))
            list(tqdm(ended, "Checking", len(names) * (len(modes) + 1), leave=False, disable=None))
        rows = [
            compared(name, mode, Outcome.load(accelerator, name, mode), Outcome.load(cpu, name, _REFERENCE))
            for name, mode in itertools.product(names, modes)
        ]
    ok = not any(row["failure"] for row in rows)
    return {"ok": ok, **machine._asdict(), "seconds": time.perf_counter() - start, "runs": rows}
