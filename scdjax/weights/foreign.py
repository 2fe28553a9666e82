"""Reading other programs' weights: PyTorch checkpoints and Hugging Face models. No code in a file is ever run."""

import collections
import io
import pickle
import re
import struct
import tarfile
from collections.abc import Mapping
from types import ModuleType
from typing import IO, Any

import numpy as np
from etils import epath

from scdjax.errors import UserError
from scdjax.weights.legacy_formats import (
    ForbiddenObjectError,
    is_legacy_stream,
    is_legacy_tar,
    read_legacy_stream,
    read_legacy_tar,
)
from scdjax.weights.model_file import read_tensors
from scdjax.weights.state import Tensors

# What training scripts store beside the weights: NumPy's scores and palettes, and mmengine's logs and configs. A
# HistoryBuffer refers to its own methods through `getattr`.
_BESIDE_THE_WEIGHTS = (
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
    "numpy.dtype",
    "numpy.ndarray",
    "mmengine.logging.history_buffer.HistoryBuffer",
    "builtins.getattr",
)
_PLAIN_VALUES = ("_codecs.encode", "builtins.set", "collections.Counter", "torch.Size", "torch.device")
"""What PyTorch's own safe reader allows too."""
_CONFIGS = ("mmengine.config.config.ConfigDict", "mmcv.utils.config.ConfigDict")
_SAVE_IT_AGAIN = (
    "If you trust it, load it in PyTorch yourself and save its state dict alone, with torch.save's defaults."
)
# What the readers of pickle, zip and tar raise on bytes that make no sense.
_NONSENSE = (
    pickle.UnpicklingError, tarfile.TarError, struct.error, RuntimeError, EOFError, LookupError, ValueError, TypeError,
    AttributeError, AssertionError, OverflowError, MemoryError,
)  # fmt: skip


class _Skipped:
    """Stands in for a class or function whose result is not needed. It takes any arguments, and does nothing."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


class _SkippedConfig:
    """The same for a subclass of dict, which PyTorch fills only if it is a plain one."""

    def __new__(cls, *arguments: object) -> Any:
        return collections.OrderedDict()


def import_torch() -> ModuleType:
    """PyTorch, which is an optional dependency."""
    try:
        import torch
    except ImportError:
        raise UserError("A .pth file needs PyTorch: `pip install torch`. A .safetensors file does not.") from None
    return torch


def _load(file: IO[bytes]) -> object:
    if is_legacy_tar(file):
        return read_legacy_tar(file)
    stand_ins = dict.fromkeys(_BESIDE_THE_WEIGHTS, _Skipped) | dict.fromkeys(_CONFIGS, _SkippedConfig)
    if is_legacy_stream(file):
        return read_legacy_stream(file, stand_ins | dict.fromkeys(_PLAIN_VALUES, _Skipped))
    torch = import_torch()
    with torch.serialization.safe_globals([(stand_in, name) for name, stand_in in stand_ins.items()]):
        return torch.load(file, map_location="cpu", weights_only=True)


def _cause(error: Exception) -> str:
    """PyTorch raises the same types for a damaged file as for one that it refuses, so its words must tell."""
    text = f"GLOBAL {error}" if isinstance(error, ForbiddenObjectError) else str(error)
    if named := re.search(r"GLOBAL ([\w.]+)(?: was not| whose|$)", text):
        return f"holds more than tensors ({named[1]}), so loading it could run code. {_SAVE_IT_AGAIN}"
    if "TorchScript" in text:
        return f"is a TorchScript program, so loading it could run code. {_SAVE_IT_AGAIN}"
    if f"Unsupported operand {pickle.FRAME[0]}" in text:
        return f"uses pickle protocol 4 or later, which PyTorch cannot read safely. {_SAVE_IT_AGAIN}"
    return "is damaged, or is no PyTorch checkpoint. Download or copy it again."


def _array(value: Any) -> np.ndarray | None:
    if isinstance(value, np.ndarray):
        return value
    if not hasattr(value, "detach"):
        return None
    return (value.float() if value.dtype == import_torch().bfloat16 else value).detach().numpy()


def _unpickle(path: epath.Path) -> Tensors:
    with io.BytesIO(path.read_bytes()) as file:  # so that an OSError is the disk's, not a bad offset's
        try:
            content = _load(file)
        except _NONSENSE as error:
            raise UserError(f"{path} {_cause(error)}") from None
    for wrapper in ("state_dict", "model_state_dict", "model"):
        if isinstance(content, Mapping) and isinstance(content.get(wrapper), Mapping):
            content = content[wrapper]
    if not isinstance(content, Mapping):
        raise UserError(f"{path} holds no state dict.")
    return {str(key): array for key, value in content.items() if (array := _array(value)) is not None}


def read_state_dict(path: epath.Path) -> Tensors:
    """The tensors of a .safetensors or PyTorch file, without the wrappers of training scripts and of DataParallel."""
    state = read_tensors(path) if path.suffix == ".safetensors" else _unpickle(path)
    return {key.removeprefix("module."): value for key, value in state.items()}
