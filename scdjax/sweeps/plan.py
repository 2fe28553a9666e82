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
from scdjax.sweep import INHERITED, Stage

_SCORING = {"data": "", "split": "auto", "align": True, "limit": 0, "corruptions": False, "viewpoint": False}
_TINY = {"steps": 2, "batch_size": 8, "data.size": 32, "data.scenes": 10, "seed": 0, "data.fold": 0}
_SMALL: dict[str, dict[str, object]] = {
    "pretrain": {"model.encoder": "resnet18"},
    "finetune": {"model.encoder": "resnet18", "model.scope": 3},
    "warp": {"model.width": 0.125},
    "sacd": {"model.width": 0.125},
}


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def _take(settings: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {key: settings.pop(key) for key in list(settings) if key.startswith(prefix)}


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    folder: epath.Path
    """Named by a hash of the whole config, so that editing a sweep leaves its other trials finished."""
    config: ConfigDict
    scoring: dict[str, Any]
    """The `evaluate.*` keys. Jobs that differ only in these share one run."""
    settings: dict[str, Any]
    """What the sweep set, with stages by name."""
    published: dict[str, float]
    needs: tuple["Job", ...]

    @property
    def result_file(self) -> epath.Path:
        if self.scoring == _SCORING:
            return self.folder / "result.json"
        chosen = {key: value for key, value in self.scoring.items() if (key, value) != ("split", "auto")}
        return self.folder / f"result-{_hash(chosen)}.json"

    @property
    def result(self) -> dict[str, Any] | None:
        return json.loads(self.result_file.read_text()) if self.result_file.exists() else None

    def __str__(self) -> str:
        return " ".join([self.folder.name, *(f"{key}={value}" for key, value in self.settings.items())])


class Plan:
    """`overrides` win over what the sweep sets for a trial, and reach its stages where those leave the key open.

    `small` shrinks every run to a few steps of a tiny network, on one seed and fold.
    """

    def __init__(self, name: str, workdir: epath.Path, overrides: Mapping[str, str], *, small: bool = False) -> None:
        self._workdir, self._beside, self._small = workdir, Path(name).parent, small
        self._overrides = dict(overrides)
        self._scoring = ({"evaluate.limit": 2} if small else {}) | _take(self._overrides, "evaluate.")
        self._known: dict[epath.Path, Job] = {}
        module = configs.read_file(name)
        if "get_sweep" not in module:
            raise UserError(f"{name} must define get_sweep(): see docs/configs.md.")
        try:
            declared = list(module["get_sweep"]())
        except Exception as error:
            raise UserError(f"get_sweep() of {name} failed: {error!r}") from error
        if not declared:
            raise UserError(f"get_sweep() of {name} gives no trials.")
        base = configs.load(name, self._overrides)
        self.trials = list(dict.fromkeys(self._trial(base, dict(settings)) for settings in declared))
        self.stages = [job for job in self._known.values() if job not in self.trials]

    @property
    def jobs(self) -> list[Job]:
        return self.trials + self.stages

    def _load(self, name: str) -> ConfigDict:
        return configs.load(file if (file := self._beside / name).is_file() else name)

    def _given(self, base: ConfigDict) -> dict[str, Any]:
        """The overrides that this config has a key for."""
        keys = configs.flatten(base)
        return {key: value for key, value in self._overrides.items() if key in keys}

    def _shrunk(self, base: ConfigDict) -> dict[str, Any]:
        tiny = _TINY | _SMALL.get(base.task, {}) if self._small else {}
        return {key: self._overrides.get(key, value) for key, value in tiny.items()}

    def _trial(self, base: ConfigDict, settings: dict[str, Any]) -> Job:
        published = _take(settings, "published.")
        shown = dict(settings)
        scoring = configs.override(ConfigDict({"evaluate": _SCORING}), _take(settings, "evaluate.") | self._scoring)
        settings.pop("name", None)
        if "config" in settings:
            data = {key: value for key, value in configs.flatten(base).items() if key in (*INHERITED, "data.scenes")}
            base = configs.override(self._load(settings.pop("config")), data)
        forced = self._shrunk(base) | self._given(base)
        shown |= {key: value for key, value in forced.items() if key in shown}
        return self._job(base, settings | forced, shown, scoring.evaluate.to_dict(), published)

    def _stage(self, stage: Stage, trial: ConfigDict) -> Job:
        base, values = self._load(stage.config), configs.flatten(trial)
        settings = self._given(base) | {key: values[key] for key in stage.inherit} | dict(stage.overrides)
        settings |= self._shrunk(base)
        if "init" not in stage.overrides:
            settings.pop("init", None)
        return self._job(base, settings, stage.overrides, _SCORING, {})

    def _job(
        self,
        base: ConfigDict,
        settings: Mapping[str, Any],
        shown: Mapping[str, Any],
        scoring: dict[str, Any],
        published: dict[str, float],
    ) -> Job:
        config = configs.override(base, {key: value for key, value in settings.items() if not isinstance(value, Stage)})
        needs = {key: self._stage(value, config) for key, value in settings.items() if isinstance(value, Stage)}
        identity = configs.flatten(config) | {key: job.folder.name for key, job in needs.items()}
        usual = configs.flatten(configs.defaults(config.task))
        identity = {key: x for key, x in identity.items() if key not in configs.SINCE_VERSION_1 or x != usual[key]}
        job = Job(
            self._workdir / f"{config.task}-{_hash(identity)}",
            configs.override(config, {key: job.folder for key, job in needs.items()}),
            scoring,
            {key: str(value) if isinstance(value, Stage | tuple | list) else value for key, value in shown.items()},
            published,
            tuple(needs.values()),
        )
        return self._known.setdefault(job.result_file, job)
