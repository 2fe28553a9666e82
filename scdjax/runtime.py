"""Process-wide settings that must precede JAX's first computation."""

import ctypes
import functools
import os
import platform
from pathlib import Path

from scdjax.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def cache_dir() -> Path:
    """Where compiled programs and frozen features are kept. It is safe to delete."""
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")) / "scdjax"
    return Path(os.environ.get("SCDJAX_CACHE", default)).expanduser()


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    """The allocator to tune, unless the user has done so through a MALLOC_* variable."""
    ours = platform.libc_ver()[0] == "glibc" and not any(name.startswith("MALLOC_") for name in os.environ)
    return ctypes.CDLL(None) if ours else None


def keep_freed_memory() -> None:
    """Makes glibc reuse large blocks.

    XLA allocates a CPU program's scratch space on every call. By default glibc maps such blocks afresh, and the
    page faults then cost about as much as the arithmetic.
    """
    if libc := _glibc():
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)):
            libc.mallopt(option, value)


def follow_scratch(size: int, last: int) -> int:
    """Where the next block of `size` bytes will lie. If that is not where the `last` one lay, returns freed memory.

    A small block beside a freed one can leave a hole just too small for the next, once aligned. With freed memory kept,
    a run would come to hold two or three.
    """
    if not (libc := _glibc()):
        return last
    libc.malloc.restype = ctypes.c_void_p
    place = libc.malloc(ctypes.c_size_t(size + 1024)) or 0
    libc.free(ctypes.c_void_p(place))
    if abs(place - last) > max(size // 4, 2**28):
        libc.malloc_trim(0)
    return place


@functools.cache
def configure() -> None:
    """Tunes the allocator and turns on the persistent compilation cache, unless JAX already has one."""
    keep_freed_memory()
    import jax

    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def join_hosts(detect: bool, coordinator: str | None, processes: int | None, index: int | None) -> None:
    """Starts JAX's distributed runtime, if asked to. Only `detect` lets JAX look for a cluster."""
    explicit = [value is not None for value in (coordinator, processes, index)]
    if not detect and not any(explicit):
        return
    if not detect and not all(explicit):
        raise UserError("Give --coordinator, --num-processes and --process-id together, or --distributed.")
    import jax

    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            index,
            cluster_detection_method=None if detect else "deactivate",
            coordinator_bind_address=coordinator
            if coordinator and coordinator.startswith(("127.", "localhost:"))
            else None,
        )
    except ValueError as error:
        raise UserError(
            f"The hosts cannot be joined: {error} Check --coordinator, --num-processes and --process-id."
        ) from None
