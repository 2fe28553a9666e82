"""What the rest of the library asks of a network."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.models.prediction import Prediction


class Normalization(NamedTuple):
    """What a network subtracts from RGB values of 0 to 255, and what it then divides by."""

    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]

    def __call__(self, images: Array, dtype: DTypeLike = jnp.float32) -> Array:
        mean, deviation = np.array(self, np.float32)
        return ((images.astype(jnp.float32) - mean) / deviation).astype(dtype)


IMAGENET = Normalization((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
CENTRED = Normalization((128.0, 128.0, 128.0), (128.0, 128.0, 128.0))


class Encoder(nnx.Module):
    """Maps normalised images to a pyramid: feature maps of these `widths` and `strides`."""

    widths: tuple[int, ...]
    strides: tuple[int, ...]

    def __call__(self, x: Float[Array, "n h w 3"]) -> list[Array]:
        raise NotImplementedError


class ChangeModel(nnx.Module):
    """A network that marks change. Its methods take RGB values of 0 to 255, in a shape that its `Sizing` gives."""

    def predict(self, before: Array, after: Array, dtype: DTypeLike = jnp.float32) -> Prediction:
        raise NotImplementedError

    def describe(self, images: Array) -> Float[Array, "n y x c"]:
        """Features to match between two photos in which SIFT finds too little."""
        raise NotImplementedError
