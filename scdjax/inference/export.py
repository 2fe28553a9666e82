"""`scdjax export` and `scdjax import`."""

import importlib
import io
from typing import Any

import numpy as np
from etils import epath

from scdjax import files
from scdjax.alignment.loading import default_settings
from scdjax.errors import UserError
from scdjax.geometry.window import Shape
from scdjax.inference.graph.detector import detector_graph
from scdjax.inference.loading import change_model
from scdjax.models.encoder import Encoder, encoder_spec, encoders_in
from scdjax.models.registry import NETWORKS
from scdjax.models.tanet import TANet
from scdjax.weights import model_file, pytorch
from scdjax.weights.foreign import import_torch
from scdjax.weights.importing import import_checkpoint, open_model
from scdjax.weights.model import Model
from scdjax.weights.pretrained import refold_stem
from scdjax.weights.state import Tensors, assign, tensors

# For each kind of graph: the module that writes it, and the extra that has its libraries.
_GRAPHS = {".onnx": ("to_onnx", "onnx"), ".pt2": ("to_torch", "torch")}


def _encoder(model: Model) -> Encoder:
    """The first trained encoder, taking the normalisation that its spec gives, as its PyTorch original does."""
    network = model.network
    found = [network.before] if isinstance(network, TANet) else encoders_in(network)
    if not found or len(found[0].widths) < len(encoder_spec(found[0].name).widths):
        raise UserError(f"A {model.architecture['network']} model has no whole encoder to export.")
    encoder, usual = found[0], encoder_spec(found[0].name).normalization
    if encoder.normalization != usual:
        assign(encoder, refold_stem(tensors(encoder), encoder.normalization, usual), "the model")
    return encoder


def _state_dict(model: Model, part: str) -> Tensors:
    if part == "encoder":
        return pytorch.to_state_dict(_encoder(model))
    # A plug-in's author knows its names, and may well have a PyTorch class for them.
    if not pytorch.has_original(model.network) and not NETWORKS.plugin_of(model.architecture["network"]):
        raise UserError(
            f"This {model.architecture['network']} model has no PyTorch class to load a state dict into. Export it as "
            ".pt2, which needs none: see docs/export.md."
        )
    return pytorch.to_state_dict(model.network) | model.unused_weights


def _check_target(source: epath.Path | None, target: epath.Path) -> None:
    if source == target:
        raise UserError(f"Writing {target} would overwrite the input. Name another file.")
    if target.suffix == ".safetensors" and target.is_file() and model_file.read_header(target):
        raise UserError(f"{target} is a scdjax model, which this would overwrite. Name another file, or remove it.")


def _graph_file(path: files.PathLike | None, suffix: str, shape: Shape | None) -> bytes:
    module, extra = _GRAPHS[suffix]
    try:
        writer = importlib.import_module(f"scdjax.inference.graph.{module}")
    except ImportError as error:
        raise UserError(f"A {suffix} file needs {error.name}: pip install 'scdjax[{extra}]'.") from None
    model = change_model(path)
    return writer.serialize(detector_graph(model, shape), model.threshold)


def _weights_file(state: Tensors, suffix: str) -> bytes:
    if suffix == ".safetensors":
        return model_file.serialize(state, {"format": "pt"})
    torch, buffer = import_torch(), io.BytesIO()
    torch.save({key: torch.from_numpy(np.array(value, order="C")) for key, value in state.items()}, buffer)
    return buffer.getvalue()


def export(
    path: files.PathLike | None, output: files.PathLike, *, part: str = "all", shape: Shape | None = None
) -> None:
    """`path` is what `scdjax.load` takes: None, or `default` where no file has that name, is the default detector."""
    path = None if path == "default" and not files.resolve(path).exists() else path
    source, target = None if path in (None, "imagenet") else model_file.locate(str(path)), files.resolve(output)
    _check_target(source, target)
    if target.suffix in _GRAPHS:
        if part != "all":
            raise UserError(
                f"A {target.suffix} file holds a whole detector. Export an encoder as .pth or .safetensors."
            )
        content = _graph_file(path, target.suffix, shape)
    elif target.suffix in (".pth", ".pt", ".safetensors"):
        model = open_model(source) if source else change_model(path)
        content = _weights_file(_state_dict(model, part), target.suffix)
    else:
        raise UserError(f"{target.name} must end in .pt2, .onnx, .pth or .safetensors.")
    files.write_atomically(target, content)


def import_file(path: files.PathLike, output: files.PathLike, **options: Any) -> Model:
    """`output` is a .safetensors file, or a folder to hold one."""
    source, target = model_file.locate(path), files.resolve(output)
    target = target if target.suffix == ".safetensors" else target / model_file.FILE_NAME
    _check_target(source, target)
    model = import_checkpoint(source, **options)
    model.alignment = default_settings()
    model_file.save(model, target)
    return model
