"""SACD-Net's semantic consistency where there is no segmenter: a distance between frozen encoders' features."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import Array, Float

from scdjax.models.change_vectors import ChangeDistance
from scdjax.models.context_cues import ContextCues
from scdjax.ops.correlation import local_distances

Cells = Float[Array, "n y x c"]


@dataclasses.dataclass(frozen=True)
class SemanticCost:
    """The defaults were chosen for DINOv2-S with ResNet-18, on TSUNAMI's folds 0 and 1, on generated scenes and on the
    field suite's handheld pairs.
    """

    distance: ChangeDistance = ChangeDistance()
    """Gives the radius within which a match is sought, and what counts as featureless."""
    context: ContextCues = ContextCues()
    """Gives what counts as one thing."""
    threshold: float = 0.29
    """The distance at which change is as likely as not."""
    lower_share: float = 0.25
    """Each photo's things give a cell a distance. The higher counts more, since a new thing is in one photo only."""
    steepness: float = 4.0
    """Of the log odds that the mask decoders start from. It is that of the loss's optimum at the threshold."""

    def __call__(self, sources: list[Cells], targets: list[Cells], structure: Cells) -> Cells:
        """One channel, which is 1 at the threshold. The first of the features tell which cells are of one thing."""
        matches = [
            local_distances(a, b, self.distance.radius).best_match for a, b in zip(sources, targets, strict=True)
        ]
        distance = structure * jnp.concatenate(matches, -1).mean(-1, keepdims=True)
        first, second = (self.context.over_things(features[0], distance) for features in (sources, targets))
        lower, higher = jnp.minimum(first, second), jnp.maximum(first, second)
        return (self.lower_share * lower + (1 - self.lower_share) * higher) / self.threshold
