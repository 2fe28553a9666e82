"""The few-shot detector: a frozen backbone and a small head that compares its two pyramids."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.errors import UserError
from scdjax.models.backbone import STRIDES, Backbone, BackboneModel
from scdjax.models.base import IMAGENET
from scdjax.models.cues import Cues, CueSettings, Pyramids, levels_at
from scdjax.models.layers import Conv, Linear, Rng
from scdjax.models.prediction import Prediction
from scdjax.models.registry import register_network
from scdjax.ops.norm import standardize
from scdjax.ops.resize import depth_to_space, resize, space_to_depth

_, MIDDLE, FINE = STRIDES
_RGB = 3


class Inputs(NamedTuple):
    """Something for each stage of the head."""

    coarse: Any
    middle: Any
    fine: Any


class Stage(nnx.Module):
    """Compares the two times at one stride, and merges that with what the coarser stage found."""

    def __init__(
        self, inputs: int, extra: int, width: int, dilations: tuple[int, ...], symmetric: bool, *, rng: Rng
    ) -> None:
        self.symmetric = symmetric
        self.embed = Linear(inputs, width, rng=rng, gain=1.0)
        self.merge = Linear((2 if symmetric else 3) * width + extra, width, rng=rng, gain=1.0)
        self.convs = nnx.List(Conv(width, width, 3, rng=rng, dilation=d, bias=True, gain=0.5) for d in dilations)

    def __call__(self, before: Array, after: Array, extra: list[Array]) -> Array:
        a, b = self.embed(before), self.embed(after)
        both = [jax.nn.relu(a) + jax.nn.relu(b)] if self.symmetric else [jax.nn.relu(a), jax.nn.relu(b)]
        x = self.merge(jnp.concatenate([*both, jnp.abs(a - b), *extra], -1))
        for conv in self.convs:
            x += conv(jax.nn.relu(x))
        return x


class StagedHead(nnx.Module):
    """From stride 16 to stride 4, where the pixels themselves join in and place the edges.

    It sees the two times only through their sum, their absolute difference and a subclass's cues, so that by default
    swapping them changes nothing. `extra` is the number of channels that the cues give each stage.
    """

    def __init__(
        self,
        backbone: Backbone,
        width: int,
        symmetric: bool,
        dilations: tuple[int, ...],
        extra: Inputs,
        *,
        rng: Rng,
    ) -> None:
        if width < 4:
            raise UserError(f"model.width is {width}, but the head's finest stage has a quarter of it. Give 4 or more.")
        self.strides = backbone.strides
        coarse, middle, fine = (sum(levels_at(stride, list(backbone.widths), self.strides)) for stride in STRIDES)
        self.coarse = Stage(coarse, extra.coarse, width, dilations, symmetric, rng=rng)
        self.middle = Stage(middle or MIDDLE**2 * _RGB, width // 2 + extra.middle, width // 2, (1,), symmetric, rng=rng)
        self.fine = Stage(fine + FINE**2 * _RGB, width // 4 + extra.fine, width // 4, (1,), symmetric, rng=rng)
        self.to_middle = Linear(width, width // 2, rng=rng, gain=1.0)
        self.to_fine = Linear(width // 2, width // 4, rng=rng, gain=1.0)
        # Both outputs start near zero, the finer more so: the coarse stage learns first, and the fine one corrects it.
        self.rough = Linear(width, 1, rng=rng, gain=0.1)
        self.sharp = Linear(width // 4, 1 + FINE**2, rng=rng, gain=0.01)

    def _inputs(self, images: Array, pyramid: list[Array]) -> Inputs:
        coarse, middle, fine = ([standardize(x) for x in levels_at(s, pyramid, self.strides)] for s in STRIDES)
        pixels = IMAGENET(images, pyramid[0].dtype)
        parts = coarse, middle or [space_to_depth(pixels, MIDDLE)], [*fine, space_to_depth(pixels, FINE)]
        return Inputs(*(jnp.concatenate(part, -1) for part in parts))

    def _from_features(
        self, before: Array, after: Array, pyramids: Pyramids, extra: Inputs, dropout: Array | float
    ) -> Float[Array, "n h w"]:
        a, b = self._inputs(before, pyramids[0]), self._inputs(after, pyramids[1])
        cues = Inputs(*([] if x is None else [x.astype(a.coarse.dtype)] for x in extra))
        x = self.coarse(a.coarse * dropout, b.coarse * dropout, cues.coarse)
        rough = self.rough(jax.nn.relu(x)).astype(jnp.float32)
        x = self.middle(a.middle, b.middle, [resize(self.to_middle(x), a.middle.shape[1:3]), *cues.middle])
        x = self.fine(a.fine, b.fine, [resize(self.to_fine(x), a.fine.shape[1:3]), *cues.fine])
        sharp = self.sharp(jax.nn.relu(x)).astype(jnp.float32)
        of_cell, of_pixels = sharp[..., :1], sharp[..., 1:]
        logit = resize(resize(rough, sharp.shape[1:3]) + of_cell, before.shape[1:3]) + depth_to_space(of_pixels, FINE)
        return logit[..., 0]

    @abc.abstractmethod
    def measure(self, before: Array, after: Array, valid: Array, pyramids: Pyramids) -> Any:
        """The cues. Nothing in them is learned, so training computes them once."""

    @abc.abstractmethod
    def __call__(
        self, before: Array, after: Array, pyramids: Pyramids, cues: Any, dropout: Array | float = 1.0
    ) -> Float[Array, "n h w"]:
        """The log odds of change. `dropout` multiplies the coarse features' channels."""

    def probability(self, logit: Array) -> Array:
        return jax.nn.sigmoid(logit)

    def predict(self, before: Array, after: Array, valid: Array, pyramids: Pyramids) -> Prediction:
        return Prediction(self.probability(self(before, after, pyramids, self.measure(before, after, valid, pyramids))))


class ComparisonHead(StagedHead):
    """For any encoder. Its cues are distances between the coarse cells."""

    def __init__(
        self,
        backbone: Backbone,
        width: int,
        symmetric: bool,
        dilations: tuple[int, ...],
        cues: CueSettings,
        *,
        rng: Rng,
    ) -> None:
        super().__init__(backbone, width, symmetric, dilations, Inputs(Cues.channels(backbone.strides), 0, 0), rng=rng)
        self.cues = cues

    def measure(self, before: Array, after: Array, valid: Array, pyramids: Pyramids) -> Cues:
        return self.cues.measure(before, after, pyramids, self.strides)

    def __call__(
        self, before: Array, after: Array, pyramids: Pyramids, cues: Cues, dropout: Array | float = 1.0
    ) -> Float[Array, "n h w"]:
        scaled_cues = self.cues.gain * (cues.stacked() - self.cues.centre)
        logit = self._from_features(before, after, pyramids, Inputs(scaled_cues, None, None), dropout)
        # However the head was trained, where nothing differs nothing has changed.
        ceiling = self.cues.change.log_odds(cues.same_cell_distance.mean(-1, keepdims=True), self.cues.same_distance)
        return jnp.minimum(logit, resize(ceiling, before.shape[1:3])[..., 0])


@register_network("comparison")
class ComparisonNet(BackboneModel):
    """`dilations` are those of the coarse stage's convolutions, which give it a context of nine cells."""

    def __init__(
        self,
        encoder: str,
        width: int = 64,
        symmetric: bool = True,
        dilations: tuple[int, ...] = (1, 2, 1),
        cues: CueSettings = CueSettings(),
        *,
        rng: Rng,
    ) -> None:
        self.backbone = Backbone(encoder, rng=rng)
        self.head = ComparisonHead(self.backbone, width, symmetric, dilations, cues, rng=rng)

    def predict_in_view(self, before: Array, after: Array, valid: Array, dtype: DTypeLike) -> Prediction:
        return self.head.predict(before, after, valid, self.backbone.pair(before, after, dtype))
