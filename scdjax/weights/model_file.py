"""The portable model file: safetensors, with all that is needed to run it in the header."""

import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping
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
from scdjax.models.backbone import up_to_cell
from scdjax.models.encoder import ENCODERS, encoders_in
from scdjax.models.registry import NETWORKS, build, complete
from scdjax.plugins import HOW_TO_ADD, Registry
from scdjax.weights import version1
from scdjax.weights.model import HeldOut, Model
from scdjax.weights.state import Tensors, assign, tensors

FORMAT_VERSION = 2
FILE_NAME = "model.safetensors"
_HEADER = "scdjax"
_UNUSED, _ALIGNER = "carried/", "aligner/"  # prefixes of the tensors that are not the network's
_TRAINED_ON = "fingerprints/trained_on"
_REGISTRIES: dict[str, Registry[Any]] = {"network": NETWORKS, "encoder": ENCODERS}


def serialize(arrays: Mapping[str, np.ndarray], metadata: dict[str, str] | None = None) -> bytes:
    # safetensors writes an array's memory as it lies, so a transposed view must be copied.
    return safetensors.numpy.save({name: np.asarray(value, order="C") for name, value in arrays.items()}, metadata)


def _plugins(model: Model) -> dict[str, str]:
    """The module that defined each part from outside the package. It is for messages alone, and is never imported."""
    encoders = [*encoders_in(model.network), *([model.alignment_encoder] if model.alignment_encoder else [])]
    parts = [("network", model.architecture["network"]), *(("encoder", encoder.name) for encoder in encoders)]
    return {f"{kind} {name}": module for kind, name in parts if (module := _REGISTRIES[kind].plugin_of(name))}


def _require_plugins(plugins: Mapping[str, str], file: epath.Path) -> None:
    for part, module in plugins.items():
        kind, name = part.split(" ", 1)
        if name not in _REGISTRIES[kind]:
            mend = "run the code that registers it" if module == "__main__" else HOW_TO_ADD.replace("MODULE", module)
            raise UserError(f"{file} needs the {kind} {name!r} from the plug-in {module}, which is not loaded: {mend}.")


def save(model: Model, path: files.PathLike, *, without: str | tuple[str, ...] = ()) -> None:
    """Weights whose names start with `without` are left out, and must be given to `load` as `missing`."""
    header = {
        "format_version": FORMAT_VERSION,
        "architecture": complete(model.architecture),
        "sizing": dataclasses.asdict(model.sizing),
        "threshold": model.threshold,
        "alignment": model.alignment,
        "alignment_encoder": model.alignment_encoder and model.alignment_encoder.name,
        "held_out": dataclasses.asdict(model.held_out),
        "bands": model.bands,
        "plugins": _plugins(model),
    }
    arrays = tensors(model.network) | {_UNUSED + key: value for key, value in model.unused_weights.items()}
    if model.trained_on is not None:
        arrays[_TRAINED_ON] = model.trained_on
    if model.alignment_encoder:
        arrays |= {_ALIGNER + key: value for key, value in tensors(model.alignment_encoder).items()}
    arrays = {name: value for name, value in arrays.items() if not name.startswith(without)}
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


def network_in(path: files.PathLike) -> str | None:
    """The name of the network in a run or a model file. None for anything else, which is not looked into."""
    found = files.resolve(path)
    file = found / FILE_NAME if found.is_dir() else found
    header = read_header(file) if file.suffix == ".safetensors" and file.exists() else None
    return header["architecture"]["network"] if header else None


def load(path: files.PathLike, *, missing: Callable[[Model], Tensors] = lambda model: {}) -> Model:
    file = locate(path)
    if (header := read_header(file)) is None:
        raise UserError(f"{file} holds weights alone. Make a model of them with `scdjax import`.")
    if header["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"{file} was written by a newer scdjax (format {header['format_version']}). Upgrade to read it."
        )
    if header["format_version"] == 1:
        header = version1.upgraded_header(header)
    _require_plugins(header["plugins"], file)
    arrays = read_tensors(file)

    def take(prefix: str) -> Tensors:
        return {name.removeprefix(prefix): arrays.pop(name) for name in list(arrays) if name.startswith(prefix)}

    model = Model(
        build(header["architecture"]),
        header["architecture"],
        Sizing(**header["sizing"]),
        header["threshold"],
        alignment=header["alignment"],
        alignment_encoder=header["alignment_encoder"] and up_to_cell(header["alignment_encoder"]),
        held_out=HeldOut(**header["held_out"]),
        bands=header["bands"] and tuple(header["bands"]),
        trained_on=arrays.pop(_TRAINED_ON, None),
        unused_weights=take(_UNUSED),
    )
    if model.alignment_encoder:
        assign(model.alignment_encoder, take(_ALIGNER), file)
    assign(model.network, missing(model) | arrays, file)
    return model
