"""Who may write to a run folder: one process at a time, and only with the config that it was started with."""

import contextlib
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
from scdjax.config import flatten
from scdjax.errors import UserError, listing

log = logging.getLogger(__name__)
FORMAT_VERSION = 1
_RESULTS = ("metrics.jsonl", "model.safetensors", "report.html", "checkpoints/[0-9]*")


@contextlib.contextmanager
def locked(folder: epath.Path) -> Iterator[None]:
    """The lock dies with its process. Object stores have none."""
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


def earlier_config(folder: epath.Path, config: ConfigDict) -> ConfigDict | None:
    """The config of the run in the folder, if there is one. It may differ from `config` in its length alone."""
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
    old, new = flatten(stored), flatten(_as_stored(config))
    changed = [key for key in old if key not in ("steps", "epochs") and old[key] != new.get(key)]
    if changed:
        raise UserError(
            f"{folder} holds a run with a different config. Name another folder, or go back to:"
            + listing(f"{key}={old[key]} (now {new.get(key)})" for key in changed)
        )
    return ConfigDict(stored)


def warn_of_seen_tests(config: ConfigDict) -> None:
    """Says so if the run that this one starts from was trained on this one's test pairs."""
    data = _as_stored(config)["data"]
    for init in config.init.split("+"):
        file = files.resolve(init) / "config.json"
        seen = json.loads(file.read_text()).get("data", {}) if file.exists() else {}
        shared = seen.get("path") == data["path"] and data["split"] != "all"
        if shared and (seen["split"] == "all" or seen["fold"] != data["fold"]):
            log.warning("%s was trained on this run's test pairs. Give both runs one data.fold and data.split.", init)


def write_config(folder: epath.Path, config: ConfigDict) -> None:
    stored = {"format_version": FORMAT_VERSION, **_as_stored(config)}
    files.write_atomically(folder / "config.json", json.dumps(stored, indent=2) + "\n")
