"""VGG-16's feature pyramid (Simonyan and Zisserman 2015), as DGC-Net cuts it."""

import itertools

import jax
from flax import nnx
from jax import Array

from scdjax.models.base import Encoder
from scdjax.models.layers import Conv, Rng
from scdjax.ops.conv import max_pool

_LEVELS = ((3, 64), (64, 64), (64, 128, 128), (128, 256, 256, 256), (256, 512, 512, 512))


class VGG(Encoder):
    """The first ReLU, then each of the first four poolings."""

    def __init__(self, encoder: str = "vgg16", *, rng: Rng) -> None:
        self.widths, self.strides = tuple(level[-1] for level in _LEVELS), (1, 2, 4, 8, 16)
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
