"""SACD-Net (Furukawa et al. 2020): a warping network and mask decoders that feed each other."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.models.backbone import up_to_cell
from scdjax.models.base import ChangeModel
from scdjax.models.layers import Conv, Rng
from scdjax.models.prediction import Prediction
from scdjax.models.pspnet import PSPNet
from scdjax.models.registry import construct, register_network
from scdjax.models.semantic_cost import SemanticCost
from scdjax.models.warp_net import TOP, Decoder, WarpNet
from scdjax.ops.correlation import local_distances
from scdjax.ops.resize import blur, resize
from scdjax.ops.warp import flow_to_grid, grid_to_flow, sample


class Features(NamedTuple):
    """What the frozen encoders make of images."""

    pyramid: list[Array]
    semantic: Any = None
    """The semantic encoder's top level, if there is one."""
    contrast: Any = None
    """Of each cell of that level."""


class Comparison(NamedTuple):
    grids: list[Float[Array, "n y x 2"]]
    """Where the source shows each cell of the target, finest level first."""
    logit: Float[Array, "n h w 1"]
    """The log odds of change. The paper's M is sigmoid(-logit)."""
    semantic_cost: Float[Array, "n y x 1"] | None = None


@register_network("sacd")
class SACDNet(ChangeModel):
    """`warp` and `segmenter` are those networks' arguments. `naive` is the paper's baseline, whose mask is DGC-Net's
    matchability. The mask decoders see cosine distances within `hint_radius` cells, and the mask so far; VGG's features
    are far from unit scale, so these hints are multiplied by `hint_gain` to be heard among them.

    `semantic_encoder` stands in for a segmenter. The masks then start from its `cost`, under the coarsest grid.
    """

    def __init__(
        self,
        warp: Mapping[str, Any],
        segmenter: Mapping[str, Any] | None = None,
        naive: bool = False,
        hint_gain: float = 50.0,
        hint_radius: int = 1,
        semantic_encoder: str | None = None,
        cost: SemanticCost = SemanticCost(),
        *,
        rng: Rng,
    ) -> None:
        self.hint_gain, self.hint_radius, self.cost = hint_gain, hint_radius, cost
        self.warp: WarpNet = construct(WarpNet, {**warp, "matchability": naive}, rng)
        self.segmenter = PSPNet(**segmenter, rng=rng) if segmenter else None
        self.semantics = up_to_cell(semantic_encoder, rng) if semantic_encoder else None
        self.masks: nnx.Dict = nnx.Dict()
        self.feedback: nnx.Dict = nnx.Dict()
        for level in () if naive else self.warp.levels[1:]:
            name = f"level{level}"
            widths = (
                2 * self.warp.widths[level] + 4,
                *(max(4, round(warp["width"] * w)) for w in (64, 32, 16)),
            )
            self.masks[name] = Decoder(widths, 1, rng=rng, gain=0.01)
            self.feedback[name] = Conv(1, self.warp.decoders[name].layers[0].conv.kernel.shape[-1], 3, rng=None)

    def features(self, images: Array, dtype: DTypeLike = jnp.float32) -> Features:
        """Of RGB values of 0 to 255."""
        pyramid = self.warp.features(images, dtype)
        if self.semantics is None:
            return Features(pyramid)
        images = self.warp.resized(images)
        semantic = jax.lax.stop_gradient(self.semantics.encode(images, dtype)[-1])
        return Features(pyramid, semantic, self.cost.distance.contrast(images, semantic.shape[1:3]))

    def _semantic_cost(self, source: Features, target: Features, grid: Array) -> Array:
        grid = jax.lax.stop_gradient(self.warp.enlarge(grid, target.pyramid[TOP].shape[1:3]))
        grid = flow_to_grid(blur(grid_to_flow(grid), self.cost.flow_sigma))
        semantic, top, contrast = (
            sample(x, grid, clamp=True) for x in (source.semantic, source.pyramid[TOP], source.contrast)
        )
        contrast = jnp.maximum(contrast, target.contrast)
        return self.cost((semantic, target.semantic), (top, target.pyramid[TOP]), contrast)

    def __call__(self, source: Features, target: Features) -> Comparison:
        """One direction."""
        if self.warp.matchability is not None:
            grids = self.warp(source.pyramid, target.pyramid)
            return Comparison(grids, -self.warp.match_logit(source.pyramid, target.pyramid, grids))
        logit, cost = jnp.zeros((*target.pyramid[TOP].shape[:3], 1)), None

        def refine_mask(level: int, grid: Array, warped: Array, fixed: Array) -> Array:
            nonlocal logit, cost
            if self.semantics is not None and cost is None:
                cost = self._semantic_cost(source, target, grid)
                logit = self.cost.steepness * (cost - 1)
            logit, warped = resize(logit, fixed.shape[1:3]), jax.lax.stop_gradient(warped)
            same_cell, best_match = local_distances(warped, fixed, self.hint_radius)
            hints = self.hint_gain * jnp.concatenate([same_cell[..., None], best_match, jax.nn.sigmoid(logit)], -1)
            logit += self.masks[f"level{level}"](jnp.concatenate([warped, fixed, hints], -1, fixed.dtype))
            return self.feedback[f"level{level}"](jax.nn.sigmoid(-logit).astype(fixed.dtype))

        grids = self.warp(source.pyramid, target.pyramid, refine_mask)
        return Comparison(grids, resize(logit, grids[0].shape[1:3]), cost)

    def predict(self, before: Array, after: Array, dtype: DTypeLike = jnp.float32) -> Prediction:
        both = self.features(jnp.stack([after, before], 1).reshape(-1, *before.shape[1:]), dtype)
        grids, logit, _ = self(jax.tree.map(lambda x: x[::2], both), jax.tree.map(lambda x: x[1::2], both))
        shape = before.shape[1:3]
        flow = resize(grid_to_flow(grids[0]), shape) * np.divide(shape, grids[0].shape[1:3], dtype=np.float32)[::-1]
        return Prediction(jax.nn.sigmoid(resize(logit, shape)[..., 0]), flow)

    def matching_features(self, images: Array) -> Array:
        return self.warp.pyramid.encode(images)[-1]
