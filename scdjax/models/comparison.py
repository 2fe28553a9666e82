"""The few-shot detector: a frozen backbone and a small head that compares its two pyramids."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.models.backbone import Backbone
from scdjax.models.base import IMAGENET, ChangeModel
from scdjax.models.change_vectors import feature_distance, structure
from scdjax.models.layers import Conv, Linear, Rng
from scdjax.models.prediction import Prediction
from scdjax.ops.correlation import local_distances, wide_distances
from scdjax.ops.norm import standardize
from scdjax.ops.resize import depth_to_space, resize, space_to_depth

STRIDES = (16, 8, 4)
SAME = 0.06  # features closer than this are never change: recompression, or a little more exposure, moves them less


def _at(stride: int, pyramid: list[Array], strides: tuple[int, ...]) -> list[Array]:
    return [level for level, each in zip(pyramid, strides, strict=True) if each == stride]


def cues(
    before: Array, after: Array, pyramids: tuple[list[Array], list[Array]], strides: tuple[int, ...]
) -> Float[Array, "n y x c"]:
    """What the head is told about each coarse cell. None of it is learned, so training computes it once a pair.

    Five distances for each level at stride 16, then the photos' `structure`, then change vector analysis's distance.
    """
    levels = list(zip(*(_at(16, pyramid, strides) for pyramid in pyramids), strict=True))
    distances = [x for a, b in levels for x in (local_distances(a, b), wide_distances(a, b, 4))]
    edges = structure(before, after, distances[0].shape[1:3])
    return jnp.concatenate([*distances, edges, feature_distance(levels[-1][0], levels[-1][1], edges)], -1)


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


class ComparisonHead(nnx.Module):
    """From stride 16 to stride 4, where the pixels themselves join in and place the edges.

    It sees the two times only through their sum, their absolute difference and their distances, so that by default
    swapping them changes nothing.
    """

    def __init__(
        self, widths: tuple[int, ...], strides: tuple[int, ...], width: int, symmetric: bool, *, rng: Rng
    ) -> None:
        self.strides = strides
        coarse, middle, fine = (
            sum(w for w, s in zip(widths, strides, strict=True) if s == stride) for stride in STRIDES
        )
        self.coarse = Stage(coarse, 5 * strides.count(16) + 2, width, (1, 2, 1), symmetric, rng=rng)
        self.middle = Stage(middle or 8 * 8 * 3, width // 2, width // 2, (1,), symmetric, rng=rng)
        self.fine = Stage(fine + 4 * 4 * 3, width // 4, width // 4, (1,), symmetric, rng=rng)
        self.to_middle, self.to_fine = (
            Linear(width, width // 2, rng=rng, gain=1.0),
            Linear(width // 2, width // 4, rng=rng, gain=1.0),
        )
        self.rough = Linear(width, 1, rng=rng, gain=0.1)
        self.sharp = Linear(width // 4, 1 + 4 * 4, rng=rng, gain=0.01)

    def __call__(
        self,
        before: Array,
        after: Array,
        pyramids: tuple[list[Array], list[Array]],
        told: Array,
        keep: Array | float = 1.0,
    ) -> Float[Array, "n h w"]:
        """The log odds of change. `told` is the pairs' `cues`; `keep` is the dropout of the coarse channels."""
        dtype = pyramids[0][0].dtype

        def inputs(images: Array, pyramid: list[Array]) -> list[Array]:
            coarse, middle, fine = ([standardize(level) for level in _at(s, pyramid, self.strides)] for s in STRIDES)
            pixels = IMAGENET(images, dtype)
            parts = coarse, middle or [space_to_depth(pixels, 8)], [*fine, space_to_depth(pixels, 4)]
            return [jnp.concatenate(part, -1) for part in parts]

        a, b = inputs(before, pyramids[0]), inputs(after, pyramids[1])
        x = self.coarse(a[0] * keep, b[0] * keep, [(8 * (told - 0.3)).astype(dtype)])
        rough = self.rough(jax.nn.relu(x)).astype(jnp.float32)
        x = self.middle(a[1], b[1], [resize(self.to_middle(x), a[1].shape[1:3])])
        x = self.fine(a[2], b[2], [resize(self.to_fine(x), a[2].shape[1:3])])
        sharp = self.sharp(jax.nn.relu(x)).astype(jnp.float32)
        logit = resize(rough, sharp.shape[1:3]) + sharp[..., :1]
        logit = resize(logit, before.shape[1:3]) + depth_to_space(sharp[..., 1:], 4)
        # However the head was trained, where nothing differs nothing has changed.
        ceiling = 10 * (told[..., :-2:5].mean(-1, keepdims=True) / SAME - 1)
        return jnp.minimum(logit, resize(ceiling, before.shape[1:3]))[..., 0]


class ComparisonNet(ChangeModel):
    def __init__(self, encoder: str, width: int = 64, symmetric: bool = True, *, rng: Rng) -> None:
        self.backbone = Backbone(encoder, rng=rng)
        self.head = ComparisonHead(self.backbone.widths, self.backbone.strides, width, symmetric, rng=rng)

    def predict(self, before: Array, after: Array, dtype: DTypeLike = jnp.float32) -> Prediction:
        pyramids = self.backbone.pair(before, after, dtype)
        told = cues(before, after, pyramids, self.backbone.strides)
        return Prediction(jax.nn.sigmoid(self.head(before, after, pyramids, told)))

    def describe(self, images: Array) -> Array:
        return self.backbone.describe(images)
