"""ConvNeXt (Liu et al. 2022), as timm runs it."""

import functools
import itertools
from typing import NamedTuple

from flax import nnx
from jax import Array

from scdjax.models.encoder import Encoder, EncoderSpec, register_encoder
from scdjax.models.layers import Block, Conv, LayerNorm, Linear, Rng, constant, normal
from scdjax.ops.activation import gelu
from scdjax.ops.conv import depthwise_conv
from scdjax.ops.resize import space_to_depth

_WINDOW = 7  # the side of the depthwise convolution


class Variant(NamedTuple):
    depths: tuple[int, ...]
    widths: tuple[int, ...]
    weights: str
    convolutional_mlp: bool
    """Whether the weights hold the MLP as 1x1 convolutions, or as matrices."""


VARIANTS = {
    "convnext_atto": Variant((2, 2, 6, 2), (40, 80, 160, 320), "timm/convnext_atto.d2_in1k", convolutional_mlp=True),
    "convnext_tiny": Variant((3, 3, 9, 3), (96, 192, 384, 768), "timm/convnext_tiny.fb_in1k", convolutional_mlp=False),
}


class Patchify(nnx.Module):
    """A convolution whose stride is its size."""

    def __init__(self, inputs: int, outputs: int, size: int, *, rng: Rng) -> None:
        self.kernel, self.bias = normal(rng, (size, size, inputs, outputs), 0.02), constant(outputs, 0.0)

    def __call__(self, x: Array) -> Array:
        size, outputs = self.kernel.shape[0], self.kernel.shape[-1]
        kernel = self.kernel[...].reshape(-1, outputs).astype(x.dtype)
        return space_to_depth(x, size) @ kernel + self.bias[...].astype(x.dtype)


class Depthwise(nnx.Module):
    def __init__(self, width: int, *, rng: Rng) -> None:
        self.kernel, self.bias = normal(rng, (_WINDOW, _WINDOW, 1, width), 0.02), constant(width, 0.0)

    def __call__(self, x: Array) -> Array:
        return depthwise_conv(x, self.kernel[...], self.bias[...])


class ConvNeXtBlock(Block):
    def __init__(self, width: int, variant: Variant, *, rng: Rng) -> None:
        super().__init__()
        dense = functools.partial(Conv, size=1, bias=True) if variant.convolutional_mlp else Linear
        self.conv_dw, self.norm = Depthwise(width, rng=rng), LayerNorm(width)
        self.fc1, self.fc2 = dense(width, 4 * width, rng=rng), dense(4 * width, width, rng=rng)
        self.gamma = constant(width, 1e-6)  # the paper's layer scale

    def forward(self, *inputs: Array) -> Array:
        (x,) = inputs
        return x + self.gamma[...].astype(x.dtype) * self.fc2(gelu(self.fc1(self.norm(self.conv_dw(x)))))


class Stage(nnx.Module):
    def __init__(self, inputs: int, width: int, depth: int, variant: Variant, *, rng: Rng) -> None:
        stem = inputs == 3
        self.entry = Patchify(inputs, width, 4 if stem else 2, rng=rng)
        self.entry_norm = LayerNorm(width) if stem else None
        self.blocks = nnx.List(ConvNeXtBlock(width, variant, rng=rng) for _ in range(depth))
        self.exit_norm = LayerNorm(width)

    def __call__(self, x: Array) -> Array:
        x = self.entry(x) if self.entry_norm is None else self.entry_norm(self.entry(x))
        for block in self.blocks:
            x = block(x)
        return self.exit_norm(x)


class ConvNeXt(Encoder):
    """The pyramid is each stage's output after the LayerNorm that follows it, in the next stage or in the head.

    Before that norm a few channels dwarf the others, and any two cells are nearly parallel.
    """

    def __init__(self, variant: Variant, levels: int, *, rng: Rng) -> None:
        sizes = zip(itertools.pairwise((3, *variant.widths[:levels])), variant.depths, strict=False)
        self.stages = nnx.List(Stage(inputs, width, depth, variant, rng=rng) for (inputs, width), depth in sizes)

    def __call__(self, x: Array) -> list[Array]:
        return list(itertools.accumulate(self.stages, lambda x, stage: stage(x), initial=x))[1:]


def spec(variant: Variant) -> EncoderSpec:
    return EncoderSpec(
        lambda levels, rng: ConvNeXt(variant, levels, rng=rng),
        variant.widths,
        strides=(4, 8, 16, 32),
        weights=variant.weights,
        key_names=[
            (r"^stages\.0\.entry_norm", "stem.1"),
            (r"^stages\.0\.entry", "stem.0"),
            (r"\.entry", ".downsample.1"),
            (r"^stages\.3\.exit_norm", "head.norm"),
            (r"^stages\.(\d)\.exit_norm", lambda match: f"stages.{int(match[1]) + 1}.downsample.0"),
            (r"\.(fc\d)", r".mlp.\1"),
        ],
        unused_keys=("head.fc.",),
    )


for _name, _variant in VARIANTS.items():
    register_encoder(_name)(functools.partial(spec, _variant))
