"""What a run gave on one side, and how far it may lie from the other side's."""

import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from scdjax.training.check.plan import TASKS, Mode

# At least three times what a CPU shows when it stands in for an accelerator.
_LIMITS = {
    "float32": dict(loss=1e-3, last_loss=0.05, gradient=0.02, statistics=1e-3, probability=1e-3, flow=1e-4),
    "bfloat16": dict(loss=0.02, last_loss=0.2, gradient=0.25, statistics=0.05, probability=0.2, flow=4e-3),
}
# In deep random networks with BatchNorm, rounding flips enough ReLUs to move the gradient by 0.03 of its length, and in
# bfloat16 by 0.4. A gradient that is lost, or summed over devices in place of averaged, is off by 1 or more.
_DEEP_RUNS = ("dsp", "finetune", "warp")
_DEEP_GRADIENT_LIMITS = {"float32": 0.1, "bfloat16": 0.8}


@dataclasses.dataclass(frozen=True)
class Outcome:
    """Of one run on one side."""

    arrays: Mapping[str, np.ndarray]
    step_seconds: float | None = None
    peak_bytes: int | None = None
    failure: str | None = None

    def save(self, folder: Path, name: str, mode: Mode) -> None:
        notes = json.dumps([self.step_seconds, self.peak_bytes, self.failure])
        np.savez(folder / f"{name} {mode.parallel}.npz", notes=notes, allow_pickle=False, **self.arrays)

    @classmethod
    def load(cls, folder: Path, name: str, mode: Mode) -> "Outcome":
        with np.load(folder / f"{name} {mode.parallel}.npz") as file:
            return cls({key: file[key] for key in file if key != "notes"}, *json.loads(str(file["notes"])))


def _difference(name: str, found: np.ndarray, expected: np.ndarray) -> float | None:
    """The norm of the difference over that of the CPU's values, or of a map's variation. None if not finite."""
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    scale = float(np.linalg.norm(expected - expected.mean() if name == "probability" else expected))
    difference = float(np.linalg.norm(found - expected) / max(scale, 1e-12))
    return difference if math.isfinite(difference) else None


def compared(name: str, mode: Mode, found: Outcome, expected: Outcome) -> dict[str, Any]:
    """A row of the report."""
    failure = found.failure or (expected.failure and f"on the CPU: {expected.failure}")
    differences = {} if failure else {key: _difference(key, x, expected.arrays[key]) for key, x in found.arrays.items()}
    limits = _LIMITS[mode.precision]
    if name in _DEEP_RUNS:
        limits = limits | {"gradient": _DEEP_GRADIENT_LIMITS[mode.precision]}
    if beyond := [key for key, value in differences.items() if value is None or value > limits[key]]:
        failure = f"differs in {', '.join(beyond)}"
    return {
        "run": name,
        "parallel": mode.parallel if name in TASKS else None,
        "precision": mode.precision,
        "step_seconds": found.step_seconds,
        "cpu_step_seconds": expected.step_seconds,
        "peak_gib": found.peak_bytes and found.peak_bytes / 2**30,
        "differences": differences,
        "failure": failure,
    }
