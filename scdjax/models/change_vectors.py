"""Change vector analysis on pretrained features (DSP, appendix A.5): a detector with nothing to train."""

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.models.backbone import Backbone
from scdjax.models.base import ChangeModel
from scdjax.models.layers import Rng
from scdjax.models.prediction import Prediction
from scdjax.ops.correlation import local_distances
from scdjax.ops.resize import average_pool, blur, resize, space_to_depth


def structure(before: Array, after: Array, cells: tuple[int, ...]) -> Float[Array, "n y x 1"]:
    """From 0 where both photos are featureless towards 1 where either has edges, whatever the exposure."""

    def contrast(images: Array) -> Array:
        grey = space_to_depth(images.astype(jnp.float32), 2).mean(-1, keepdims=True)
        level = 100 * jnp.log(grey + 30)  # in percent; the offset keeps the noise of shadows from counting
        return average_pool(jnp.abs(level - blur(level, 0.85)), cells)

    most = jnp.maximum(contrast(before), contrast(after))
    return most / (most + 0.7)


def feature_distance(a: Float[Array, "n y x c"], b: Float[Array, "n y x c"], edges: Array) -> Float[Array, "n y x 1"]:
    """Cosine distance to the best match within two cells, averaged over both directions and smoothed.

    It counts for less where there are no `edges`: features of sky or bare road follow the light, and little else.
    """
    return blur(local_distances(a, b, radius=2)[..., 1:].mean(-1, keepdims=True) * (0.3 + 0.7 * edges), 1.0)


class ChangeVectors(ChangeModel):
    """`midpoint` is the distance of the top features at which change is as likely as not."""

    def __init__(self, encoder: str, midpoint: float, *, rng: Rng) -> None:
        self.backbone, self.midpoint = Backbone(encoder, rng=rng), midpoint

    def distance(self, before: Array, after: Array, dtype: DTypeLike = jnp.float32) -> Float[Array, "n h w"]:
        a, b = self.backbone.pair(before, after, dtype)
        edges = structure(before, after, a[-1].shape[1:3])
        return resize(feature_distance(a[-1], b[-1], edges), before.shape[1:3])[..., 0]

    def predict(self, before: Array, after: Array, dtype: DTypeLike = jnp.float32) -> Prediction:
        return Prediction(jax.nn.sigmoid(10 * (self.distance(before, after, dtype) / self.midpoint - 1)))

    def describe(self, images: Array) -> Array:
        return self.backbone.describe(images)
