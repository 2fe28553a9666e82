"""A sweep file as a list of runs. Planning imports no JAX, so that it claims no GPU."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from etils import epath
from ml_collections import ConfigDict

from scdjax import config as configs
from scdjax.errors import UserError
from scdjax.sweep import Stage


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    folder: epath.Path
    """Named by a hash of the whole config, so that editing a sweep leaves its other trials finished."""
    config: ConfigDict
    settings: dict[str, Any]
    """What the sweep set, with stages by name."""
    needs: tuple["Job", ...]

    @property
    def result(self) -> dict[str, Any] | None:
        path = self.folder / "result.json"
        return json.loads(path.read_text()) if path.exists() else None

    def __str__(self) -> str:
        return " ".join([self.folder.name, *(f"{key}={value}" for key, value in self.settings.items())])


class Plan:
    """`overrides` apply to the trials and to their stages, wherever the sweep does not set the key itself."""

    def __init__(self, name: str, workdir: epath.Path, overrides: Mapping[str, str]) -> None:
        self._workdir, self._overrides, self._beside = workdir, overrides, Path(name).parent
        self._known: dict[str, Job] = {}
        module = configs.read_file(name)
        if "get_sweep" not in module:
            raise UserError(f"{name} must define get_sweep(): see docs/configs.md.")
        try:
            declared = list(module["get_sweep"]())
        except Exception as error:
            raise UserError(f"get_sweep() of {name} failed: {error!r}") from error
        if not declared:
            raise UserError(f"get_sweep() of {name} gives no trials.")
        base = configs.load(name, overrides)
        self.trials = list(dict.fromkeys(self._job(base, settings) for settings in declared))
        self.stages = [job for job in self._known.values() if job not in self.trials]

    @property
    def jobs(self) -> list[Job]:
        return self.trials + self.stages

    def _job(self, base: ConfigDict, settings: Mapping[str, Any], inherited: Mapping[str, Any] | None = None) -> Job:
        plain = {key: value for key, value in settings.items() if not isinstance(value, Stage)}
        config = configs.override(base, {**(inherited or {}), **plain})
        needs = {key: self._stage(value, config) for key, value in settings.items() if isinstance(value, Stage)}
        identity = configs.flatten(config) | {key: job.folder.name for key, job in needs.items()}
        name = f"{config.task}-{hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:10]}"
        config = configs.override(config, {key: job.folder for key, job in needs.items()})
        shown = {
            key: str(value) if isinstance(value, Stage | tuple | list) else value for key, value in settings.items()
        }
        return self._known.setdefault(name, Job(self._workdir / name, config, shown, tuple(needs.values())))

    def _stage(self, stage: Stage, trial: ConfigDict) -> Job:
        file = self._beside / stage.config
        base, values = configs.load(file if file.is_file() else stage.config), configs.flatten(trial)
        keys = configs.flatten(base).keys() - {"init"}
        shared = {key: value for key, value in self._overrides.items() if key in keys}
        return self._job(base, stage.overrides, shared | {key: values[key] for key in stage.inherit})
