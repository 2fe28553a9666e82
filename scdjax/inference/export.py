"""`scdjax export` and `scdjax import`."""

import io

import numpy as np
from etils import epath

from scdjax import files
from scdjax.errors import UserError
from scdjax.inference.graph import onnx_graph
from scdjax.inference.loading import change_model
from scdjax.models.base import CENTRED, IMAGENET
from scdjax.models.projector import ProjectedEncoder
from scdjax.models.resnet import ResNet
from scdjax.models.tanet import TANet
from scdjax.weights import model_file, pytorch
from scdjax.weights.foreign import import_torch
from scdjax.weights.importing import import_checkpoint, open_model
from scdjax.weights.pretrained import refold_stem
from scdjax.weights.state import Tensors, assign, tensors


def _encoder(model: model_file.Model) -> ResNet:
    """One that takes ImageNet's normalisation, as torchvision's does."""
    network = model.network
    if isinstance(network, TANet):
        assign(network.before, refold_stem(tensors(network.before), CENTRED, IMAGENET), "the model")
        return network.before
    if isinstance(network, ProjectedEncoder | ResNet):
        return network.encoder if isinstance(network, ProjectedEncoder) else network
    raise UserError(f"A {model.architecture['network']} model has no trained ResNet to export.")


def _state_dict(model: model_file.Model, part: str) -> Tensors:
    if part == "encoder":
        return pytorch.to_state_dict(_encoder(model))
    if not pytorch.has_original(model.network):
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


def import_file(path: files.PathLike, output: files.PathLike, **options: object) -> model_file.Model:
    """`output` is a .safetensors file, or a folder to hold one."""
    source, target = model_file.locate(path), files.resolve(output)
    target = target if target.suffix == ".safetensors" else target / model_file.FILE_NAME
    _check_target(source, target)
    model = import_checkpoint(source, **options)
    model_file.save(model, target)
    return model
