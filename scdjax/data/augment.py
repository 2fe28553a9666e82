"""Augmentation on the device. Each function takes one example and its key; images hold values of 0 to 255."""

from typing import Any

import dm_pix
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from scdjax.ops.resize import blur

Image = Float[Array, "h w 3"]


def _grey(image: Image) -> Array:
    return (image * jnp.array([0.299, 0.587, 0.114])).sum(-1, keepdims=True)


def turn_hue(image: Image, turn: Array) -> Image:
    """`dm_pix.adjust_hue`, for values of 0 to 1.

    That one finds the largest channel by its equality with the maximum. Where XLA computes a channel twice, rounded in
    two ways, none is equal, and the pixel gets another colour. Comparing the channels errs only where it does no harm.
    """
    red, green, blue = jnp.moveaxis(image, -1, 0)
    _, saturation, value = jnp.moveaxis(dm_pix.rgb_to_hsv(image), -1, 0)
    chroma = jnp.maximum(saturation * value, 1e-12)
    not_red = jnp.where(green >= blue, 2 + (blue - red) / chroma, 4 + (red - green) / chroma)
    sixths = jnp.where((red >= green) & (red >= blue), (green - blue) / chroma, not_red)
    return dm_pix.hsv_to_rgb(jnp.stack([sixths / 6 + turn, saturation, value], -1))


def colour_jitter(key: Array, image: Image, *, strength: float = 0.6, hue: float = 0.2) -> Image:
    """Brightness, contrast, saturation and hue, by torchvision's definitions."""
    brightness, contrast, saturation, turn = jax.random.uniform(key, (4,), minval=-1, maxval=1)

    def away_from(base: Array | float, image: Array, amount: Array) -> Array:
        return jnp.clip(base + (image - base) * (1 + strength * amount), 0, 255)

    image = away_from(0.0, image, brightness)
    image = away_from(_grey(image).mean(), image, contrast)
    image = away_from(_grey(image), image, saturation)
    return 255 * turn_hue(image / 255, hue * turn)


def dsp_augment(key: Array, image: Array) -> Image:
    """Evenly, either colour (jitter at 0.7, then grey at 0.2) or blur (sigma 0.1 to 2), as DSP's authors do."""
    choice_key, jitter_key = jax.random.split(key)
    branch, jitter, grey, sigma = jax.random.uniform(choice_key, (4,))
    image = image.astype(jnp.float32)
    coloured = jnp.where(jitter < 0.7, colour_jitter(jitter_key, image), image)
    coloured = jnp.where(grey < 0.2, _grey(coloured), coloured)
    return jnp.where(branch < 0.5, coloured, blur(image[None], 0.1 + 1.9 * sigma)[0])


def flip(key: Array, example: dict[str, Any]) -> dict[str, Any]:
    """Mirrors all of an example's maps, or none."""
    mirror = jax.random.bernoulli(key)
    return jax.tree.map(lambda x: jnp.where(mirror, x[:, ::-1], x) if x.ndim > 1 else x, example)
