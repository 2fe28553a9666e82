"""What a frozen backbone makes of images, computed once: in float16, in memory and on disk.

A key is a hash of the weights, the precision, and the pixels at the size at which they were encoded, so no entry is
ever stale.
"""

import hashlib
from collections.abc import Callable

import jax
import numpy as np

from scdjax.cache import BudgetCache
from scdjax.features import traces
from scdjax.features.compiled import Compiled
from scdjax.features.disk_cache import DiskCache
from scdjax.images.digests import digest
from scdjax.images.frame import Frame
from scdjax.models.backbone import Backbone
from scdjax.models.general import GeneralNet
from scdjax.models.pair_cues import PairCues, Strided
from scdjax.weights.model import Model
from scdjax.weights.state import weights_digest

_VERSION = 3  # raise it when the same weights come to give other features or cues

Pyramid = list[np.ndarray]


def _identity(backbone: Backbone, compiled: Compiled, settings: object = "") -> str:
    text = f"{_VERSION} {backbone.names} {compiled.dtype} {weights_digest(backbone)}{settings}"
    return hashlib.sha256(text.encode()).hexdigest()[:24]


class FeatureStore:
    """The pyramid of an image."""

    def __init__(self, backbone: Backbone, precision: str, memory: BudgetCache, disk: DiskCache) -> None:
        compiled = Compiled(backbone, precision)
        self._encode = compiled.function(
            lambda network, images: [x.astype("float16") for x in network(images, compiled.dtype)]
        )
        self._prefix, self._memory, self._disk = _identity(backbone, compiled), memory, disk

    def __call__(self, image: np.ndarray, key: str | None = None) -> Pyramid:
        """`key` is the image's `digest`, if the caller has it."""
        key = f"{self._prefix}-{key or digest(image)}"
        return self._memory.get(key, lambda: self._disk.get(key, lambda: [x[0] for x in self._encode(image[None])]))


class CueStore:
    """The `PairCues` of a registered pair, with no batch axis."""

    def __init__(self, network: GeneralNet, precision: str, disk: DiskCache) -> None:
        compiled = Compiled(network, precision)
        self._measure = compiled.function(
            lambda network, *pair: [
                x.astype("float16") for x in jax.tree.leaves(network.measure(*pair, compiled.dtype))
            ]
        )
        self._prefix, self._disk = _identity(network.backbone, compiled, network.head.cues), disk

    def __call__(self, before: np.ndarray, after: np.ndarray, valid: np.ndarray) -> PairCues:
        key = f"{self._prefix}-{digest(np.dstack([before, after, valid]))}"
        arrays = self._disk.get(key, lambda: [x[0] for x in self._measure(before[None], after[None], valid[None])])
        maps, usual, low = (Strided(*arrays[start : start + 4]) for start in (0, 4, 8))
        return PairCues(maps, usual, low, differs=arrays[-1])


class WarpStore:
    """The arrays of the warp that a model's aligner finds between two frames."""

    def __init__(self, model: Model, disk: DiskCache) -> None:
        features = weights_digest(model.alignment_encoder or model.network)
        self._identity = f"{traces.code_digest()} {features} {model.alignment} {model.sizing.matching_size}"
        self._disk = disk

    def __call__(self, before: Frame, after: Frame, align: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
        frames = [(digest(x.pixels), x.valid is None or digest(x.valid), x.georeference) for x in (before, after)]
        return self._disk.get(hashlib.sha256(f"{self._identity} {frames}".encode()).hexdigest()[:48], align)
