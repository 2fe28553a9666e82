"""Process-wide settings that must precede JAX's first computation."""

import ctypes
import functools
import os
import platform
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def cache_dir() -> Path:
    """Where compiled programs and frozen features are kept. It is safe to delete."""
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")) / "scdjax"
    return Path(os.environ.get("SCDJAX_CACHE", default)).expanduser()


def keep_freed_memory() -> None:
    """Makes glibc reuse large blocks, unless the user has tuned it through a MALLOC_* variable.

    XLA allocates a CPU program's scratch space on every call. By default glibc maps such blocks afresh, and the
    page faults then cost about as much as the arithmetic.
    """
    if platform.libc_ver()[0] == "glibc" and not any(name.startswith("MALLOC_") for name in os.environ):
        libc = ctypes.CDLL(None)
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)):
            libc.mallopt(option, value)


@functools.cache
def configure() -> None:
    """Tunes the allocator and turns on the persistent compilation cache, unless JAX already has one."""
    keep_freed_memory()
    import jax

    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
