"""SACD-Net's semantic consistency where there is no segmenter: a distance between frozen encoders' features."""

import dataclasses

import jax.numpy as jnp
from jaxtyping import Array, Float

from scdjax.models.change_vectors import ChangeDistance
from scdjax.models.context_cues import ContextCues
from scdjax.ops.correlation import local_distances, wide_distances

Cells = Float[Array, "n y x c"]
_THINGS = ContextCues(temperature=0.07, thing_sigma=3.0)


@dataclasses.dataclass(frozen=True)
class SemanticCost:
    """The defaults were chosen for DINOv2-S with ResNet-18, on TSUNAMI's folds 0 and 1, on generated scenes and on the
    field suite's handheld pairs.
    """

    distance: ChangeDistance = ChangeDistance()
    """Gives the radius within which the warp's features seek their match, and each cell's contrast."""
    plain_contrast: float = 0.1
    """In percent. A cell's distance counts half at this contrast, plus `contrast_share` of the pair's mean contrast."""
    contrast_share: float = 0.25
    """So a soft or enlarged photo, whose edges are all faint, shows as much change as a sharp one."""
    flow_sigma: float = 4.0
    """In cells. The features are aligned by the flow smoothed this much, which cannot shrink a new thing away."""
    semantic_radius: int = 8
    """In cells. Semantic features tell things apart, so they may seek far, and find a near thing that the warp lost."""
    context: ContextCues = _THINGS
    """Gives what counts as one thing."""
    threshold: float = 0.245
    """The distance at which change is as likely as not."""
    lower_share: float = 0.25
    """Each photo's things give a cell a distance. The higher counts more, since a new thing is in one photo only."""
    steepness: float = 4.0
    """Of the log odds that the mask decoders start from. It is that of the loss's optimum at the threshold."""

    def __call__(self, semantic: tuple[Cells, Cells], appearance: tuple[Cells, Cells], contrast: Cells) -> Cells:
        """From the aligned photos' features of either kind, and the higher of their contrasts. 1 at the threshold."""
        typical = contrast.mean((1, 2), keepdims=True)
        structure = contrast / (contrast + self.plain_contrast + self.contrast_share * typical)
        matches = (
            wide_distances(*semantic, self.semantic_radius),
            local_distances(*appearance, self.distance.radius).best_match,
        )
        distance = structure * jnp.concatenate(matches, -1).mean(-1, keepdims=True)
        first, second = (self.context.over_things(features, distance) for features in semantic)
        lower, higher = jnp.minimum(first, second), jnp.maximum(first, second)
        return (self.lower_share * lower + (1 - self.lower_share) * higher) / self.threshold
