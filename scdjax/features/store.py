"""A frozen backbone's features, computed once."""

import contextlib
import hashlib
import os
import threading
from pathlib import Path

import numpy as np
import safetensors.numpy

from scdjax import runtime
from scdjax.cache import BudgetCache
from scdjax.features.compiled import Compiled
from scdjax.files import write_atomically
from scdjax.images.digests import digest
from scdjax.models.backbone import Backbone
from scdjax.weights.state import weights_digest

_VERSION = 1  # raise it when the same weights come to give other features

Pyramid = list[np.ndarray]


class FeatureStore:
    """Float16 pyramids, in memory up to one budget and on disk up to another, from which other runs read too.

    A file's name is a hash of the weights, the precision, and the pixels at the size at which they were encoded, so
    none is ever stale. The files that were used longest ago make room for new ones.
    """

    def __init__(self, backbone: Backbone, precision: str, memory: BudgetCache, *, disk_gb: float) -> None:
        compiled = Compiled(backbone, precision)
        self._encode = compiled.function(
            lambda network, images: [x.astype("float16") for x in network(images, compiled.dtype)]
        )
        identity = f"{_VERSION} {backbone.names} {compiled.dtype} {weights_digest(backbone)}"
        self._prefix = hashlib.sha256(identity.encode()).hexdigest()[:24]
        self._folder, self._memory = runtime.cache_dir() / "features", memory
        self._lock = threading.Lock()
        found = {}
        for path in self._folder.glob("*.safetensors"):
            with contextlib.suppress(FileNotFoundError):  # another run may be making room
                found[path] = path.stat()
        self._idle = {path: found[path].st_size for path in sorted(found, key=lambda path: found[path].st_mtime)}
        self._room = disk_gb * 2**30 - sum(self._idle.values())

    def __call__(self, image: np.ndarray, key: str | None = None) -> Pyramid:
        """`key` is the image's `digest`, if the caller has it."""
        key = key or digest(image)
        return self._memory.get(
            key, lambda: self._read_or_encode(image, self._folder / f"{self._prefix}-{key}.safetensors")
        )

    def _read_or_encode(self, image: np.ndarray, path: Path) -> Pyramid:
        with self._lock:
            self._idle.pop(path, None)
        with contextlib.suppress(FileNotFoundError, safetensors.SafetensorError):
            os.utime(path)
            stored = safetensors.numpy.load(path.read_bytes())
            return [stored[str(level)] for level in range(len(stored))]
        with self._lock:
            pyramid = [level[0] for level in self._encode(image[None])]
            content = safetensors.numpy.save({str(index): level for index, level in enumerate(pyramid)})
            while self._room < len(content) and self._idle:
                oldest = next(iter(self._idle))
                self._room += self._idle.pop(oldest)
                oldest.unlink(missing_ok=True)
            if self._room >= len(content):
                self._room -= len(content)
                write_atomically(path, content)
        return pyramid
