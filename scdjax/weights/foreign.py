"""Reading other programs' weights: PyTorch checkpoints and Hugging Face models."""

import pickle
from collections.abc import Mapping
from types import ModuleType

import numpy as np
from etils import epath

from scdjax.errors import UserError
from scdjax.weights.model_file import read_tensors
from scdjax.weights.state import Tensors


def import_torch() -> ModuleType:
    try:
        import torch
    except ImportError:
        raise UserError("A .pth file needs PyTorch: `pip install torch`. A .safetensors file does not.") from None
    return torch


def _unpickle(path: epath.Path) -> Tensors:
    torch = import_torch()
    # Training scripts store NumPy scalars, such as a best score, beside the weights. These types run no code.
    scalar = np.float64(0).__reduce__()[0]
    harmless = [scalar, (scalar, "numpy.core.multiarray.scalar"), np.dtype, *(type(np.dtype(code)) for code in "fdil")]
    try:
        with path.open("rb") as file, torch.serialization.safe_globals(harmless):
            content = torch.load(file, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, IndexError, KeyError, ValueError):
        raise UserError(
            f"{path} is damaged, or holds more than tensors and so could run code. If you trust it, load it in "
            "PyTorch yourself and save its state dict alone."
        ) from None
    for wrapper in ("state_dict", "model_state_dict", "model"):
        if isinstance(content, Mapping) and isinstance(content.get(wrapper), Mapping):
            content = content[wrapper]
    if not isinstance(content, Mapping):
        raise UserError(f"{path} holds no state dict.")
    found = {str(key): value.detach() for key, value in content.items() if isinstance(value, torch.Tensor)}
    return {key: (value.float() if value.dtype == torch.bfloat16 else value).numpy() for key, value in found.items()}


def read_state_dict(path: epath.Path) -> Tensors:
    """Without the wrappers of training scripts and of DataParallel."""
    state = read_tensors(path) if path.suffix == ".safetensors" else _unpickle(path)
    return {key.removeprefix("module."): value for key, value in state.items()}
