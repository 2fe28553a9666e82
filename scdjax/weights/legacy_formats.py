"""PyTorch's file formats from before 1.6: a tar archive, in which torchvision's ResNets were long published, and a
stream of pickles, which holds DGC-Net's and DR-TANet's weights.

PyTorch reads them through unrestricted pickle alone. Here a pickle can name nothing but the parts of a state dict.
"""

import collections
import io
import math
import pickle
import struct
import tarfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

_DTYPES = {
    "Double": "<f8", "Float": "<f4", "Half": "<f2",
    "Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?",
}  # fmt: skip
# The names of tensor and storage classes only stand for an element type.
_TYPE_NAMES = {f"{name}{kind}": code for name, code in _DTYPES.items() for kind in ("Storage", "Tensor")}
_PARAMETERS = {
    ("torch.nn.parameter", "Parameter"),
    ("torch.autograd.variable", "Variable"),
    ("torch._utils", "_rebuild_parameter"),
}
_STREAM_MAGIC = 0x1950A86A20F9469CFC6C.to_bytes(10, "little")  # the stream's first pickle is this number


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


def _view(storage: np.ndarray, start: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object) -> np.ndarray:
    if math.prod(shape) > storage.size:
        raise ValueError("a tensor is larger than its storage")
    step = storage.itemsize
    # Unlike `as_strided`, this constructor checks that the view stays inside its buffer.
    return np.ndarray(shape, storage.dtype, storage, start * step, [n * step for n in strides])


class _StreamUnpickler(_Unpickler):
    """Its tensors are views of `storages`, which are filled afterwards."""

    def __init__(self, file: IO[bytes], size: int, stand_ins: Mapping[str, object]) -> None:
        super().__init__(file)
        self._room, self._stand_ins = size, stand_ins
        self.storages: dict[str, np.ndarray] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return _view
        return self._stand_ins.get(f"{module.replace('__builtin__', 'builtins')}.{name}") or super().find_class(
            module, name
        )

    def persistent_load(self, key: Any) -> np.ndarray:
        _kind, code, name, _device, count, part = key
        if name not in self.storages:
            self._room -= count * np.dtype(code).itemsize
            if self._room < 0:
                raise ValueError("the storages are larger than the file")
            self.storages[name] = np.zeros(count, code)
        _, start, length = part or (None, 0, count)
        return self.storages[name][start : start + length]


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
        tensors[key] = _view(storages[storage_key], start, shape, strides).copy()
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


def is_legacy_stream(file: IO[bytes]) -> bool:
    start = file.read(32)
    file.seek(0)
    return _STREAM_MAGIC in start


def read_legacy_stream(file: IO[bytes], stand_ins: Mapping[str, object]) -> object:
    """What was saved, with NumPy arrays for tensors. `stand_ins` are called in place of what has their dotted names."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    for _ in ("magic number", "version", "the writer's machine"):
        _Unpickler(file).load()
    unpickler = _StreamUnpickler(file, size, stand_ins)
    content = unpickler.load()
    for name in _Unpickler(file).load():
        storage = unpickler.storages[name]
        if _integers(file, 1) != (storage.size,):
            raise ValueError("a storage has another size than was announced")
        storage[:] = np.frombuffer(file.read(storage.nbytes), storage.dtype, storage.size)
    return _unwrapped(content)
