"""Making a detector of an encoder alone."""

from scdjax.errors import UserError
from scdjax.features.calibration import calibrate
from scdjax.features.compiled import Compiled
from scdjax.files import PathLike
from scdjax.images.sizing import Sizing
from scdjax.models.base import ChangeModel, Encoder
from scdjax.models.change_vectors import ChangeVectors
from scdjax.models.dinov2 import DinoV2
from scdjax.models.projector import ProjectedEncoder
from scdjax.models.registry import build
from scdjax.models.resnet import ResNet
from scdjax.weights.model_file import Model
from scdjax.weights.pretrained import copy_encoder, source_model

DEFAULT_ENCODER = "resnet18"
DEFAULT_MIDPOINT = 0.31  # chosen on TSUNAMI's folds 0 and 1, on generated scenes and on six Oxford pairs
SIZING = Sizing("area", 544)


def _change_vectors(encoder: Encoder, name: str, midpoint: float) -> ChangeVectors:
    network = build({"network": "change_vectors", "encoder": name, "midpoint": midpoint})
    copy_encoder(encoder, network.backbone.encoders[0], name)
    return network


def midpoint_of(encoder: Encoder, name: str, init: str, size: int = SIZING.size) -> float:
    """The feature distance above which a pixel counts as change, for an encoder that came from `init`."""
    if (name, init, size) == (DEFAULT_ENCODER, "imagenet", SIZING.size):
        return DEFAULT_MIDPOINT
    return calibrate(
        Compiled(_change_vectors(encoder, name, 1.0)).function(ChangeVectors.distance),
        Sizing("area", size).shape(size, size),
    )


def change_model(path: PathLike | None) -> Model:
    """The detector at `path`, or change vector analysis on the encoder there; with no path, on ImageNet's ResNet-18."""
    init = "imagenet" if path is None else str(path)
    source = source_model(init, DEFAULT_ENCODER if init == "imagenet" else None)
    if isinstance(source.network, ChangeModel):
        return source
    encoder = source.network.encoder if isinstance(source.network, ProjectedEncoder) else source.network
    if not isinstance(encoder, ResNet | DinoV2):
        raise UserError(
            f"{path} holds a {source.architecture['network']}, which does not detect change. It is for `init`."
        )
    name = source.architecture["encoder"]
    midpoint = midpoint_of(encoder, name, init)
    architecture = {"network": "change_vectors", "encoder": name, "midpoint": midpoint}
    return Model(_change_vectors(encoder, name, midpoint), architecture, SIZING, fold=source.fold)
