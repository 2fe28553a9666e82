"""Similarity of the cells of two feature maps."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from scdjax.ops.norm import unit_length


def global_correlation(source: Float[Array, "n h w c"], target: Float[Array, "n y x c"]) -> Float[Array, "n y x h w"]:
    """The cosine of every target cell with every source cell."""
    a, b = (unit_length(x).reshape(len(x), -1, x.shape[-1]) for x in (source, target))
    return (b @ a.transpose(0, 2, 1)).reshape(*target.shape[:3], *source.shape[1:3])
