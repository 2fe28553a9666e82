"""`scdjax export` and `scdjax import`."""

import io
from typing import Any

import numpy as np
from etils import epath

from scdjax import files
from scdjax.alignment.loading import default_settings
from scdjax.errors import UserError
from scdjax.inference.graph import onnx_graph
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
            ".onnx, which PyTorch runs through onnx2torch: see docs/export.md."
        )
    return pytorch.to_state_dict(model.network) | model.unused_weights


def _check_target(source: epath.Path, target: epath.Path) -> None:
    if source == target:
        raise UserError(f"Writing {target} would overwrite the input. Name another file.")
    if target.suffix == ".safetensors" and target.is_file() and model_file.read_header(target):
        raise UserError(f"{target} is a scdjax model, which this would overwrite. Name another file, or remove it.")


def export(
    path: files.PathLike, output: files.PathLike, *, part: str = "all", shape: tuple[int, int] | None = None
) -> None:
    source, target = model_file.locate(path), files.resolve(output)
    _check_target(source, target)
    if target.suffix == ".onnx":
        if part != "all":
            raise UserError("An .onnx file holds a whole detector. Export an encoder as .pth or .safetensors.")
        content = onnx_graph(change_model(source), shape)
    elif target.suffix == ".safetensors":
        content = model_file.serialize(_state_dict(open_model(source), part), {"format": "pt"})
    elif target.suffix in (".pth", ".pt"):
        torch, state = import_torch(), _state_dict(open_model(source), part)
        torch.save(
            {key: torch.from_numpy(np.array(value, order="C")) for key, value in state.items()}, buffer := io.BytesIO()
        )
        content = buffer.getvalue()
    else:
        raise UserError(f"{target.name} must end in .pth, .safetensors or .onnx.")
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
