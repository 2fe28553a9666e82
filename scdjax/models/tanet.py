"""TANet and DR-TANet (Chen, Yang and Stiefelhagen 2021)."""

import itertools

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.errors import UserError
from scdjax.models.base import CENTRED, ChangeModel
from scdjax.models.encoder import Encoder, build_encoder, encoder_spec
from scdjax.models.encoders import resnet
from scdjax.models.layers import BatchNorm, Block, Conv, Rng, normal
from scdjax.models.prediction import Prediction
from scdjax.models.registry import register_network
from scdjax.ops.attention import local_attention
from scdjax.ops.norm import widened
from scdjax.ops.resize import resize

DYNAMIC_SCOPES = (7, 5, 3, 1)
GROUPS = 4


class TemporalAttention(Block):
    """Each cell of `after` attends to a window of `before` and, with refinement, to a row and a column of it."""

    def __init__(self, width: int, scope: int, refinement: bool, *, rng: Rng) -> None:
        super().__init__()
        self.scope, self.refinement = scope, refinement
        self.query, self.key, self.value = (Conv(width, width, 1, rng=rng, gain=2.0) for _ in range(3))
        self.rows, self.columns = (normal(rng, (scope, width // 2), 1.0) for _ in range(2))

    def forward(self, *inputs: Array) -> Array:
        before, after = inputs
        projected = self.query(after), self.key(before), self.value(before)
        zeros = jnp.zeros(self.rows.shape)
        embeddings = jnp.concatenate([self.rows[...], zeros], 1), jnp.concatenate([zeros, self.columns[...]], 1)
        out = local_attention(*projected, radius=(self.scope // 2,) * 2, groups=GROUPS, embeddings=embeddings)
        if self.refinement:
            for radius in ((0, self.scope), (self.scope, 0)):
                out += local_attention(*projected, radius=radius, groups=GROUPS)
        return out


class DecoderStage(Block):
    def __init__(self, inputs: int, width: int, *, rng: Rng) -> None:
        super().__init__()
        self.skip_norm, self.skip = BatchNorm(width), Conv(width, inputs, 1, rng=rng)
        self.blend_norm, self.blend = BatchNorm(inputs), Conv(inputs, width, 3, rng=rng)

    def forward(self, *inputs: Array) -> Array:
        x, skip = inputs
        x = resize(x, skip.shape[1:3]) + self.skip(jax.nn.relu(self.skip_norm(skip)))
        return self.blend(jax.nn.relu(self.blend_norm(x)))


class Head(Block):
    def __init__(self, width: int, *, rng: Rng) -> None:
        super().__init__()
        self.norm, self.classifier = BatchNorm(width), Conv(width, 2, 1, rng=rng, bias=True)

    def forward(self, *inputs: Array) -> Array:
        (x,) = inputs
        _, h, w, _ = x.shape
        return self.classifier(jax.nn.relu(resize(self.norm(resize(x, (2 * h, 2 * w))), (4 * h, 4 * w))))


def _encoder(name: str, rng: Rng) -> Encoder:
    if name in resnet.VARIANTS:
        # As the authors' are, so that weights go to their code and back exactly.
        encoder: Encoder = resnet.ResNet(name, rng=rng, rectified=name != "resnet50")
        encoder.normalization = CENTRED
        return encoder
    spec = encoder_spec(name)
    if len(spec.strides) != len(DYNAMIC_SCOPES) or any(b != 2 * a for a, b in itertools.pairwise(spec.strides)):
        raise UserError(
            f"model.encoder is {name}, with strides {spec.strides}. DR-TANet needs four levels, each half the size of "
            "the last, as a ResNet or a ConvNeXt has."
        )
    if any(width % GROUPS for width in spec.widths):
        raise UserError(f"model.encoder is {name}, with widths {spec.widths}. DR-TANet needs multiples of {GROUPS}.")
    return build_encoder(name, rng=rng)


@register_network("tanet")
class TANet(ChangeModel):
    """`scope` is the side of every attention window; 0 gives DR-TANet's 7, 5, 3 and 1."""

    def __init__(self, encoder: str = "resnet18", scope: int = 0, refinement: bool = True, *, rng: Rng) -> None:
        if scope < 0 or (scope and scope % 2 == 0):
            raise UserError(f"model.scope is {scope}. Give an odd window size, or 0 for dynamic scopes.")
        if scope == 1 and not refinement:
            raise UserError(
                "With model.scope=1 and no refinement the attention ignores its queries, so the network cannot "
                "compare the two images. Set model.refinement=true or a larger scope."
            )
        self.before, self.after = (_encoder(encoder, rng) for _ in range(2))
        widths = self.before.widths
        scopes = (scope,) * 4 if scope else DYNAMIC_SCOPES
        self.attention = nnx.List(
            TemporalAttention(w, k, refinement, rng=rng) for w, k in zip(widths, scopes, strict=True)
        )
        # On the way down, each level's attention is joined by as many channels from the level above.
        joined = (widths[0], *(2 * width for width in widths[1:]))
        self.down = nnx.List(Conv(i, o, 3, rng=rng, stride=2) for i, o in zip(joined, widths[1:], strict=False))
        upwards = (joined[-1], *reversed(widths))
        self.decoder = nnx.List(DecoderStage(i, o, rng=rng) for i, o in itertools.pairwise(upwards))
        self.head = Head(widths[0], rng=rng)

    def __call__(self, before: Float[Array, "n h w 3"], after: Float[Array, "n h w 3"]) -> Float[Array, "n h w 2"]:
        """Logits of no change and of change, from normalised images."""
        return self._compare(self.before(before), self.after(after), before.shape[1:3])

    def _compare(self, before: list[Array], after: list[Array], shape: tuple[int, ...]) -> Array:
        attended = [attend(a, b) for attend, a, b in zip(self.attention, before, after, strict=True)]
        x = attended[0]
        for down, level in zip(self.down, attended[1:], strict=True):
            x = jnp.concatenate([down(x), level], -1)
        for stage, skip in zip(self.decoder, reversed(attended), strict=True):
            x = stage(x, skip)
        return resize(widened(self.head(x)), shape)

    def log_odds(self, before: Array, after: Array, dtype: DTypeLike) -> Float[Array, "n h w"]:
        """Of change, from RGB values of 0 to 255."""
        logits = self._compare(self.before.encode(before, dtype), self.after.encode(after, dtype), before.shape[1:3])
        return logits[..., 1] - logits[..., 0]

    def predict(self, before: Array, after: Array, dtype: DTypeLike = jnp.float32) -> Prediction:
        return Prediction(jax.nn.sigmoid(self.log_odds(before, after, dtype)))

    def matching_features(self, images: Array) -> Array:
        return self.before.encode(images)[2]  # the level of stride 16
