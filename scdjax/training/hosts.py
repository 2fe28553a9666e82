"""How the hosts of a run come to one decision. Every host must call each of these at the same point."""

import contextlib
import hashlib
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from scdjax.errors import UserError


def check_joined() -> None:
    """On a pod, libtpu connects the workers whether or not JAX's own runtime was started."""
    if jax.process_count() > 1 and not jax.distributed.is_initialized():
        raise UserError(
            f"This is one of {jax.process_count()} hosts, which have not been joined. Give --distributed on each, or "
            "in Python call jax.distributed.initialize() first."
        )


def check_same_data(digest: str) -> None:
    """Each host reads its own copy."""
    if jax.process_count() > 1:
        digests = multihost_utils.process_allgather(np.frombuffer(hashlib.sha256(digest.encode()).digest(), np.uint8))
        if len(others := np.flatnonzero((digests != digests[0]).any(1))):
            raise UserError(f"Process {others[0]} has other training data than process 0. Copy data.path there again.")


def from_first[Tree](arrays: Tree) -> Tree:
    """Process 0's values. The others give arrays of the same shapes."""
    if jax.process_count() == 1:
        return arrays
    return jax.tree.map(lambda x, like: np.asarray(x, like.dtype), multihost_utils.broadcast_one_to_all(arrays), arrays)


def text_from_first(text: str) -> str:
    if jax.process_count() == 1:
        return text
    content = np.frombuffer(text.encode(errors="replace"), np.uint8)
    length = int(from_first(np.array(len(content), np.int32)))
    return from_first(np.resize(content, length)).tobytes().decode() if length else ""


@contextlib.contextmanager
def failing_with_first() -> Iterator[None]:
    """What process 0 does alone in here, and fails at, ends every host with its message. They would wait for ever."""
    try:
        yield
    except UserError as error:
        text_from_first(str(error))
        raise
    if message := text_from_first(""):
        raise UserError(message)


def agreed_signal(received: list[int], logging_now: bool) -> int:
    """The signal to stop for, or 0. Hosts must stop at one step, so they compare notes when they log."""
    mine = received[0] if received else 0
    if jax.process_count() == 1:
        return mine
    return int(multihost_utils.process_allgather(np.int32(mine)).max()) if logging_now else 0
