"""What of a detector is exported: resizing, normalisation and the network, but neither alignment nor tiling."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from scdjax.errors import UserError
from scdjax.geometry.window import Shape
from scdjax.inference.graph.translation import Graph, translate
from scdjax.models.prediction import Blend, Map
from scdjax.ops import backend
from scdjax.ops.resize import average_pool, resize, resize_nearest
from scdjax.weights.model import Model

_LONGEST_SIDE = 4096  # the largest `data.size`


def _resized(found: Map, shape: Shape) -> Array:
    if found.blend is Blend.NEAREST:
        return resize_nearest(found.values, shape)
    working, channels = found.values.shape[1:3], found.values.shape[3:]
    values = resize(found.values.reshape(1, *working, -1), shape).reshape(1, *shape, *channels)
    return values * np.divide(shape, working, dtype="f")[::-1] if found.blend is Blend.OFFSETS else values


def detector_graph(model: Model, shape: Shape | None = None) -> Graph:
    """From `before` and `after`, uint8 (batch, height, width, 3), to the maps of the network's `Prediction`."""
    shape = shape or model.sizing.tile((1, 1))
    if not 1 <= min(shape) <= max(shape) <= _LONGEST_SIDE:
        raise UserError(f"A graph takes images of 1 to {_LONGEST_SIDE} pixels a side, not {shape[1]}x{shape[0]}.")
    working = model.sizing.shape(*shape)
    to_working = average_pool if math.prod(working) < math.prod(shape) else resize
    network = nnx.clone(model.network)
    network.eval()
    definition, streams, state = nnx.split(network, nnx.RngState, ...)  # type: ignore[misc]
    entries = {".".join(map(str, path)): entry for path, entry in nnx.to_flat_state(state)}
    arrays, tree = jax.tree.flatten(state)

    def predict(weights: dict[str, Array], *pair: Array) -> dict[str, Array]:
        network = nnx.merge(definition, streams, jax.tree.unflatten(tree, weights.values()), copy=True)
        before, after = (to_working(image[None].astype(jnp.float32), working) for image in pair)
        return {name: _resized(found, shape)[0] for name, found in network.predict(before, after, jnp.float32).items()}

    weights = dict(zip(entries, map(np.asarray, arrays), strict=True))
    trainable = {name for name, entry in entries.items() if isinstance(entry, nnx.Param)}
    image = jax.ShapeDtypeStruct((*shape, 3), np.uint8)
    with backend.tracing_for("export"):
        return translate(predict, weights, trainable, {"before": image, "after": image})
