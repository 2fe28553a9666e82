"""Running a network's method on NumPy arrays, compiled once a shape."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from scdjax.images.resizing import resize_image
from scdjax.images.sizing import Sizing

_MATCHING = Sizing("area", 448)


def compute_type(precision: str) -> jnp.dtype:
    if precision == "auto":
        precision = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(precision)


class Compiled:
    """A network in inference mode, with its weights on each of this host's devices."""

    def __init__(self, network: nnx.Module) -> None:
        mesh = Mesh(jax.local_devices(), ("batch",))
        self._whole, self._split = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("batch"))
        network = nnx.clone(network)
        network.eval()
        self._graph, state = nnx.split(network)
        self._state = jax.device_put(state, self._whole)
        self._describe = self.function(lambda network, images: network.describe(images))

    def function(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """`method(network, *batches)` as a function of the batches, which are split over the devices if they can be."""
        jitted = jax.jit(lambda state, *batches: method(nnx.merge(self._graph, state), *batches))

        def call(*batches: np.ndarray) -> Any:
            sharding = self._whole if len(batches[0]) % jax.local_device_count() else self._split
            return jax.device_get(jitted(self._state, *jax.device_put(batches, sharding)))

        return call

    def describe(self, image: np.ndarray) -> np.ndarray:
        """Deep features for coarse alignment."""
        return self._describe(resize_image(image, _MATCHING.shape(*image.shape[:2]))[None])[0]
