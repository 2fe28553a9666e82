"""What `init` means: random, imagenet, a run, a model file or another program's checkpoint."""

import logging

import numpy as np
from flax import nnx

from scdjax.errors import UserError
from scdjax.models.backbone import Backbone
from scdjax.models.base import IMAGENET, Encoder, Normalization
from scdjax.models.projector import ProjectedEncoder
from scdjax.weights import downloads, model_file
from scdjax.weights.importing import open_model
from scdjax.weights.state import Tensors, assign, tensors, variables

log = logging.getLogger(__name__)


def source_model(init: str, encoder: str | None = None) -> model_file.Model:
    """The model that `init` names, which must have the `encoder` if one is asked for."""
    model = open_model(downloads.download(encoder) if init == "imagenet" and encoder else model_file.locate(init))
    if encoder and model.architecture.get("encoder", encoder) != encoder:
        found = model.architecture["encoder"]
        raise UserError(f"{init} holds a {found}, but model.encoder is {encoder}. Set model.encoder={found}.")
    return model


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


def copy_encoder(source: nnx.Module, target: nnx.Module, init: str, inputs: Normalization = IMAGENET) -> None:
    """Copies a pretrained encoder into `target`, which may have fewer stages and may take other `inputs`."""
    source = source.encoder if isinstance(source, ProjectedEncoder) else source
    if type(source) is not type(target):
        raise UserError(
            f"{init} holds a {type(source).__name__}, not the pretrained {type(target).__name__} that init needs."
        )
    weights = tensors(source)
    if inputs != IMAGENET:
        weights = refold_stem(weights, IMAGENET, inputs)
    assign(target, {name: weights[name] for name in variables(target).keys() & weights.keys()}, init)


def initialize(
    network: nnx.Module, encoders: list[Encoder], init: str, name: str, inputs: Normalization = IMAGENET
) -> None:
    """Takes the whole network from a model of its own kind, and else its `encoders` from a pretrained one."""
    if init == "random":
        return
    source = source_model(init, name).network
    if type(source) is type(network):
        assign(network, tensors(source), init)
        log.info("Starting from the whole network of %s.", init)
        return
    for encoder in encoders:
        copy_encoder(source, encoder, init, inputs)
    log.info("Starting from the encoder of %s.", init)


def fill_backbone(backbone: Backbone, init: str) -> None:
    """`init` names one source for all the encoders, or one for each, joined by +."""
    inits = [init] * len(backbone.names) if len(backbone.names) == 1 or "+" not in init else init.split("+")
    if len(inits) != len(backbone.names):
        raise UserError(f"init names {len(inits)} sources, but model.encoder has {len(backbone.names)} encoders.")
    for encoder, name, source in zip(backbone.encoders, backbone.names, inits, strict=True):
        if source != "random":
            copy_encoder(source_model(source, name).network, encoder, source)
