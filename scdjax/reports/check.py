"""The result of `scdjax check`, for a terminal."""

from collections.abc import Mapping
from typing import Any


def summary(report: Mapping[str, Any]) -> tuple[list[dict[str, object]], str]:
    """A table for people, and the lines below it."""

    def shown(value: float | None, form: str, factor: float = 1) -> str:
        return "" if value is None else format(factor * value, form)

    table: list[dict[str, object]] = [
        {
            **{key: run[key] for key in ("run", "parallel", "precision")},
            "step ms": shown(run["step_seconds"], ".1f", 1000),
            "CPU ms": shown(run["cpu_step_seconds"], ".1f", 1000),
            "peak GiB": shown(run["peak_gib"], ".2f"),
            "difference": shown(max(filter(None, run["differences"].values()), default=None), ".0e"),
            "result": run["failure"] or "ok",
        }
        for run in report["runs"]
    ]
    where = f"{report['devices']} x {report['device']}, JAX {report['jax']}"
    if report["platform"] == "cpu":
        where = "JAX found no accelerator, so the CPU ran an accelerator's code (a GPU needs the cuda extra)"
    agreed = sum(not run["failure"] for run in report["runs"])
    return table, f"{where}.\n{agreed} of {len(table)} runs agree with the CPU, in {report['seconds']:.0f} s."
