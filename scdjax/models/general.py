"""The general detector: frozen encoders, cues of how two photos differ, and a small U-Net over those cues."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.errors import UserError
from scdjax.models.backbone import Backbone, BackboneModel
from scdjax.models.layers import Conv, Linear, Rng
from scdjax.models.pair_cues import MIDDLE, PairCues, PairCueSettings
from scdjax.models.prediction import Prediction
from scdjax.models.registry import register_network
from scdjax.ops.local import block_max, block_mean
from scdjax.ops.resize import blur, resize

_PIXEL_SIGMA = 1.5  # each pixel's cues count as they are, and smoothed by this much for noisy photos


class Findings(NamedTuple):
    """The head's last channels at each stride, and its log odds of change."""

    coarse: Array
    middle: Array
    fine: Array
    logit: Float[Array, "n h w"]


class Residuals(nnx.Module):
    def __init__(self, width: int, dilations: tuple[int, ...], *, rng: Rng) -> None:
        self.convs = nnx.List(Conv(width, width, 3, rng=rng, dilation=d, bias=True, gain=0.5) for d in dilations)

    def __call__(self, x: Array) -> Array:
        for conv in self.convs:
            x += conv(jax.nn.relu(x))
        return x


class Embedding(nnx.Module):
    """Of one stride's cues, as they are and against the pair's own levels.

    A distance that is glaring between near-identical photos is nothing across seasons.
    """

    def __init__(self, cues: int, width: int, *, rng: Rng) -> None:
        self.relative = Linear(cues, width, rng=rng, gain=1.0)
        self.absolute = Linear(cues, width, rng=rng, gain=0.5, bias=False)
        self.spread = Linear(cues, width, rng=rng, gain=0.5, bias=False)

    def __call__(self, cues: Array, usual: Array, low: Array, centre: float) -> Array:
        # Linear in all three, so the maps pass through one product.
        kernel = self.relative.kernel[...] + self.absolute.kernel[...]
        return (
            cues @ kernel + self.relative(-low) + self.absolute(jnp.full_like(low, -centre)) + self.spread(usual - low)
        )


class GeneralHead(nnx.Module):
    """Down to stride 16 and up again. At the end it says how much each pixel's own difference counts."""

    def __init__(
        self,
        strides: tuple[int, ...],
        widths: tuple[int, ...],
        dilations: tuple[int, ...],
        cues: PairCueSettings,
        centre: float,
        least_difference: float,
        *,
        rng: Rng,
    ) -> None:
        if MIDDLE not in strides or len(widths) != 3 or min(widths) < 1:
            raise UserError(f"The general head needs three model.widths, and an encoder with a stride {MIDDLE}.")
        self.strides, self.cues, self.centre, self.least_difference = strides, cues, centre, least_difference
        self.widths, channels, (fine, middle, coarse) = widths, cues.channels(strides), widths
        self.fine_in = Embedding(channels.fine, fine, rng=rng)
        self.middle_in = Embedding(channels.middle, middle, rng=rng)
        self.coarse_in = Embedding(channels.coarse, coarse, rng=rng)
        self.fine_down, self.middle_down = Linear(2 * fine, middle, rng=rng), Linear(2 * middle, coarse, rng=rng)
        self.coarse_mix = Linear(coarse, coarse, rng=rng, gain=1.0)
        self.coarse = Residuals(coarse, dilations, rng=rng)
        self.coarse_up, self.middle_up = Linear(coarse, middle, rng=rng), Linear(middle, fine, rng=rng)
        self.middle, self.fine = Residuals(middle, (1,), rng=rng), Residuals(fine, (1, 1), rng=rng)
        self.rough = Linear(coarse, 1, rng=rng, gain=0.1)
        self.sharp = Linear(fine, 1 + 2 * channels.pixel, rng=rng, gain=0.01)

    def __call__(self, cues: PairCues) -> Float[Array, "n h w"]:
        """The log odds of change."""
        return self.limited(self.findings(cues).logit, cues)

    def limited(self, logit: Array, cues: PairCues) -> Float[Array, "n h w"]:
        """However a head was trained, where nothing differs nothing has changed."""
        ceiling = 10 * (cues.differs / self.least_difference - 1)
        return jnp.minimum(logit, resize(ceiling, logit.shape[1:3])[..., 0])

    def findings(self, cues: PairCues) -> Findings:
        maps, usual, low, relu = cues.maps, cues.usual, cues.low, jax.nn.relu

        def pooled(x: Array) -> Array:
            return jnp.concatenate([block_max(relu(x), 2), block_mean(relu(x), 2)], -1)

        fine = self.fine_in(maps.fine, usual.fine, low.fine, self.centre)
        middle = self.middle_in(maps.middle, usual.middle, low.middle, self.centre) + self.fine_down(pooled(fine))
        x = self.coarse_in(maps.coarse, usual.coarse, low.coarse, self.centre) + self.middle_down(pooled(middle))
        coarse = relu(self.coarse(x + self.coarse_mix(relu(x))))
        rough = resize(self.rough(coarse), fine.shape[1:3])
        middle = relu(self.middle(middle + resize(self.coarse_up(coarse), middle.shape[1:3])))
        fine = relu(self.fine(fine + resize(self.middle_up(middle), fine.shape[1:3])))
        sharp, shape = self.sharp(fine), maps.pixel.shape[1:3]
        logit = resize(rough + sharp[..., :1], shape)[..., 0]
        pixel = maps.pixel - low.pixel
        logit += (resize(sharp[..., 1:], shape) * jnp.concatenate([pixel, blur(pixel, _PIXEL_SIGMA)], -1)).sum(-1)
        return Findings(coarse, middle, fine, logit)


@register_network("general")
class GeneralNet(BackboneModel):
    """The default detector's network.

    Args:
        encoder: The backbone, such as `dinov2_small+resnet18`.
        widths: The head's channels at the strides 4, 8 and 16.
        dilations: Of its convolutions at stride 16.
        cues: What it is told.
        centre: About the mean of a cue, which is subtracted from all.
        least_difference: In grey levels. Where the photos differ by less, nothing is marked.
        smoothing: The sigma, in pixels, of a Gaussian over the probabilities, which drops specks and hairlines along
            edges. Chosen on the field suite's circuit boards; it hardly moves the other sets' scores.
    """

    def __init__(
        self,
        encoder: str,
        widths: tuple[int, ...] = (16, 32, 96),
        dilations: tuple[int, ...] = (1, 2, 4, 1),
        cues: PairCueSettings = PairCueSettings(),
        centre: float = -2.0,
        least_difference: float = 4.0,
        smoothing: float = 2.0,
        *,
        rng: Rng,
    ) -> None:
        self.backbone = Backbone(encoder, rng=rng)
        self.least_difference, self.smoothing = least_difference, smoothing
        self.head = GeneralHead(self.backbone.strides, widths, dilations, cues, centre, least_difference, rng=rng)

    def measure(self, before: Array, after: Array, valid: Array, dtype: DTypeLike) -> PairCues:
        return self.head.cues.measure(before, after, valid, self.backbone.pair(before, after, dtype), self.head.strides)

    def predict_in_view(self, before: Array, after: Array, valid: Array, dtype: DTypeLike) -> Prediction:
        probability = jax.nn.sigmoid(self.head(self.measure(before, after, valid, dtype)))
        return Prediction(blur(probability[..., None], self.smoothing)[..., 0])
