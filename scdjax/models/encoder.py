"""What an encoder is, and the table of those that a config can name."""

import abc
import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence

import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.errors import UserError
from scdjax.models.base import IMAGENET, Normalization
from scdjax.models.layers import Rng, generator_of
from scdjax.models.registry import NETWORKS, construct
from scdjax.plugins import Registry

KeyNames = Sequence[tuple[str, str | Callable[[re.Match[str]], str]]]
"""Patterns and replacements for `re.sub`. Applied in turn to a weight's dotted path, they give PyTorch's name."""


class Encoder(nnx.Module):
    """A network from images to a pyramid of feature maps. A subclass defines `__call__`.

    `build_encoder` sets the attributes below from the `EncoderSpec`.
    """

    name: str
    widths: tuple[int, ...]
    strides: tuple[int, ...]
    normalization: Normalization = IMAGENET

    @abc.abstractmethod
    def __call__(self, x: Float[Array, "n h w 3"]) -> list[Array]:
        """The pyramid of normalised images, finest level first."""
        raise NotImplementedError

    def encode(self, images: Array, dtype: DTypeLike = jnp.float32) -> list[Array]:
        """The pyramid of RGB images with values from 0 to 255, computed in `dtype`."""
        pyramid = list(self(self.normalization(images, dtype)))[: len(self.widths)]
        side = images.shape[1]
        found = [(level.shape[1], level.shape[-1]) for level in pyramid]
        if len(found) < len(self.widths) or any(
            abs(rows - side / stride) >= 1 or channels != width
            for (rows, channels), stride, width in zip(found, self.strides, self.widths, strict=True)
        ):
            raise UserError(
                f"The spec of the encoder {self.name!r} gives strides {self.strides} and widths {self.widths}, but "
                f"from {side} rows it made levels of these rows and channels: {found}."
            )
        return pyramid


@dataclasses.dataclass(frozen=True)
class EncoderSpec:
    """All that the library needs to know of one encoder. Saved models rely on it, so a variant gets a new name.

    Attributes:
        build: Makes the `Encoder`. If it has such parameters, it is given `rngs` (an `nnx.Rngs`) and `levels`, the
            number of levels that will be used.
        widths: The channels of each level, finest first.
        strides: The stride of each level. `fewshot` needs a level at 16, and uses those at 4 and 8 too. DR-TANet needs
            four levels whose widths are multiples of 4, at strides 4, 8, 16 and 32.
        normalization: Of its input.
        weights: What `init=imagenet` loads: a Hugging Face repository with a `model.safetensors`, or a file's path.
        key_names: From the paths of its weights to the names in that file. Flax's `kernel`, `scale`, `mean` and `var`
            become PyTorch's names and layouts by themselves.
        unused_keys: Prefixes of the names in that file that it has no use for, such as a classifier's.
        thresholds: The feature distance that means change, for weights where it was chosen by hand, by their digest.
            For all others it is calibrated on generated scenes.
    """

    build: Callable[..., Encoder]
    widths: tuple[int, ...]
    strides: tuple[int, ...]
    normalization: Normalization = IMAGENET
    weights: str | None = None
    key_names: KeyNames = ()
    unused_keys: tuple[str, ...] = ()
    thresholds: Mapping[str, float] = dataclasses.field(default_factory=dict)


ENCODERS: Registry[Callable[[], EncoderSpec]] = Registry("encoder", "scdjax.models.encoders")


def register_encoder[Given](name: str) -> Callable[[Given], Given]:
    """Decorates a function that returns an `EncoderSpec`, so that `model.encoder` can name it.

    Args:
        name: The value of `model.encoder`.

    Example:
        >>> class Patches(scdjax.Encoder):
        ...     def __init__(self, rngs):
        ...         self.conv = nnx.Conv(3, 32, (16, 16), strides=16, rngs=rngs)
        ...     def __call__(self, x):
        ...         return [self.conv(x)]
        >>> @scdjax.register_encoder("patches")
        ... def patches():
        ...     return scdjax.EncoderSpec(Patches, widths=(32,), strides=(16,))
    """
    return ENCODERS.register(name)


def encoder_spec(name: str) -> EncoderSpec:
    if not isinstance(spec := ENCODERS[name](), EncoderSpec) or len(spec.widths) != len(spec.strides):
        raise UserError(f"The encoder {name!r} must be a function that returns an EncoderSpec with a stride a width.")
    return spec


def build_encoder(encoder: str, levels: int | None = None, *, rng: Rng = None, rngs: nnx.Rngs | None = None) -> Encoder:
    """An encoder by name, for use in a network. A run's `init` fills in its pretrained weights.

    Args:
        encoder: A registered name, such as `resnet18`.
        levels: How many levels to keep, from the finest. By default all.
        rng: Draws the first weights, for networks that take a NumPy generator.
        rngs: The same, for networks that take Flax's.

    Example:
        >>> scdjax.build_encoder("resnet18", levels=2, rngs=nnx.Rngs(0)).widths
        (64, 128)
    """
    spec = encoder_spec(encoder)
    if rngs is not None:
        rng = generator_of(rngs)
    levels = levels or len(spec.strides)
    module = construct(spec.build, {}, rng, levels=levels)
    if not isinstance(module, Encoder) or type(module).__call__ is Encoder.__call__:
        raise UserError(f"The encoder {encoder!r} must be a subclass of scdjax.Encoder that defines __call__.")
    module.name, module.normalization = encoder, spec.normalization
    module.widths, module.strides = tuple(spec.widths[:levels]), tuple(spec.strides[:levels])
    return module


@NETWORKS.register("encoder")
def _encoder_alone(encoder: str, *, rng: Rng) -> Encoder:
    return build_encoder(encoder, rng=rng)


def encoders_in(network: nnx.Module) -> list[Encoder]:
    return [module for _, module in nnx.iter_modules(network) if isinstance(module, Encoder)]
