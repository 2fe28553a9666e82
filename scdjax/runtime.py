"""Settings of the whole process. The library leaves them alone; the command line sets them, and a script may."""

import contextlib
import ctypes
import io
import logging
import os
import platform
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_UNREADABLE_PROGRAM = r"Error reading persistent compilation cache entry for '(\w+)"
_tuned: list[ctypes.CDLL] = []
"""glibc, once `keep_freed_memory` has tuned it."""


def cache_dir() -> Path:
    """Where compiled programs and frozen features are kept. It is safe to delete."""
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")) / "scdjax"
    return Path(os.environ.get("SCDJAX_CACHE", default)).expanduser()


def keep_freed_memory() -> None:
    """Makes glibc reuse large blocks, unless the user has tuned it through a MALLOC_* variable.

    XLA allocates a CPU program's scratch space on every call. By default glibc maps such blocks afresh, and the
    page faults then cost about as much as the arithmetic.
    """
    if not _tuned and platform.libc_ver()[0] == "glibc" and not any(name.startswith("MALLOC_") for name in os.environ):
        _tuned.append(libc := ctypes.CDLL(None))
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)):
            libc.mallopt(option, value)
        libc.malloc.restype = ctypes.c_void_p


def map_memory_ahead(size: int) -> None:
    """Has the heap's next `size` bytes mapped by another thread, as while Python imports and a core is idle.

    In a virtual machine, the first write to a gigabyte takes most of a second. Only memory that is kept gains.
    """

    def write_and_free(libc: ctypes.CDLL) -> None:
        if place := libc.malloc(ctypes.c_size_t(size)):
            ctypes.memset(place, 0, size)
            libc.free(ctypes.c_void_p(place))

    for libc in _tuned:
        threading.Thread(target=write_and_free, args=(libc,), daemon=True).start()


def follow_scratch(size: int, last: int) -> int:
    """Where the next block of `size` bytes will lie. If that is not where the `last` one lay, returns freed memory.

    A small block beside a freed one can leave a hole just too small for the next, once aligned. With freed memory kept,
    a run would come to hold two or three.
    """
    if not _tuned:
        return last
    (libc,) = _tuned
    place = libc.malloc(ctypes.c_size_t(size + 1024)) or 0
    libc.free(ctypes.c_void_p(place))
    if abs(place - last) > max(size // 4, 2**28):
        libc.malloc_trim(0)
    return place


class _StandardError(logging.StreamHandler):
    """Writes to whatever `sys.stderr` is at the time."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)


def _drop_unreadable_programs(folder: Path) -> None:
    """JAX only warns of a cache entry that a kill cut short, and never replaces it. It does write a missing one."""
    show = warnings.showwarning

    def drop_or_show(message: Warning | str, *details: Any, **named: Any) -> None:
        if not (match := re.match(_UNREADABLE_PROGRAM, str(message))):
            return show(message, *details, **named)
        for entry in folder.glob(f"{match[1]}-*"):  # the warning names the function, but not which of its entries
            entry.unlink(missing_ok=True)

    warnings.filterwarnings("always", _UNREADABLE_PROGRAM)
    warnings.showwarning = drop_or_show


def configure_process() -> None:
    """Sets this process up as the command line does. Call it first, in a script that has its process to itself.

    It keeps compiled programs on disk, unless JAX has a cache already; makes glibc keep freed memory, which speeds up
    work on a CPU; prints the library's progress messages; escapes a file's name that the terminal cannot encode;
    and turns off Pillow's warnings of large images, for which the library has its own limit, and of damaged tags.

    Example:
        >>> scdjax.configure_process()  # doctest: +SKIP
    """
    keep_freed_memory()
    import jax
    from PIL import Image

    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        _drop_unreadable_programs(cache_dir() / "compiled")
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    warnings.filterwarnings("ignore", "(Possibly c|C)orrupt EXIF data")
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("scdjax")
    if not any(isinstance(handler, _StandardError) for handler in log.handlers):
        log.setLevel(logging.INFO)
        log.addHandler(_StandardError())


@contextlib.contextmanager
def as_if_missing(module: str) -> Iterator[None]:
    """Importing `module` fails meanwhile, unless it has been imported already."""
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules[module] is None:
            del sys.modules[module]


@contextlib.contextmanager
def root_logger_kept() -> Iterator[None]:
    """absl, which orbax and TFDS log through, gives a root logger without handlers one for good. This one stands in."""
    if logging.root.handlers:
        yield
        return
    stand_in = _StandardError()
    stand_in.setLevel(logging.WARNING)
    stand_in.addFilter(lambda record: not logging.getLogger(record.name.partition(".")[0]).handlers)
    logging.root.addHandler(stand_in)
    try:
        yield
    finally:
        logging.root.removeHandler(stand_in)
