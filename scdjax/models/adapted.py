"""The default detector, adapted to one set: its pretrained head, and a head over the features that corrects it."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.models.backbone import Backbone, BackboneModel
from scdjax.models.comparison import Inputs, StagedHead
from scdjax.models.cues import Pyramids
from scdjax.models.general import GeneralHead, GeneralNet
from scdjax.models.layers import Linear, Rng
from scdjax.models.pair_cues import PairCues
from scdjax.models.prediction import Prediction
from scdjax.models.registry import construct, register_network
from scdjax.ops.norm import standardize
from scdjax.ops.resize import blur


class AdaptedHead(StagedHead):
    """The general head never sees a feature, so it cannot learn what this set's changes look like. The stages can.

    They also see what the general head found at each stride, and their outputs start at zero.
    """

    def __init__(
        self,
        backbone: Backbone,
        general: GeneralHead,
        width: int,
        symmetric: bool,
        dilations: tuple[int, ...],
        threshold: float,
        smoothing: float,
        *,
        rng: Rng,
    ) -> None:
        fine, middle, coarse = general.widths
        super().__init__(backbone, width, symmetric, dilations, Inputs(coarse, middle, fine), rng=rng)
        self.general, self.offset, self.smoothing = general, math.log(threshold / (1 - threshold)), smoothing
        self.rough, self.sharp = (Linear(*layer.kernel.shape, rng=None) for layer in (self.rough, self.sharp))

    def measure(self, before: Array, after: Array, valid: Array, pyramids: Pyramids) -> PairCues:
        return self.general.cues.measure(before, after, valid, pyramids, self.strides)

    def __call__(
        self, before: Array, after: Array, pyramids: Pyramids, cues: PairCues, dropout: Array | float = 1.0
    ) -> Float[Array, "n h w"]:
        cues = jax.tree.map(lambda x: x.astype(jnp.float32), cues)
        found = self.general.findings(cues)
        extra = Inputs(*(standardize(x) for x in (found.coarse, found.middle, found.fine)))
        logit = found.logit - self.offset + self._from_features(before, after, pyramids, extra, dropout)
        return self.general.limited(logit, cues)

    def probability(self, logit: Array) -> Array:
        probability = jax.nn.sigmoid(logit)
        return blur(probability[..., None], self.smoothing)[..., 0] if self.smoothing else probability


@register_network("adapted")
class AdaptedNet(BackboneModel):
    """`general` are the arguments of the default detector's network, and `threshold` is that detector's, which this
    network moves to 0.5. The others are those of `ComparisonNet`.
    """

    def __init__(
        self,
        encoder: str,
        general: Mapping[str, Any],
        threshold: float,
        width: int = 64,
        symmetric: bool = True,
        dilations: tuple[int, ...] = (1, 2, 1),
        *,
        rng: Rng,
    ) -> None:
        start: GeneralNet = construct(GeneralNet, {**general, "encoder": encoder}, rng)
        self.backbone, self.least_difference = start.backbone, start.least_difference
        options = width, symmetric, dilations, threshold, start.smoothing
        self.head = AdaptedHead(self.backbone, start.head, *options, rng=rng)

    def predict_in_view(self, before: Array, after: Array, valid: Array, dtype: DTypeLike) -> Prediction:
        return self.head.predict(before, after, valid, self.backbone.pair(before, after, dtype))
