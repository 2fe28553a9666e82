"""PyTorch's first file format, a tar archive, in which torchvision's ResNets were long published.

PyTorch reads it through unrestricted pickle alone. Here a pickle can name nothing but the parts of a state dict.
"""

import collections
import math
import pickle
import struct
import tarfile
from typing import IO, Any

import numpy as np

_DTYPES = {
    "Double": "<f8", "Float": "<f4", "Half": "<f2",
    "Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1",
}  # fmt: skip
# The names of tensor and storage classes only stand for an element type.
_TYPE_NAMES = {f"{name}{kind}": code for name, code in _DTYPES.items() for kind in ("Storage", "Tensor")}
_PARAMETERS = {("torch.nn.parameter", "Parameter"), ("torch.autograd.variable", "Variable")}


class ForbiddenObjectError(pickle.UnpicklingError):
    """A pickle names this class or function, which is no part of a state dict."""


class _Parameter:
    """Its tensor comes as the first argument, or as the first entry of its state."""

    def __init__(self, data: object = None, *rest: object) -> None:
        self.data = data

    def __setstate__(self, state: tuple[object, ...]) -> None:
        self.data = state[0]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], tensors: dict[int, np.ndarray] | None = None) -> None:
        super().__init__(file, encoding="utf-8")
        self._tensors = tensors or {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if (module, name) in _PARAMETERS:
            return _Parameter
        if module in ("torch", "torch.cuda") and name in _TYPE_NAMES:
            return _TYPE_NAMES[name]
        raise ForbiddenObjectError(f"{module}.{name}")

    def persistent_load(self, key: Any) -> np.ndarray:
        return self._tensors[int(key)]


def _integers(file: IO[bytes], count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}q", file.read(8 * count))


def _read_storages(file: IO[bytes]) -> dict[int, np.ndarray]:
    storages = {}
    for _ in range(_Unpickler(file).load()):
        key, _device, code = _Unpickler(file).load()
        (count,), dtype = _integers(file, 1), np.dtype(code)
        storages[key] = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    for key, whole, start, count in _Unpickler(file).load():
        storages[key] = storages[whole][start : start + count]
    return storages


def _read_tensors(file: IO[bytes], storages: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    tensors = {}
    for _ in range(_Unpickler(file).load()):
        key, storage_key, _type = _Unpickler(file).load()
        (rank,) = struct.unpack("<i4x", file.read(8))
        shape, strides, (start,) = _integers(file, rank), _integers(file, rank), _integers(file, 1)
        storage = storages[storage_key]
        if math.prod(shape) > storage.size:
            raise ValueError("a tensor is larger than its storage")
        step = storage.itemsize
        # Unlike `as_strided`, this constructor checks that the view stays inside its buffer.
        tensors[key] = np.ndarray(shape, storage.dtype, storage, start * step, [n * step for n in strides]).copy()
    return tensors


def _unwrapped(value: object) -> object:
    if isinstance(value, dict):
        return {key: _unwrapped(entry) for key, entry in value.items()}
    return value.data if isinstance(value, _Parameter) else value


def is_legacy_tar(file: IO[bytes]) -> bool:
    """Whether the file starts with a tar header."""
    header = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    return header[257:262] == b"ustar"  # POSIX's magic word, and its place


def read_legacy_tar(file: IO[bytes]) -> object:
    """What was saved, with NumPy arrays for tensors. Nothing is extracted to disk."""
    with tarfile.open(fileobj=file, mode="r:") as archive:

        def member(name: str) -> IO[bytes]:
            if (content := archive.extractfile(name)) is None:
                raise KeyError(name)
            return content

        tensors = _read_tensors(member("tensors"), _read_storages(member("storages")))
        return _unwrapped(_Unpickler(member("pickle"), tensors).load())
