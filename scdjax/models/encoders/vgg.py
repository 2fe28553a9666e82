"""VGG-16's feature pyramid (Simonyan and Zisserman 2015), as DGC-Net cuts it."""

import itertools

import jax
from flax import nnx
from jax import Array

from scdjax.models.encoder import Encoder, EncoderSpec, register_encoder
from scdjax.models.layers import Conv, Rng
from scdjax.ops.conv import max_pool

_LEVELS = ((3, 64), (64, 64), (64, 128, 128), (128, 256, 256, 256), (256, 512, 512, 512))
_FIRST_LAYERS = (0, 2, 5, 10, 17)  # of each level, in torchvision's numbering


class VGG(Encoder):
    """The first ReLU, then each of the first four poolings."""

    def __init__(self, *, rng: Rng) -> None:
        self.levels = nnx.List(
            nnx.List(Conv(i, o, 3, rng=rng, bias=True, gain=2.0) for i, o in itertools.pairwise(level))
            for level in _LEVELS
        )

    def __call__(self, x: Array) -> list[Array]:
        pyramid: list[Array] = []
        for level in self.levels:
            for conv in level:
                x = jax.nn.relu(conv(x))
            x = max_pool(x, 2) if pyramid else x
            pyramid.append(x)
        return pyramid


@register_encoder("vgg16")
def _spec() -> EncoderSpec:
    return EncoderSpec(
        VGG,
        widths=tuple(level[-1] for level in _LEVELS),
        strides=(1, 2, 4, 8, 16),
        weights="timm/vgg16.tv_in1k",
        key_names=[
            (r"levels\.(\d)\.(\d)", lambda match: f"features.{_FIRST_LAYERS[int(match[1])] + 2 * int(match[2])}")
        ],
        unused_keys=("features.24.", "features.26.", "features.28.", "classifier.", "pre_logits.", "head."),
    )
