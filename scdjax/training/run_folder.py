"""Who may write to a run folder: one process at a time, and only with the config that it was started with."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import jax
from etils import epath
from ml_collections import ConfigDict

from scdjax import files
from scdjax.config import defaults, flatten, load, override
from scdjax.errors import UserError, listing
from scdjax.weights import version1
from scdjax.weights.model import Constants

log = logging.getLogger(__name__)
FORMAT_VERSION = 2
BEST_FILE = "best.safetensors"
_MAY_CHANGE = ("steps", "epochs", "eval_every", "patience")
_RESULTS = ("metrics.jsonl", "model.safetensors", BEST_FILE, "report.html", "checkpoints/[0-9]*")


@contextlib.contextmanager
def locked(folder: epath.Path) -> Iterator[None]:
    """The lock dies with its process. Object stores have none."""
    if odd := {"[", "\\"} & set(folder.as_posix()):
        raise UserError(
            f"Checkpoints cannot be read back from a path with {min(odd)} in it. Name another than {folder}."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        if not files.is_remote(folder) and jax.process_index() == 0:
            try:
                stack.enter_context(filelock.FileLock(Path(folder) / ".lock", timeout=0))
            except filelock.Timeout:
                raise UserError(
                    f"Another process is training in {folder}. Wait for it, or name another folder."
                ) from None
        yield


def _as_stored(config: ConfigDict) -> dict[str, Any]:
    """With absolute paths, so that the same command from another directory is not taken for the same run."""
    stored = json.loads(json.dumps(config.to_dict()))
    for section, key in ((stored, "init"), (stored["data"], "path")):
        if section[key] not in ("", "random", "imagenet") and Path(section[key]).expanduser().exists():
            section[key] = str(files.resolve(section[key]))
    return stored


@dataclasses.dataclass(frozen=True)
class StoredRun:
    folder: epath.Path
    config: ConfigDict
    constants: Constants

    def continued_by(self, config: ConfigDict) -> ConfigDict:
        """The config to go on with. It may differ from the stored one in its length and its validation's schedule."""
        old, new, usual = flatten(self.config), flatten(_as_stored(config)), flatten(defaults(config.task))
        # The command that started a run of version 1 knew nothing of these keys.
        kept = {key: old[key] for key in version1.CONFIG if new[key] == usual[key]}
        for key, former in version1.FORMER_DEFAULTS.get(config.task, {}).items():
            if old.get(key) == former and new.get(key) == flatten(load(config.task))[key]:
                kept[key] = former
        if changed := [key for key in old if key not in (*_MAY_CHANGE, *kept) and old[key] != new.get(key)]:
            raise UserError(
                f"{self.folder} holds a run with a different config. Name another folder, or go back to:"
                + listing(f"{key}={old[key]} (now {new.get(key)})" for key in changed)
            )
        return override(config, kept)


def read(folder: epath.Path) -> StoredRun | None:
    """The run in the folder, if there is one."""
    if not any(next(iter(folder.glob(pattern)), None) for pattern in _RESULTS):
        if (folder / "config.json").exists() and "format_version" not in (folder / "config.json").read_text():
            raise UserError(f"{folder} holds another program's config.json. Name another folder.")
        return None
    try:
        stored = json.loads((folder / "config.json").read_text())
        version = stored.pop("format_version")
    except (FileNotFoundError, KeyError, ValueError):
        raise UserError(
            f"{folder} holds files that a run would overwrite, but is no run. Name another folder."
        ) from None
    if version > FORMAT_VERSION:
        raise UserError(f"{folder} was written by a newer scdjax. Upgrade to resume it.")
    if version > 1:
        constants = Constants(**stored.pop("constants"))
        return StoredRun(folder, ConfigDict(stored), constants)
    for key, value in version1.CONFIG.items():
        section, name = key.split(".")
        stored.setdefault(section, {})[name] = value
    return StoredRun(folder, ConfigDict(stored), version1.CONSTANTS)


def warn_of_seen_tests(config: ConfigDict) -> None:
    """For a start from a run of version 1, which has no fingerprints: says so if it trained on these test pairs."""
    data = _as_stored(config)["data"]
    for init in config.init.split("+"):
        file = files.resolve(init) / "config.json"
        seen = json.loads(file.read_text()).get("data", {}) if file.exists() else {}
        shared = seen.get("path") == data["path"] and data["split"] != "all"
        if shared and (seen["split"] == "all" or seen["fold"] != data["fold"]):
            log.warning("%s was trained on this run's test pairs. Give both runs one data.fold and data.split.", init)


def write(folder: epath.Path, config: ConfigDict, constants: Constants) -> None:
    stored = {"format_version": FORMAT_VERSION, **_as_stored(config), "constants": dataclasses.asdict(constants)}
    files.write_atomically(folder / "config.json", json.dumps(stored, indent=2) + "\n")
