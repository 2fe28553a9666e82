"""Orbax checkpoints: written in the background, whole or not at all, and free of any device layout.

Process 0 alone writes and reads them, and hands what it read to the others. So hosts cannot resume from different
steps, as they would if one saw a stale listing of the folder, or failed to read a file.
"""

import contextlib
import dataclasses
import json
import logging
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from etils import epath

from scdjax import runtime
from scdjax.errors import UserError
from scdjax.training import hosts
from scdjax.training.step import State, to_host
from scdjax.training.storage_errors import cause, is_damage, mend
from scdjax.training.validation import Progress
from scdjax.weights.state import check_fit

with runtime.root_logger_kept():
    import orbax.checkpoint as ocp

log = logging.getLogger(__name__)
FORMAT_VERSION = 2


def _by_path(tree: Any) -> dict[str, Any]:
    """Each array under its dotted path. Version 1 nested them otherwise, under the same paths."""
    return {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in jax.tree.leaves_with_path(tree)}


class _Store:
    """Keeps the newest two, so that one is left if the newest is damaged."""

    def __init__(self, folder: epath.Path, data_digest: str, data_path: str) -> None:
        """`data_digest` stands for the training data, in which a checkpoint's position has its meaning."""
        self._folder, self._data_digest, self._data_path = folder, data_digest, Path(data_path).expanduser()
        with self._writing():
            folder.mkdir(exist_ok=True)
        alone = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, cleanup_tmp_directories=True, create=False, multiprocessing_options=alone
        )
        self._manager = ocp.CheckpointManager(folder, options=options)

    def save(self, state: State, progress: Progress) -> None:
        notes = {
            "format_version": FORMAT_VERSION,
            "data": self._data_digest,
            "validation": dataclasses.asdict(progress),
        }
        parts = ocp.args.Composite(state=ocp.args.StandardSave(_by_path(state)), notes=ocp.args.JsonSave(notes))
        with self._writing():
            self._manager.save(int(state["step"]), args=parts, force=True)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """A background save's failure comes out of the next call, with the type that the store's client gives it."""
        try:
            yield
        except Exception as error:
            raise UserError(
                f"A checkpoint could not be written to {self._folder} ({cause(error)}). Earlier ones are kept. "
                + mend(error)
            ) from None

    def restore(self, initial: State) -> tuple[State, Progress]:
        """The newest state that can be read, or `initial` in a new run."""
        steps = sorted(self._manager.all_steps(), reverse=True)
        parts = ocp.args.Composite(state=ocp.args.StandardRestore(), notes=ocp.args.JsonRestore())
        for place, step in enumerate(steps):
            try:
                restored = self._manager.restore(step, args=parts)
            except Exception as error:  # each layer under orbax has its own errors for a damaged file
                if not is_damage(error):
                    raise UserError(
                        f"The checkpoint {self._folder / str(step)} could not be read ({cause(error)}). Nothing was "
                        f"changed. {mend(error)}"
                    ) from None
                log.warning("The checkpoint of step %d is damaged (%s).", step, cause(error))
                continue
            state, notes = restored["state"], restored["notes"]
            if notes["format_version"] > FORMAT_VERSION:
                raise UserError(f"{self._folder} was written by a newer scdjax. Upgrade to resume it.")
            if notes["data"] != self._data_digest:
                if notes["format_version"] > 1 or self._data_changed_since(step):
                    raise UserError(
                        f"The training data has changed since {self._folder} was saved. Train in a new folder."
                    )
                log.warning("This release reads the run's data otherwise than 0.1.0 did: see CHANGELOG.md.")
            state = self._shaped_like(initial, _by_path(state))
            self._set_aside(steps[:place])
            log.info("Resuming from step %d.", step)
            return state, Progress(**notes.get("validation", {}))
        if steps:
            raise UserError(f"No checkpoint in {self._folder} can be read. Move that folder away to start again.")
        return initial, Progress()

    def _data_changed_since(self, step: int) -> bool:
        """By the files' times. Version 1 misread some kinds of file, so its digest may differ though they do not."""
        saved, root = self._manager.metadata(step).commit_timestamp_nsecs or 0, self._data_path
        return not root.is_dir() or any(path.lstat().st_mtime_ns > saved for path in (root, *root.rglob("*")))

    def _shaped_like(self, initial: State, stored: dict[str, Any]) -> State:
        expected = _by_path(initial)
        check_fit({name: np.shape(x) for name, x in expected.items()}, jax.tree.map(np.asarray, stored), self._folder)
        return jax.tree.unflatten(
            jax.tree.structure(initial), [np.asarray(stored[k], x.dtype) for k, x in expected.items()]
        )

    def _set_aside(self, steps: list[int]) -> None:
        for step in steps:
            (self._folder / str(step)).rename(self._folder.parent / f"damaged-{step}-{uuid.uuid4().hex[:6]}")
        if steps:
            self._manager.reload()

    def wait(self) -> None:
        """Until the last save is whole."""
        with self._writing():
            self._manager.wait_until_finished()

    def close(self) -> None:
        with self._writing():
            self._manager.close()


class Checkpoints:
    """The store, as every host of a run calls it."""

    def __init__(self, folder: epath.Path, data_digest: str, data_path: str) -> None:
        with hosts.failing_with_first():
            self._store = _Store(folder, data_digest, data_path) if jax.process_index() == 0 else None

    def restore(self, initial: State) -> tuple[State, Progress]:
        with hosts.failing_with_first():
            state, progress = self._store.restore(initial) if self._store else (initial, Progress())
        notes = hosts.text_from_first(json.dumps(dataclasses.asdict(progress)))
        return hosts.from_first(state), Progress(**json.loads(notes))

    def save(self, state: State, progress: Progress) -> None:
        with hosts.failing_with_first():
            if self._store:
                self._store.save(to_host(state), progress)

    def wait(self) -> None:
        with hosts.failing_with_first():
            if self._store:
                self._store.wait()

    def close(self) -> None:
        if self._store:
            self._store.close()
