"""Cues from how each cell resembles the other cells of its own photo.

Light and season change what a tree looks like, but it still looks like the other trees, and unlike the road.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scdjax.ops.norm import unit_length

Maps = Float[Array, "n h w c"]
_NEVER = 100.0  # taken off a logit, so that the cell gets no weight


def _squared_distances(h: int, w: int) -> Float[Array, "cells cells"]:
    rows, columns = (np.square(np.arange(k) - np.arange(k)[:, None]).astype(np.float32) for k in (h, w))
    return (jnp.asarray(rows)[:, None, :, None] + jnp.asarray(columns)[:, None]).reshape(h * w, h * w)


@dataclasses.dataclass(frozen=True)
class ContextCues:
    """Lengths are in cells. The defaults were chosen with a linear probe on the field suite."""

    temperature: float = 0.12
    """Cells whose cosine is this much lower count 1/e as much."""
    thing_sigma: float = 5.0
    """Similar cells about this near are taken to be of one thing."""
    layout_sigma: float = 3.0
    """Of the neighbourhood whose layout is compared."""
    far: float = 4.0
    """From here on, a similar cell is taken to be of another thing."""

    def _over_things(self, cosines: Array, apart: Array, values: Array) -> Array:
        return jax.nn.softmax(cosines / self.temperature - apart / (2 * self.thing_sigma**2)) @ values

    def over_things(self, features: Maps, values: Maps) -> Maps:
        """Each cell's mean of `values` over the cells nearby that resemble it."""
        n, h, w, _ = features.shape
        features = features.astype(jnp.float32)
        cells = unit_length(features - features.mean((1, 2), keepdims=True) + 1e-4).reshape(n, h * w, -1)
        means = self._over_things(cells @ cells.mT, _squared_distances(h, w), values.reshape(n, h * w, -1))
        return means.reshape(values.shape)

    def __call__(self, a: Maps, b: Maps, distances: Maps) -> Maps:
        """From centred features and some distances between them. None depends on which photo came first."""
        n, h, w, _ = a.shape
        apart = _squared_distances(h, w)
        a, b = (unit_length(x + 1e-4).reshape(n, h * w, -1) for x in (a, b))
        own = [x @ x.transpose(0, 2, 1) for x in (a, b)]
        is_near = apart < min(self.far, max(h, w) / 2) ** 2  # even in a tiny photo, every cell has some that are far
        roots = jnp.sqrt(jnp.maximum(distances, 0) + 1e-6).reshape(n, h * w, -1)

        def of_photo(cosines: Array) -> Array:
            """The distances over the cell's thing; what similar things elsewhere did not undergo; how unique it is."""
            of_thing = self._over_things(cosines, apart, roots)
            elsewhere = cosines - _NEVER * is_near
            unshared = a - b - jax.nn.softmax(elsewhere / self.temperature) @ (a - b)
            uniqueness = jnp.minimum(1 - elsewhere.max(-1, keepdims=True), 1)
            return jnp.concatenate([jnp.square(of_thing), jnp.square(unshared).sum(-1, keepdims=True), uniqueness], -1)

        first, second = map(of_photo, own)
        global_layout = 1 - (unit_length(own[0]) * unit_length(own[1])).sum(-1, keepdims=True)
        window = jax.nn.softmax(-apart / (2 * self.layout_sigma**2))
        local_layout = (jnp.square(own[0] - own[1]) * window).sum(-1, keepdims=True)
        cues = [global_layout, local_layout, jnp.minimum(first, second), jnp.maximum(first, second)]
        return jnp.concatenate(cues, -1).reshape(n, h, w, -1)
