"""The model that comes with the package: a model file that lacks its backbone, whose published weights are fetched."""

import dataclasses
from importlib import resources
from typing import Any

import numpy as np
from etils import epath

from scdjax.files import PathLike
from scdjax.models.registry import arguments_of
from scdjax.weights import model_file
from scdjax.weights.model import Model
from scdjax.weights.pretrained import initialize
from scdjax.weights.state import Tensors, tensors

FILE = str(resources.files("scdjax.weights") / "general.safetensors")
_FETCHED = "backbone."


def _published_backbone(model: Model) -> Tensors:
    initialize(model.network.backbone, "imagenet")
    return {_FETCHED + name: value for name, value in tensors(model.network.backbone).items()}


def default_model() -> Model:
    return model_file.load(FILE, missing=_published_backbone)


def arguments_of_adapted() -> dict[str, Any]:
    """Those that an `adapted` network takes from the default detector."""
    header = model_file.read_header(epath.Path(FILE)) or {}
    general = arguments_of(header["architecture"])
    return {"encoder": general.pop("encoder"), "general": general, "threshold": header["threshold"]}


def head_weights() -> Tensors:
    weights, prefix = model_file.read_tensors(epath.Path(FILE)), "head."
    return {name.removeprefix(prefix): x for name, x in weights.items() if name.startswith(prefix)}


def ship(run: PathLike, target: PathLike = FILE) -> None:
    """Makes a `general` run the package's model. Nobody scores on its synthetic pairs, so their fingerprints go."""
    model = dataclasses.replace(model_file.load(run), trained_on=np.zeros((0, 0), np.uint8))
    model_file.save(model, target, without=_FETCHED)
