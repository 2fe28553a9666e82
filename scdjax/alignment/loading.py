"""The aligner of a model: its settings, and the deep features that it matches."""

import dataclasses
import functools
import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from scdjax.alignment.aligner import Aligner, Alignment
from scdjax.alignment.learned import learned_flow
from scdjax.alignment.settings import AlignmentSettings
from scdjax.errors import UserError
from scdjax.features.compiled import Compiled
from scdjax.files import PathLike
from scdjax.geometry.warp import Warp
from scdjax.images.resizing import resize_image
from scdjax.models.backbone import up_to_cell
from scdjax.models.base import ChangeModel
from scdjax.models.encoder import Encoder, encoder_spec
from scdjax.weights.model import Model
from scdjax.weights.pretrained import copy_encoder, source_model

log = logging.getLogger(__name__)


def chosen_aligner(choice: PathLike | Callable[[Any, Any], Warp], usual: Aligner) -> Callable[[Any, Any], Alignment]:
    """A user's function from two frames to a `Warp`; or a `warp` run, which takes the place of the dense stage."""
    if not callable(choice):
        settings = dataclasses.replace(usual.settings, dense=False)
        return dataclasses.replace(usual, settings=settings, refinements=[learned_flow(choice)])

    def align(before: Any, after: Any) -> Alignment:
        warp = choice(before, after)
        if not isinstance(warp, Warp) or (warp.shape, warp.source_shape) != (before.shape, after.shape):
            raise UserError(
                f"The aligner must return a scdjax.Warp between frames of {before.shape} and {after.shape}."
            )
        return Alignment(warp, "aligned" if warp.moves else "in_place")

    return align


def default_settings() -> dict[str, Any]:
    return dataclasses.asdict(AlignmentSettings())


def alignment_encoder(name: str) -> Encoder | None:
    """What a config's `alignment.encoder` names, with its published weights. `own` gives None."""
    if name == "own":
        return None
    encoder = up_to_cell(name)
    try:
        copy_encoder(source_model("imagenet", name).network, encoder, encoder_spec(name).weights)
    except UserError as error:
        log.warning("This model will align with its own features, as with alignment.encoder=own. %s", error)
        return None
    return encoder


def aligner_of(model: Model, compiled: Compiled | None = None) -> Aligner:
    """`compiled` is the model's network, if it is on the devices already."""
    settings = AlignmentSettings(**model.alignment)
    sizing = dataclasses.replace(model.sizing, mode="area", size=model.sizing.matching_size)
    if model.alignment_encoder is None and type(model.network).matching_features is ChangeModel.matching_features:
        return Aligner(settings)

    @functools.cache  # most pairs are settled without features
    def function() -> Callable[[np.ndarray], np.ndarray]:
        if model.alignment_encoder is not None:
            return Compiled(model.alignment_encoder).function(lambda encoder, x: encoder.encode(x)[-1], "top level")
        return (compiled or Compiled(model.network)).function(lambda net, x: net.matching_features(x), "matching")

    return Aligner(settings, lambda image: function()(resize_image(image, sizing.shape(*image.shape[:2]))[None])[0])
