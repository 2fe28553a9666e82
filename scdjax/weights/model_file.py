"""The portable model file: safetensors, with all that is needed to run it in the header."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import safetensors.numpy
from etils import epath

from scdjax import files
from scdjax.errors import UserError
from scdjax.images.sizing import Sizing
from scdjax.models.registry import Architecture, build
from scdjax.weights.state import Tensors, assign, tensors

FORMAT_VERSION = 1
FILE_NAME = "model.safetensors"
_HEADER, _CARRIED = "scdjax", "carried/"


@dataclasses.dataclass
class Model:
    """A network with its preprocessing and threshold."""

    network: Any
    architecture: Architecture
    sizing: Sizing
    threshold: float = 0.5
    fold: int | None = None
    """The fold that training held out."""
    unused_weights: Tensors = dataclasses.field(default_factory=dict)
    """Entries of an imported checkpoint that the network does not use, kept for export."""


def serialize(arrays: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None) -> bytes:
    # safetensors writes an array's memory as it lies, so a transposed view must be copied.
    return safetensors.numpy.save({name: np.asarray(value, order="C") for name, value in arrays.items()}, metadata)


def save(model: Model, path: files.PathLike) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "architecture": dict(model.architecture),
        "preprocessing": {"view": model.sizing.mode, "size": model.sizing.size},
        "threshold": model.threshold,
        "fold": model.fold,
    }
    arrays = tensors(model.network) | {_CARRIED + key: value for key, value in model.unused_weights.items()}
    files.write_atomically(path, serialize(arrays, {_HEADER: json.dumps(header)}))


def locate(path: files.PathLike) -> epath.Path:
    """The file itself, or a run folder's model."""
    found = files.resolve(path)
    if (found / "config.json").exists() and not (found / FILE_NAME).exists():
        raise UserError(f"The run in {path} has no {FILE_NAME} yet. Run its train command again to finish it.")
    found = found / FILE_NAME if found.is_dir() else found
    if not found.exists():
        raise UserError(f"{found} does not exist. Name a run folder or a model file.")
    return found


@contextmanager
def _opened(path: epath.Path) -> Iterator[Any]:
    with TemporaryDirectory() as scratch:
        local = path.copy(Path(scratch) / FILE_NAME) if files.is_remote(path) else path
        try:
            with safetensors.safe_open(str(local), "numpy") as file:
                yield file
        except safetensors.SafetensorError as error:
            raise UserError(
                f"{path} is no whole safetensors file ({error}). For PyTorch's, use `scdjax import`."
            ) from None


def read_tensors(path: epath.Path) -> Tensors:
    with _opened(path) as file:
        return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def read_header(path: epath.Path) -> dict[str, Any] | None:
    """None for a safetensors file of another program."""
    with _opened(path) as file:
        return json.loads((file.metadata() or {}).get(_HEADER, "null"))


def load(path: files.PathLike) -> Model:
    file = locate(path)
    if (header := read_header(file)) is None:
        raise UserError(f"{file} holds weights alone. Make a model of them with `scdjax import`.")
    if header["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"{file} was written by a newer scdjax (format {header['format_version']}). Upgrade to read it."
        )
    arrays, network = read_tensors(file), build(header["architecture"])
    carried = {name.removeprefix(_CARRIED): arrays.pop(name) for name in list(arrays) if name.startswith(_CARRIED)}
    assign(network, arrays, file)
    sizing = Sizing(header["preprocessing"]["view"], header["preprocessing"]["size"])
    return Model(network, header["architecture"], sizing, header["threshold"], header["fold"], carried)
