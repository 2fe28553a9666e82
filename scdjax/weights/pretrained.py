"""What `init` means: random, imagenet, a run, a model file or another program's checkpoint."""

import logging

import numpy as np
from flax import nnx

from scdjax.errors import UserError
from scdjax.models.base import Normalization
from scdjax.models.encoder import Encoder, encoders_in
from scdjax.weights import model_file
from scdjax.weights.downloads import download
from scdjax.weights.importing import open_model
from scdjax.weights.model import Model
from scdjax.weights.state import Tensors, assign, tensors

log = logging.getLogger(__name__)


def source_model(init: str, encoder: str | None = None) -> Model:
    """The model that `init` names. `imagenet` stands for the published weights of `encoder`."""
    if init == "imagenet" and encoder:
        return open_model(download(encoder), encoder)
    return open_model(model_file.locate(init))


def pretrained_encoder(model: Model) -> Encoder | None:
    """The network if it is an encoder alone; else its attribute `encoder`, as a pretraining's network has."""
    found = getattr(model.network, "encoder", model.network)
    return found if isinstance(found, Encoder) else None


def refold_stem(weights: Tensors, old: Normalization, new: Normalization) -> Tensors:
    """Makes a ResNet that was trained on one normalisation give the same features on another.

    Only the outermost cells differ, where the zero padding stands for a slightly different grey.
    """
    (old_mean, old_deviation), (new_mean, new_deviation) = np.array(old), np.array(new)
    kernel_name, mean_name = "stem.layers.0.conv.kernel", "stem.layers.0.norm.mean"
    kernel = weights[kernel_name]
    offset = np.einsum("yxco,c->o", kernel, (new_mean - old_mean) / old_deviation)
    return weights | {
        kernel_name: kernel * (new_deviation / old_deviation)[:, None],
        mean_name: weights[mean_name] - offset,
    }


def copy_encoder(source: Encoder, target: Encoder, origin: object) -> None:
    """`target` may have fewer levels and, if it is a ResNet, another normalisation."""
    if source.name != target.name:
        raise UserError(f"{origin} holds a {source.name}, not a {target.name}. Set model.encoder={source.name}.")
    weights = tensors(source)
    if source.normalization != target.normalization:
        weights = refold_stem(weights, source.normalization, target.normalization)
    assign(target, {name: weights[name] for name in tensors(target).keys() & weights.keys()}, origin)


def _fill_encoders(network: nnx.Module, name: str, source: Model, init: str) -> None:
    if (pretrained := pretrained_encoder(source)) is None:
        raise UserError(
            f"init names {init}, which holds a {source.architecture['network']}: neither a pretrained encoder nor the "
            "network of this run."
        )
    for encoder in encoders_in(network):
        if encoder.name == name:
            copy_encoder(pretrained, encoder, init)
    if init != "imagenet":
        log.info("Starting from the %s of %s.", name, init)


def _take_whole(network: nnx.Module, source: Model, init: str) -> None:
    ours, theirs = ([encoder.name for encoder in encoders_in(each)] for each in (network, source.network))
    if ours != theirs:
        names = source.architecture.get("encoder", "+".join(theirs))
        raise UserError(f"{init} was trained with another encoder. Set model.encoder={names}.")
    assign(network, tensors(source.network), init)
    log.info("Starting from the whole network of %s.", init)


def initialize(network: nnx.Module, init: str) -> list[Model]:
    """Fills the network from a model of its own kind, or else its encoders from pretrained ones.

    With several kinds of encoder, `init` names one source for all, or one for each, joined by +. Returns the sources.
    """
    if init == "random":
        return []
    names = list(dict.fromkeys(encoder.name for encoder in encoders_in(network)))
    if init == "imagenet" and not names:
        raise UserError("init is imagenet, but this network has no encoder from `build_encoder`. Set init=random.")
    if init != "imagenet" and not (len(names) > 1 and len(init.split("+")) == len(names)):
        source = source_model(init)
        if type(source.network) is type(network):
            _take_whole(network, source, init)
        elif len(names) == 1:
            _fill_encoders(network, names[0], source, init)
        else:
            raise UserError(
                f"init names {init}, which holds another network than this run's. Name a run of this kind or, joined "
                f"by +, a source for each encoder ({', '.join(names) or 'it has none'})."
            )
        return [source]
    sources = []
    for name, each in zip(names, init.split("+") if "+" in init else [init] * len(names), strict=True):
        if each != "random":
            sources.append(source_model(each, name))
            _fill_encoders(network, name, sources[-1], each)
    return sources
