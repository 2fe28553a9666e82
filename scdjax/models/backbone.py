"""The frozen front end of the few-shot and label-free detectors: one or more encoders side by side."""

import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from scdjax.errors import UserError
from scdjax.models import dinov2, resnet
from scdjax.models.base import IMAGENET, Encoder
from scdjax.models.layers import Rng


def _encoder(name: str, rng: Rng) -> Encoder:
    if name in dinov2.WIDTHS:
        return dinov2.DinoV2(name, rng=rng)
    if name in resnet.DEPTHS:
        return resnet.ResNet(name, stages=3, rng=rng)  # the fourth is too coarse, and too bound to its training task
    known = ", ".join([*dinov2.WIDTHS, *resnet.DEPTHS])
    raise UserError(f"model.encoder names {name!r}. Choose from {known}, joined by + for several.")


class Backbone(nnx.Module):
    """`encoder` is like `dinov2_small+resnet18`. It takes RGB values of 0 to 255 and returns all their levels."""

    def __init__(self, encoder: str, *, rng: Rng) -> None:
        self.names = tuple(encoder.split("+"))
        self.encoders = nnx.List(_encoder(name, rng) for name in self.names)
        self.widths = tuple(width for part in self.encoders for width in part.widths)
        self.strides = tuple(stride for part in self.encoders for stride in part.strides)
        self.eval()

    def __call__(self, images: Array, dtype: DTypeLike = jnp.float32) -> list[Array]:
        x = IMAGENET(images, dtype)
        return [level for part in self.encoders for level in part(x)]

    def describe(self, images: Array) -> Array:
        """The top level of the last encoder, which by convention is the cheapest."""
        return self.encoders[-1](IMAGENET(images))[-1]

    def pair(self, before: Array, after: Array, dtype: DTypeLike) -> tuple[list[Array], list[Array]]:
        """Both pyramids from one pass, which halves what there is to compile. Pairs stay on their devices."""
        levels = self(jnp.stack([before, after], 1).reshape(-1, *before.shape[1:]), dtype)
        split = [level.reshape(-1, 2, *level.shape[1:]) for level in levels]
        return [level[:, 0] for level in split], [level[:, 1] for level in split]
