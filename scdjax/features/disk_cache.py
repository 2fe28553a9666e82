"""Arrays that are slow to compute, kept on disk within a budget, where other runs find them too."""

import contextlib
import os
import threading
from collections.abc import Callable

import numpy as np
import safetensors.numpy

from scdjax import runtime
from scdjax.files import write_atomically


class DiskCache:
    """A key must name all that the arrays depend on. The files that were used longest ago make room for new ones."""

    def __init__(self, gigabytes: float) -> None:
        self._folder, self._lock = runtime.cache_dir() / "features", threading.Lock()
        found = {}
        for path in self._folder.glob("*.safetensors"):
            with contextlib.suppress(FileNotFoundError):  # another run may be making room
                found[path] = path.stat()
        self._idle = {path: found[path].st_size for path in sorted(found, key=lambda path: found[path].st_mtime)}
        self._room = gigabytes * 2**30 - sum(self._idle.values())

    def get(self, key: str, make: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
        path = self._folder / f"{key}.safetensors"
        with self._lock:
            self._idle.pop(path, None)
        with contextlib.suppress(FileNotFoundError, safetensors.SafetensorError):
            os.utime(path)
            stored = safetensors.numpy.load(path.read_bytes())
            return [stored[str(index)] for index in range(len(stored))]
        arrays = make()
        content = safetensors.numpy.save({str(index): np.asarray(x, order="C") for index, x in enumerate(arrays)})
        with self._lock:
            while self._room < len(content) and self._idle:
                oldest = next(iter(self._idle))
                self._room += self._idle.pop(oldest)
                oldest.unlink(missing_ok=True)
            if self._room >= len(content):
                self._room -= len(content)
                write_atomically(path, content)
        return arrays
