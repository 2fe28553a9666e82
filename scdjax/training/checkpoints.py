"""Orbax checkpoints: written in the background, whole or not at all, and free of any device layout."""

import contextlib
import logging
import uuid
from collections.abc import Iterator

import jax
import orbax.checkpoint as ocp
from etils import epath

from scdjax.errors import UserError
from scdjax.training.step import State

log = logging.getLogger(__name__)
FORMAT_VERSION = 1


class Checkpoints:
    """Keeps the newest two, so that one is left if the newest is damaged."""

    def __init__(self, folder: epath.Path, fingerprint: str) -> None:
        """`fingerprint` stands for the training data, in which a checkpoint's position has its meaning."""
        self._folder, self._fingerprint = folder, fingerprint
        options = ocp.CheckpointManagerOptions(max_to_keep=2, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(folder, options=options)

    def save(self, state: State, examples_seen: int) -> None:
        notes = {"format_version": FORMAT_VERSION, "data": self._fingerprint, "examples_seen": examples_seen}
        parts = ocp.args.Composite(state=ocp.args.StandardSave(state), notes=ocp.args.JsonSave(notes))
        with self._writing():
            self._manager.save(int(state["step"]), args=parts, force=True)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """A background save's failure comes out of the next call, as one of several types."""
        try:
            yield
        except (OSError, ValueError) as error:
            cause = str(error).partition(" [")[0].rpartition(": ")[2]
            raise UserError(
                f"A checkpoint could not be written to {self._folder}; earlier ones are kept. Free some space there "
                f"and run the same command again. ({cause})"
            ) from None

    def restore(self, template: State) -> State:
        """The newest state that can be read, or `template` in a new run."""
        steps = sorted(self._manager.all_steps(), reverse=True)
        parts = ocp.args.Composite(state=ocp.args.StandardRestore(template), notes=ocp.args.JsonRestore())
        for place, step in enumerate(steps):
            try:
                restored = self._manager.restore(step, args=parts)
            except Exception as error:  # each layer under orbax has its own errors for a damaged file
                log.warning("The checkpoint of step %d cannot be read (%s).", step, type(error).__name__)
                continue
            if restored["notes"]["format_version"] > FORMAT_VERSION:
                raise UserError(f"{self._folder} was written by a newer scdjax. Upgrade to resume it.")
            if restored["notes"]["data"] != self._fingerprint:
                raise UserError(f"The training data has changed since {self._folder} was saved. Train in a new folder.")
            self._set_aside(steps[:place])
            log.info("Resuming from step %d.", step)
            return restored["state"]
        if steps:
            raise UserError(f"No checkpoint in {self._folder} can be read. Move that folder away to start again.")
        return template

    def _set_aside(self, steps: list[int]) -> None:
        if not steps:
            return
        ocp.multihost.sync_global_processes("checkpoints read")
        if jax.process_index() == 0:
            for step in steps:
                (self._folder / str(step)).rename(self._folder.parent / f"damaged-{step}-{uuid.uuid4().hex[:6]}")
        ocp.multihost.sync_global_processes("checkpoints set aside")
        self._manager.reload()

    def close(self) -> None:
        """Waits for the last save."""
        with self._writing():
            self._manager.close()
