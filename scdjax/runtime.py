"""Process-wide settings that must precede JAX's first computation."""

import ctypes
import functools
import os
import platform
import sys
from pathlib import Path

from scdjax.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
TUNABLES = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


def cache_dir() -> Path:
    """Where compiled programs and frozen features are kept. It is safe to delete."""
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")) / "scdjax"
    return Path(os.environ.get("SCDJAX_CACHE", default)).expanduser()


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


def return_freed_memory() -> None:
    if libc := _glibc():
        libc.malloc_trim(0)


def restart_with_tunables() -> None:
    """Starts this process again with the one allocator setting that cannot be made later.

    glibc's thread caches hold on to the slivers that it cuts from an aligned block. The freed block is then just too
    small for the next step's, and the heap comes to hold two or three of them.
    """
    if _glibc() and "GLIBC_TUNABLES" not in os.environ:
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | TUNABLES)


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
