"""What the rest of the library asks of a network."""

import abc
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scdjax.models.prediction import Prediction


class Normalization(NamedTuple):
    """What a network subtracts from RGB values of 0 to 255, and what it then divides by. Call it on images."""

    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]

    def __call__(self, images: Array, dtype: DTypeLike = jnp.float32) -> Array:
        mean, deviation = np.array(self, np.float32)
        return ((images.astype(jnp.float32) - mean) / deviation).astype(dtype)


IMAGENET = Normalization((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
CENTRED = Normalization((128.0, 128.0, 128.0), (128.0, 128.0, 128.0))


class ChangeModel(nnx.Module):
    """A network that marks change, and so can serve as a detector. A subclass defines `predict`.

    `register_network` has an example.
    """

    least_difference: float = 0.0
    """A tile whose photos nowhere differ by this many grey levels has no change, and the network is not run on it."""

    @abc.abstractmethod
    def predict(self, before: Array, after: Array, dtype: DTypeLike) -> Prediction:
        """Compares a batch of aligned tiles, in inference mode.

        Args:
            before: RGB values from 0 to 255, (batch, height, width, 3), at the size that the model was trained on.
            after: The same for the second photos.
            dtype: The type to compute in: float32 or bfloat16.
        """
        raise NotImplementedError

    def predict_in_view(self, before: Array, after: Array, valid: Array, dtype: DTypeLike) -> Prediction:
        """Optional: `predict` for a network that wants to know the common view, bool (batch, height, width)."""
        return self.predict(before, after, dtype)

    def matching_features(self, images: Array) -> Float[Array, "n y x c"] | None:
        """Optional: deep features of stride 16, for an aligner that has no encoder (`alignment.encoder=own`)."""
        return None
