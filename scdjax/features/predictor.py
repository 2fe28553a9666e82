"""A network's `predict`, compiled."""

from typing import Any

import jax
import numpy as np

from scdjax.features.compiled import Compiled
from scdjax.features.store import FeatureStore
from scdjax.geometry.window import Shape
from scdjax.models.base import ChangeModel
from scdjax.models.prediction import Prediction


class Predictor:
    """From batches of uint8 tiles, and their common view, to their `Prediction`, as NumPy arrays."""

    def __init__(self, network: ChangeModel, precision: str) -> None:
        self._network, self.compiled = network, Compiled(network, precision)
        dtype = self.compiled.dtype
        self._predict = self.compiled.function(lambda network, *pair: network.predict_in_view(*pair, dtype), "predict")

    def prepare(self, rows: int, tile: Shape) -> None:
        """Compiles now for batches of this many tiles, which the first call would do otherwise."""
        image = jax.ShapeDtypeStruct((rows, *tile, 3), np.uint8)
        self._predict.compiled_for(image, image, jax.ShapeDtypeStruct((rows, *tile), bool))

    def refresh(self) -> None:
        """Takes the weights that the network has now."""
        self.compiled.update(self._network)

    def __call__(self, before: np.ndarray, after: np.ndarray, valid: np.ndarray) -> Prediction:
        return self._predict(before, after, valid)


class CachedPredictor(Predictor):
    """Runs the head alone, on stored features: for the same pairs again and again, while the head is trained."""

    def __init__(self, network: Any, store: FeatureStore, precision: str) -> None:
        self._network, self.compiled, self._store = network.head, Compiled(network.head, precision), store
        self._predict = self.compiled.function(lambda head, *inputs: head.predict(*inputs))

    def prepare(self, rows: int, tile: Shape) -> None:
        """The head compiles quickly, and only the features tell for what shapes."""

    def __call__(self, before: np.ndarray, after: np.ndarray, valid: np.ndarray) -> Prediction:
        def pyramid(images: np.ndarray) -> list[np.ndarray]:
            levels = zip(*map(self._store, images), strict=True)
            return [np.stack(level).astype(self.compiled.dtype) for level in levels]

        return self._predict(before, after, valid, (pyramid(before), pyramid(after)))
