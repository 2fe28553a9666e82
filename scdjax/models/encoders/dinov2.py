"""DINOv2's vision transformer (Oquab et al. 2023), as `transformers` runs it."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from scdjax.models.encoder import Encoder, EncoderSpec, register_encoder
from scdjax.models.layers import LayerNorm, Linear, Rng, constant, normal
from scdjax.ops.activation import gelu
from scdjax.ops.attention import global_attention
from scdjax.ops.resize import resize, space_to_depth

CELL = 16  # its input is shrunk so that its patches fall on a ResNet's cells of this stride


class Variant(NamedTuple):
    width: int
    weights: str
    depth: int = 12
    taps: tuple[int, ...] = (3, 6, 9, 12)
    """The blocks whose outputs are the pyramid."""
    patch: int = 14
    grid: int = 37
    """Patches a side in the table of position embeddings."""
    head_width: int = 64


VARIANTS = {
    "dinov2_small": Variant(384, "facebook/dinov2-small"),
    "dinov2_base": Variant(768, "facebook/dinov2-base"),
}


class Patches(nnx.Module):
    def __init__(self, width: int, patch: int, *, rng: Rng) -> None:
        self.kernel, self.bias = normal(rng, (patch, patch, 3, width), 0.02), constant(width, 0.0)

    def __call__(self, x: Array) -> Array:
        kernel = self.kernel[...].reshape(-1, self.kernel.shape[-1]).astype(x.dtype)
        return space_to_depth(x, self.kernel.shape[0]) @ kernel + self.bias[...].astype(x.dtype)


class TransformerBlock(nnx.Module):
    def __init__(self, width: int, head_width: int, *, rng: Rng) -> None:
        self.head_width = head_width
        self.norm1, self.norm2 = LayerNorm(width), LayerNorm(width)
        self.query, self.key, self.value, self.mix = (Linear(width, width, rng=rng) for _ in range(4))
        self.fc1, self.fc2 = Linear(width, 4 * width, rng=rng), Linear(4 * width, width, rng=rng)
        self.gain1, self.gain2 = constant(width, 1.0), constant(width, 1.0)

    def __call__(self, x: Float[Array, "n tokens c"], dtype: jnp.dtype) -> Float[Array, "n tokens c"]:
        """The residual stream `x` stays in float32; the products run in `dtype`."""
        y = self.norm1(x).astype(dtype)
        x += self.gain1[...] * self.mix(global_attention(self.query(y), self.key(y), self.value(y), self.head_width))
        y = self.fc1(self.norm2(x).astype(dtype))
        return x + self.gain2[...] * self.fc2(gelu(y))


class DinoV2(Encoder):
    """The pyramid is the patch tokens after each of the variant's `taps`."""

    def __init__(self, variant: Variant, *, rng: Rng) -> None:
        self.variant, width = variant, variant.width
        self.patches = Patches(width, variant.patch, rng=rng)
        self.cls_token = normal(rng, (1, 1, width), 0.02)
        self.position_embeddings = normal(rng, (1, 1 + variant.grid**2, width), 0.02)
        self.blocks = nnx.List(TransformerBlock(width, variant.head_width, rng=rng) for _ in range(variant.depth))
        self.norm = LayerNorm(width)

    def tokens(self, x: Float[Array, "n h w 3"]) -> list[Float[Array, "n tokens c"]]:
        """At any size, unshrunk, with the class token first. The last is `transformers`' `last_hidden_state`."""
        patches = self.patches(x)
        n, h, w, c = patches.shape
        positions = jnp.asarray(self.position_embeddings[...])
        patches += resize(positions[:, 1:].reshape(1, self.variant.grid, -1, c), (h, w), cubic=True)
        first = jnp.broadcast_to(self.cls_token[...] + positions[:, :1], (n, 1, c))
        stream, tapped = jnp.concatenate([first, patches.reshape(n, -1, c)], 1), []
        for depth, block in enumerate(self.blocks, 1):
            stream = block(stream, x.dtype)
            if depth in self.variant.taps:
                tapped.append(self.norm(stream).astype(x.dtype))
        return tapped

    def __call__(self, x: Array) -> list[Array]:
        n, h, w = x.shape[0], x.shape[1] // CELL, x.shape[2] // CELL
        shrunk = resize(x, (h * self.variant.patch, w * self.variant.patch))
        return [level[:, 1:].reshape(n, h, w, -1) for level in self.tokens(shrunk)]


def spec(variant: Variant) -> EncoderSpec:
    return EncoderSpec(
        lambda rng: DinoV2(variant, rng=rng),
        widths=(variant.width,) * len(variant.taps),
        strides=(CELL,) * len(variant.taps),
        weights=variant.weights,
        key_names=[
            (r"^(cls_token|position_embeddings)", r"embeddings.\1"),
            (r"^patches", "embeddings.patch_embeddings.projection"),
            (r"^norm", "layernorm"),
            (r"^blocks", "encoder.layer"),
            (r"\.(query|key|value)", r".attention.attention.\1"),
            (r"\.mix", ".attention.output.dense"),
            (r"\.(fc\d)", r".mlp.\1"),
            (r"\.gain(\d)", r".layer_scale\1.lambda1"),
        ],
        unused_keys=("embeddings.mask_token",),
    )


for _name, _variant in VARIANTS.items():
    register_encoder(_name)(functools.partial(spec, _variant))
