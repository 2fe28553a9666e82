"""SACD-Net (Furukawa et al. 2020): a warping network and mask decoders that feed each other."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.models.base import IMAGENET, ChangeModel
from scdjax.models.layers import Conv, Rng
from scdjax.models.prediction import Prediction
from scdjax.models.pspnet import PSPNet
from scdjax.models.registry import construct, register_network
from scdjax.models.warp_net import TOP, Decoder, WarpNet
from scdjax.ops.correlation import local_distances
from scdjax.ops.resize import resize
from scdjax.ops.warp import grid_to_flow


class Comparison(NamedTuple):
    grids: list[Float[Array, "n y x 2"]]
    """Where the source shows each cell of the target, finest level first."""
    logit: Float[Array, "n h w 1"]
    """The log odds of change. The paper's M is sigmoid(-logit)."""


@register_network("sacd")
class SACDNet(ChangeModel):
    """`warp` and `segmenter` are those networks' arguments. `naive` is the paper's baseline, whose mask is DGC-Net's
    matchability. The mask decoders see cosine distances within `hint_radius` cells, and the mask so far; VGG's features
    are far from unit scale, so these hints are multiplied by `hint_gain` to be heard among them.
    """

    def __init__(
        self,
        warp: Mapping[str, Any],
        segmenter: Mapping[str, Any] | None = None,
        naive: bool = False,
        hint_gain: float = 50.0,
        hint_radius: int = 1,
        *,
        rng: Rng,
    ) -> None:
        self.hint_gain, self.hint_radius = hint_gain, hint_radius
        self.warp: WarpNet = construct(WarpNet, {**warp, "matchability": naive}, rng)
        self.segmenter = PSPNet(**segmenter, rng=rng) if segmenter else None
        self.masks: nnx.Dict = nnx.Dict()
        self.feedback: nnx.Dict = nnx.Dict()
        for level in () if naive else self.warp.levels[1:]:
            name = f"level{level}"
            widths = (
                2 * self.warp.pyramid.widths[level] + 4,
                *(max(4, round(warp["width"] * w)) for w in (64, 32, 16)),
            )
            self.masks[name] = Decoder(widths, 1, rng=rng, gain=0.01)
            self.feedback[name] = Conv(1, self.warp.decoders[name].layers[0].conv.kernel.shape[-1], 3, rng=None)

    def __call__(self, source: list[Array], target: list[Array]) -> Comparison:
        """One direction, from two pyramids."""
        if self.warp.matchability is not None:
            grids = self.warp(source, target)
            return Comparison(grids, -self.warp.match_logit(source, target, grids))
        logit = jnp.zeros((*target[TOP].shape[:3], 1))

        def refine_mask(level: int, warped: Array, fixed: Array) -> Array:
            nonlocal logit
            logit, warped = resize(logit, fixed.shape[1:3]), jax.lax.stop_gradient(warped)
            same_cell, best_match = local_distances(warped, fixed, self.hint_radius)
            hints = self.hint_gain * jnp.concatenate([same_cell[..., None], best_match, jax.nn.sigmoid(logit)], -1)
            logit += self.masks[f"level{level}"](jnp.concatenate([warped, fixed, hints], -1, fixed.dtype))
            return self.feedback[f"level{level}"](jax.nn.sigmoid(-logit).astype(fixed.dtype))

        grids = self.warp(source, target, refine_mask)
        return Comparison(grids, resize(logit, target[0].shape[1:3]))

    def predict(self, before: Array, after: Array, dtype: DTypeLike = jnp.float32) -> Prediction:
        grids, logit = self(self.warp.features(after, dtype), self.warp.features(before, dtype))
        height, width = shape = before.shape[1:3]
        flow = resize(grid_to_flow(grids[0]), shape) * jnp.array([width, height], jnp.float32) / self.warp.size
        return Prediction(jax.nn.sigmoid(resize(logit, shape)[..., 0]), flow)

    def matching_features(self, images: Array) -> Array:
        return self.warp.pyramid(IMAGENET(images))[TOP]
