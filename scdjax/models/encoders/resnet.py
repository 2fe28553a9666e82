"""ResNet-18, 34 and 50 (He et al. 2016), in torchvision's form."""

import functools
from typing import NamedTuple

import jax
from flax import nnx
from jax import Array

from scdjax.errors import UserError
from scdjax.models.encoder import Encoder, EncoderSpec, KeyNames, register_encoder
from scdjax.models.layers import Block, ConvNorm, Rng
from scdjax.ops.conv import max_pool


class Variant(NamedTuple):
    depths: tuple[int, ...]
    bottleneck: bool = False
    width: int = 64
    """Of the stem."""

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(self.width * 2**stage * (4 if self.bottleneck else 1) for stage in range(len(self.depths)))


VARIANTS = {
    "resnet18": Variant((2, 2, 2, 2)),
    "resnet34": Variant((3, 4, 6, 3)),
    "resnet50": Variant((3, 4, 6, 3), bottleneck=True),
}

# The dilation of each block, for the stages that give up their stride: DSP's at 16, PSPNet's at 8.
_DILATIONS: dict[int, dict[int, tuple[int, ...]]] = {
    32: {},
    16: {3: (2, 4, 8)},
    8: {2: (1, 2, 2, 2, 2, 2), 3: (2, 4, 4)},
}


KEY_NAMES: KeyNames = [
    (r"stem\.layers\.0\.conv", "conv1"),
    (r"stem\.layers\.0\.norm", "bn1"),
    (r"stages\.(\d)", lambda match: f"layer{int(match[1]) + 1}"),
    (r"layers\.layers\.(\d)\.conv", lambda match: f"conv{int(match[1]) + 1}"),
    (r"layers\.layers\.(\d)\.norm", lambda match: f"bn{int(match[1]) + 1}"),
    (r"shortcut\.conv", "downsample.0"),
    (r"shortcut\.norm", "downsample.1"),
]
# For torchvision's ResNet-18. It was chosen on TSUNAMI's folds 0 and 1, on generated scenes and on six Oxford pairs.
_THRESHOLDS = {"02722f32155dccbd47c3e2b4": 0.31}


class Residual(Block):
    """A basic or a bottleneck block, up to but without its last ReLU."""

    def __init__(self, inputs: int, width: int, *, bottleneck: bool, stride: int, dilation: int, rng: Rng) -> None:
        super().__init__()
        outputs = 4 * width if bottleneck else width
        if bottleneck:
            layers = [
                ConvNorm(inputs, width, 1, rng=rng),
                ConvNorm(width, width, 3, rng=rng, stride=stride, dilation=dilation),
                ConvNorm(width, outputs, 1, rng=rng, relu=False),
            ]
        else:
            layers = [
                ConvNorm(inputs, width, 3, rng=rng, stride=stride, dilation=dilation),
                ConvNorm(width, width, 3, rng=rng, dilation=dilation, relu=False),
            ]
        self.layers = nnx.Sequential(*layers)
        reshapes = stride != 1 or inputs != outputs
        self.shortcut = ConvNorm(inputs, outputs, 1, rng=rng, stride=stride, relu=False) if reshapes else None

    def forward(self, *inputs: Array) -> Array:
        (x,) = inputs
        return self.layers(x) + (x if self.shortcut is None else self.shortcut(x))


class ResNet(Encoder):
    """The pyramid is the output of each of the first `stages` stages.

    `deep_stem` is ResNetV1c's three 3x3 convolutions. `rectified=False` takes each output before its last ReLU.
    """

    def __init__(
        self,
        encoder: str,
        *,
        rng: Rng,
        output_stride: int = 32,
        stages: int = 4,
        deep_stem: bool = False,
        rectified: bool = True,
    ) -> None:
        if encoder not in VARIANTS:
            raise UserError(f"model.encoder is {encoder!r}. Choose one of: {', '.join(VARIANTS)}.")
        depths, bottleneck, width = VARIANTS[encoder]
        self.name, self.rectified = encoder, rectified
        self.widths = VARIANTS[encoder].widths[:stages]
        self.strides = tuple(min(4 * 2**stage, output_stride) for stage in range(stages))
        stem = [(3, 32, 3, 2), (32, 32, 3, 1), (32, width, 3, 1)] if deep_stem else [(3, width, 7, 2)]
        self.stem = nnx.Sequential(*(ConvNorm(i, o, size, rng=rng, stride=stride) for i, o, size, stride in stem))
        self.stages: nnx.List = nnx.List()
        inputs = width
        for stage, depth in enumerate(depths[:stages]):
            dilations = _DILATIONS[output_stride].get(stage)
            blocks = []
            for index in range(depth):
                stride = 2 if index == 0 and stage > 0 and dilations is None else 1
                dilation = dilations[index] if dilations else 1
                blocks.append(
                    Residual(inputs, width * 2**stage, bottleneck=bottleneck, stride=stride, dilation=dilation, rng=rng)
                )
                inputs = self.widths[stage]
            self.stages.append(nnx.List(blocks))

    def __call__(self, x: Array) -> list[Array]:
        x = max_pool(self.stem(x), 3)
        pyramid = []
        for blocks in self.stages:
            for block in blocks:
                raw = block(x)
                x = jax.nn.relu(raw)
            pyramid.append(x if self.rectified else raw)
        return pyramid


def spec(name: str) -> EncoderSpec:
    return EncoderSpec(
        lambda levels, rng: ResNet(name, stages=levels, rng=rng),
        VARIANTS[name].widths,
        strides=(4, 8, 16, 32),
        weights=f"timm/{name}.tv_in1k",
        key_names=KEY_NAMES,
        unused_keys=("fc.",),
        thresholds=_THRESHOLDS,
    )


for _name in VARIANTS:
    register_encoder(_name)(functools.partial(spec, _name))
