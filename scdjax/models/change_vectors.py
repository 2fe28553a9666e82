"""Change vector analysis on pretrained features (DSP, appendix A.5): a detector with nothing to train."""

import dataclasses

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.models.backbone import Backbone
from scdjax.models.base import ChangeModel
from scdjax.models.layers import Rng
from scdjax.models.prediction import Prediction
from scdjax.models.registry import register_network
from scdjax.ops.correlation import local_distances
from scdjax.ops.resize import average_pool, blur, resize, space_to_depth


@dataclasses.dataclass(frozen=True)
class ChangeDistance:
    """How far apart two feature maps are. The defaults were chosen on TSUNAMI's folds 0 and 1 and generated scenes."""

    radius: int = 2
    """In cells. A cell is compared with its best match this near, which forgives misalignment."""
    smoothing: float = 1.0
    """The Gaussian's sigma, in cells."""
    featureless_weight: float = 0.3
    """What a distance counts for where neither photo has edges: features of sky or bare road follow the light."""
    shadow_offset: float = 30.0
    """Grey levels added before the logarithm, so that the noise of shadows is not taken for edges."""
    edge_sigma: float = 0.85
    """Edges are what a Gaussian of this sigma removes from the photo at half its size."""
    edge_contrast: float = 0.7
    """The mean contrast, in percent, at which a cell counts as half structured."""
    steepness: float = 10.0
    """The log odds of change at twice the threshold."""

    def contrast(self, images: Array, cells: tuple[int, ...]) -> Float[Array, "n y x 1"]:
        """Of each cell's edges, in percent, whatever the exposure."""
        grey = space_to_depth(images.astype(jnp.float32), 2).mean(-1, keepdims=True)
        percent = 100 * jnp.log(grey + self.shadow_offset)
        return average_pool(jnp.abs(percent - blur(percent, self.edge_sigma)), cells)

    def structure(self, before: Array, after: Array, cells: tuple[int, ...]) -> Float[Array, "n y x 1"]:
        """From 0 where both photos are featureless towards 1 where either has edges."""
        most = jnp.maximum(self.contrast(before, cells), self.contrast(after, cells))
        return most / (most + self.edge_contrast)

    def __call__(
        self, a: Float[Array, "n y x c"], b: Float[Array, "n y x c"], structure: Array
    ) -> Float[Array, "n y x 1"]:
        """The cosine distance to the best match nearby, averaged over both directions, weighted and smoothed."""
        nearby = local_distances(a, b, self.radius).best_match.mean(-1, keepdims=True)
        return blur(nearby * (self.featureless_weight + (1 - self.featureless_weight) * structure), self.smoothing)

    def log_odds(self, distance: Array, threshold: float) -> Array:
        return self.steepness * (distance / threshold - 1)


@register_network("change_vectors")
class ChangeVectors(ChangeModel):
    """`midpoint` is the distance of the top features at which change is as likely as not."""

    def __init__(self, encoder: str, midpoint: float, distance: ChangeDistance = ChangeDistance(), *, rng: Rng) -> None:
        self.backbone, self.midpoint, self.measure = Backbone(encoder, rng=rng), midpoint, distance

    def distance(self, before: Array, after: Array, dtype: DTypeLike = jnp.float32) -> Float[Array, "n h w"]:
        a, b = self.backbone.pair(before, after, dtype)
        structure = self.measure.structure(before, after, a[-1].shape[1:3])
        return resize(self.measure(a[-1], b[-1], structure), before.shape[1:3])[..., 0]

    def predict(self, before: Array, after: Array, dtype: DTypeLike = jnp.float32) -> Prediction:
        return Prediction(jax.nn.sigmoid(self.measure.log_odds(self.distance(before, after, dtype), self.midpoint)))

    def matching_features(self, images: Array) -> Array:
        return self.backbone.matching_features(images)
