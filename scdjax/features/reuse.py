"""Encoding a photo once, although it is in several pairs that follow each other."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.typing import DTypeLike

from scdjax.features.compiled import Compiled
from scdjax.features.store import Pyramid
from scdjax.images.digests import digest
from scdjax.models.backbone import Backbone
from scdjax.models.prediction import Prediction

_BYTES_A_PAIR = 2**30  # some ninety tiles of the default detector. Those beyond it are encoded again


class RecentFeatures:
    """Features by the digest of their image, for as long as each pair uses them or comes right after one that did."""

    def __init__(self) -> None:
        self._earlier: dict[str, Any] = {}
        self._present: dict[str, Any] = {}
        self._bytes = 0

    def next_pair(self) -> None:
        if self._present:
            self._earlier, self._present, self._bytes = self._present, {}, 0

    def get(self, image: np.ndarray, encode: Callable[[], Any]) -> Any:
        if (key := digest(image)) in self._present:
            return self._present[key]
        features = self._earlier.pop(key) if key in self._earlier else encode()
        self._bytes += sum(part.nbytes for part in jax.tree.leaves(features))
        if self._bytes <= _BYTES_A_PAIR:
            self._present[key] = features
        return features


def _predict_given(network: Any, inputs: tuple[Any, Any, Any], pyramids: Any, dtype: DTypeLike) -> Prediction:
    """The network's own `predict_in_view`, with a backbone that knows these two images' pyramids already.

    `network` is the copy that is being traced. Whatever else it asks of its backbone is computed as usual.
    """
    compute = network.backbone.pair

    def pair(before: Any, after: Any, dtype: DTypeLike) -> Any:
        return pyramids if before is inputs[0] and after is inputs[1] else compute(before, after, dtype)

    network.backbone.pair = pair
    return network.predict_in_view(*inputs, dtype)


class SplitNetwork:
    """A network whose `Backbone` takes both photos, compiled as that and as the rest."""

    def __init__(self, compiled: Compiled) -> None:
        dtype = compiled.dtype
        self.encode = compiled.function(lambda network, images: network.backbone(images, dtype))
        self._compare = compiled.function(functools.partial(_predict_given, dtype=dtype))

    @staticmethod
    def can_split(network: object) -> bool:
        return isinstance(getattr(network, "backbone", None), Backbone)

    def __call__(self, recent: RecentFeatures, before: np.ndarray, after: np.ndarray, valid: np.ndarray) -> Prediction:
        """As a `Predictor`."""
        return self._compare((before, after, valid), (self._pyramid(before, recent), self._pyramid(after, recent)))

    def _pyramid(self, images: np.ndarray, recent: RecentFeatures) -> Pyramid:
        batch: Pyramid = []

        def encoded(row: int) -> Pyramid:
            batch[:] = batch or self.encode(images)  # as a whole, since another batch size would compile again
            return [level[row].copy() for level in batch]

        rows = [recent.get(image, lambda row=row: encoded(row)) for row, image in enumerate(images)]  # type: ignore[misc]
        return [np.stack(level) for level in zip(*rows, strict=True)]
