"""Declaring a sweep. A config file's `get_sweep()` returns a list of trials, each a dictionary of overrides."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Trials = list[dict[str, Any]]
INHERITED = ("data.path", "data.fold", "data.split", "data.val_fold")


@dataclasses.dataclass(frozen=True)
class Stage:
    """As an override's value: the folder of a run that is trained first, once for all the trials that need it."""

    config: str
    """The name of a shipped config, or a file beside the sweep's."""
    overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    inherit: Sequence[str] = INHERITED
    """Keys taken from the trial. With these, pretraining never sees the trial's test pairs."""

    def __str__(self) -> str:
        return self.config + "".join(f" {key}={value}" for key, value in self.overrides.items())


def grid(axes: Mapping[str, Iterable[Any]]) -> Trials:
    """Every combination of the keys' values."""
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def zipped(axes: Mapping[str, Iterable[Any]]) -> Trials:
    """The first value of each key, then the second of each, and so on."""
    return [dict(zip(axes, values, strict=True)) for values in zip(*axes.values(), strict=True)]


def seeds(count: int) -> Trials:
    return grid({"seed": range(count)})


def product(*sweeps: Trials) -> Trials:
    """Every combination of one trial from each. To run sweeps one after another, add the lists."""
    return [{key: value for part in parts for key, value in part.items()} for parts in itertools.product(*sweeps)]
