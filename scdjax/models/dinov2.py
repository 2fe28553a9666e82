"""DINOv2's vision transformer (Oquab et al. 2023), as `transformers` runs it."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from scdjax.models.base import Encoder
from scdjax.models.layers import LayerNorm, Linear, Rng, constant, normal
from scdjax.ops.attention import global_attention
from scdjax.ops.resize import resize, space_to_depth

WIDTHS = {"dinov2_small": 384, "dinov2_base": 768}
PATCH, GRID, DEPTH, HEAD_WIDTH = 14, 37, 12, 64
TAPS = (3, 6, 9, 12)


class Patches(nnx.Module):
    def __init__(self, width: int, *, rng: Rng) -> None:
        self.kernel, self.bias = normal(rng, (PATCH, PATCH, 3, width), 0.02), constant(width, 0.0)

    def __call__(self, x: Array) -> Array:
        kernel = self.kernel[...].reshape(PATCH * PATCH * 3, -1).astype(x.dtype)
        return space_to_depth(x, PATCH) @ kernel + self.bias[...].astype(x.dtype)


class TransformerBlock(nnx.Module):
    def __init__(self, width: int, *, rng: Rng) -> None:
        self.norm1, self.norm2 = LayerNorm(width), LayerNorm(width)
        self.query, self.key, self.value, self.mix = (Linear(width, width, rng=rng) for _ in range(4))
        self.fc1, self.fc2 = Linear(width, 4 * width, rng=rng), Linear(4 * width, width, rng=rng)
        self.gain1, self.gain2 = constant(width, 1.0), constant(width, 1.0)

    def __call__(self, x: Float[Array, "n tokens c"], dtype: jnp.dtype) -> Float[Array, "n tokens c"]:
        """The residual stream `x` stays in float32; the products run in `dtype`."""
        y = self.norm1(x).astype(dtype)
        x += self.gain1[...] * self.mix(global_attention(self.query(y), self.key(y), self.value(y), HEAD_WIDTH))
        y = self.fc1(self.norm2(x).astype(dtype))
        return x + self.gain2[...] * self.fc2(0.5 * y * (1 + jax.lax.erf(y * 0.5**0.5)))


class DinoV2(Encoder):
    """The pyramid is the patch tokens after blocks 3, 6, 9 and 12.

    It shrinks its input by 14/16, so that its cells fall on a ResNet's at stride 16.
    """

    def __init__(self, encoder: str = "dinov2_small", *, rng: Rng) -> None:
        width = WIDTHS[encoder]
        self.widths, self.strides = (width,) * len(TAPS), (16,) * len(TAPS)
        self.patches = Patches(width, rng=rng)
        self.cls_token = normal(rng, (1, 1, width), 0.02)
        self.position_embeddings = normal(rng, (1, 1 + GRID**2, width), 0.02)
        self.blocks = nnx.List(TransformerBlock(width, rng=rng) for _ in range(DEPTH))
        self.norm = LayerNorm(width)

    def tokens(self, x: Float[Array, "n h w 3"]) -> list[Float[Array, "n tokens c"]]:
        """At any size, unshrunk, with the class token first. The last is `transformers`' `last_hidden_state`."""
        patches = self.patches(x)
        n, h, w, c = patches.shape
        positions = jnp.asarray(self.position_embeddings[...])
        patches += resize(positions[:, 1:].reshape(1, GRID, GRID, c), (h, w), cubic=True)
        first = jnp.broadcast_to(self.cls_token[...] + positions[:, :1], (n, 1, c))
        stream, tapped = jnp.concatenate([first, patches.reshape(n, -1, c)], 1), []
        for depth, block in enumerate(self.blocks, 1):
            stream = block(stream, x.dtype)
            if depth in TAPS:
                tapped.append(self.norm(stream).astype(x.dtype))
        return tapped

    def __call__(self, x: Array) -> list[Array]:
        n, h, w = x.shape[0], x.shape[1] // 16, x.shape[2] // 16
        return [level[:, 1:].reshape(n, h, w, -1) for level in self.tokens(resize(x, (h * PATCH, w * PATCH)))]
