"""The frozen front end of the few-shot and label-free detectors: one or more encoders side by side."""

import abc

import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.typing import DTypeLike

from scdjax.errors import UserError
from scdjax.models.base import ChangeModel
from scdjax.models.encoder import Encoder, build_encoder, encoder_spec
from scdjax.models.layers import Rng
from scdjax.models.prediction import Prediction

STRIDES = (16, 8, 4)
"""Of the levels that are compared. A coarser one is too coarse, and too bound to its encoder's training task."""
CELL = max(STRIDES)


def up_to_cell(name: str, rng: Rng = None) -> Encoder:
    """An encoder that ends at the stride `CELL`."""
    strides = encoder_spec(name).strides
    if CELL not in strides:
        raise UserError(f"The encoder {name!r} has no level of stride {CELL}, which comparing features needs.")
    return build_encoder(name, sum(stride <= CELL for stride in strides), rng=rng)


class Backbone(nnx.Module):
    """`encoder` is like `dinov2_small+resnet18`. It takes RGB values of 0 to 255 and returns all their levels."""

    def __init__(self, encoder: str, *, rng: Rng) -> None:
        self.names = tuple(encoder.split("+"))
        self.encoders = nnx.List(up_to_cell(name, rng) for name in self.names)
        levels = [level for part in self.encoders for level in zip(part.widths, part.strides, strict=True)]
        self.widths = tuple(width for width, stride in levels if stride in STRIDES)
        self.strides = tuple(stride for _, stride in levels if stride in STRIDES)
        self.eval()

    def __call__(self, images: Array, dtype: DTypeLike = jnp.float32) -> list[Array]:
        return [
            level
            for part in self.encoders
            for level, stride in zip(part.encode(images, dtype), part.strides, strict=True)
            if stride in STRIDES
        ]

    def matching_features(self, images: Array) -> Array:
        """The top level of the last encoder, which by convention is the cheapest."""
        return self.encoders[-1].encode(images)[-1]

    def pair(self, before: Array, after: Array, dtype: DTypeLike) -> tuple[list[Array], list[Array]]:
        """Both pyramids from one pass, which halves what there is to compile. Pairs stay on their devices."""
        levels = self(jnp.stack([before, after], 1).reshape(-1, *before.shape[1:]), dtype)
        split = [level.reshape(-1, 2, *level.shape[1:]) for level in levels]
        return [level[:, 0] for level in split], [level[:, 1] for level in split]


class BackboneModel(ChangeModel):
    """A detector over a frozen backbone, whose features can serve the aligner too."""

    backbone: Backbone

    @abc.abstractmethod
    def predict_in_view(self, before: Array, after: Array, valid: Array, dtype: DTypeLike) -> Prediction: ...

    def predict(self, before: Array, after: Array, dtype: DTypeLike = jnp.float32) -> Prediction:
        return self.predict_in_view(before, after, jnp.ones(before.shape[:3], bool), dtype)

    def matching_features(self, images: Array) -> Array:
        return self.backbone.matching_features(images)
