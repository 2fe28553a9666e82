"""From what a user names as a model to one that detects change."""

import dataclasses
import os

from scdjax.errors import UserError
from scdjax.features.calibration import change_vectors
from scdjax.files import PathLike
from scdjax.models.base import ChangeModel
from scdjax.weights.model import Model
from scdjax.weights.pretrained import pretrained_encoder, source_model
from scdjax.weights.shipped import default_model


def change_model(model: PathLike | Model | None) -> Model:
    """The detector there, or change vector analysis on the encoder there; with None, the package's own detector."""
    if model is None:
        return default_model()
    if not isinstance(model, str | os.PathLike | Model):
        raise UserError(f"model is a {type(model).__name__}. Give a run folder, a model file, or None.")
    source = model if isinstance(model, Model) else source_model(str(model), "resnet18")
    if isinstance(source.network, ChangeModel):
        return source
    if (encoder := pretrained_encoder(source)) is None or source.architecture["network"] == "pspnet":
        raise UserError(
            f"{model} holds a {source.architecture['network']}, which does not detect change: a network that does is "
            "a subclass of scdjax.ChangeModel. This one is for `init`."
        )
    return dataclasses.replace(
        change_vectors(encoder),
        alignment=source.alignment,
        held_out=source.held_out,
        bands=source.bands,
        trained_on=source.trained_on,
    )
