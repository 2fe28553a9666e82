"""The `Model`: a network, and all else that its results depend on."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from scdjax.config import FOLD_RULE
from scdjax.images.sizing import Sizing
from scdjax.models.encoder import Encoder
from scdjax.models.registry import Architecture
from scdjax.weights.state import Tensors


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """Which pairs of a set without given splits a run did not train on."""

    fold: int | None = None
    val_fold: int | None = None
    fold_rule: int = FOLD_RULE
    """How names were dealt into folds: a config's `data.fold_rule`."""
    names: str | None = None
    """A digest of the names of all the set's pairs."""


@dataclasses.dataclass(repr=False)
class Model:
    """What a model file holds, and what `scdjax.train` returns. `scdjax.load` makes a detector of it."""

    network: Any
    architecture: Architecture
    sizing: Sizing
    threshold: float = 0.5
    alignment: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The fields of the aligner's `AlignmentSettings`."""
    alignment_encoder: Encoder | None = None
    """Gives the aligner its deep features. Without one, it uses the network's `matching_features`."""
    held_out: HeldOut = HeldOut()
    bands: tuple[int, ...] | None = None
    """The bands of a raster that it was trained on, if they were chosen by number."""
    trained_on: np.ndarray | None = dataclasses.field(default_factory=lambda: np.zeros((0, 0), np.uint8))
    """A fingerprint for each pair that it, or a model that it started from, was trained on. None if unknown."""
    unused_weights: Tensors = dataclasses.field(default_factory=dict)
    """Entries of an imported checkpoint that the network does not use, kept for export."""

    def __repr__(self) -> str:
        named = {key: value for key, value in self.architecture.items() if not isinstance(value, Mapping)}
        return f"Model({', '.join(f'{key}={value}' for key, value in named.items())})"


@dataclasses.dataclass(frozen=True)
class Constants:
    """The values beside its config that a run began with. It keeps them, whatever a later release's defaults are."""

    networks: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    """Constructors' arguments, by the network's name."""
    sizing: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    alignment: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def applied_to(self, architecture: Architecture) -> dict[str, Any]:
        return _merged(architecture, self.networks.get(architecture["network"], {}))


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    nested = [key for key in over if isinstance(over[key], Mapping) and isinstance(base.get(key), Mapping)]
    return {**base, **over, **{key: _merged(base[key], over[key]) for key in nested}}
