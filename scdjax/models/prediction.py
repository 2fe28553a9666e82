"""The `Prediction`: what a network says of a pair, as named maps."""

import dataclasses
import enum
from collections.abc import Mapping
from typing import Any

import jax


class Blend(enum.Enum):
    """How a map's overlapping tiles are joined, and how it is brought to the photo's size."""

    MEAN = "mean"
    """A weighted mean, resized bilinearly: for probabilities and other scores."""
    OFFSETS = "offsets"
    """The same for (dx, dy) in pixels, which also grow with the image."""
    NEAREST = "nearest"
    """The value of the tile in which a pixel lies deepest, never averaged: for class numbers."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Map:
    """`values` is (batch, height, width) or (batch, height, width, channels), at the size of the network's input."""

    values: Any
    blend: Blend = dataclasses.field(default=Blend.MEAN, metadata={"static": True})


@jax.tree_util.register_pytree_node_class
class Prediction(Mapping[str, Map]):
    """A network's maps by name, in the frame of the first photo.

    Args:
        probability: Of change, (batch, height, width).
        flow: From a network that aligns: the offsets dx, dy at which the second image shows each pixel.
        **maps: Any others. They reach `Result.maps` and exported graphs under these names. A bare array is blended
            by its mean.

    Example:
        >>> import numpy as np
        >>> zeros = np.zeros((1, 8, 8))
        >>> list(Prediction(zeros, kind=Map(zeros.astype(int), Blend.NEAREST)))
        ['probability', 'kind']
    """

    def __init__(self, probability: Any, flow: Any = None, **maps: Any) -> None:
        offsets = {} if flow is None else {"flow": Map(flow, Blend.OFFSETS)}
        others = {name: each if isinstance(each, Map) else Map(each) for name, each in maps.items()}
        self._maps = {"probability": Map(probability), **offsets, **others}

    @classmethod
    def of(cls, maps: Mapping[str, Map]) -> "Prediction":
        prediction = cls.__new__(cls)
        prediction._maps = dict(maps)
        return prediction

    @property
    def probability(self) -> Any:
        return self["probability"].values

    @property
    def flow(self) -> Any:
        return self["flow"].values if "flow" in self else None

    def __getitem__(self, name: str) -> Map:
        return self._maps[name]

    def __iter__(self) -> Any:
        return iter(self._maps)

    def __len__(self) -> int:
        return len(self._maps)

    def tree_flatten(self) -> tuple[list[Map], tuple[str, ...]]:
        return list(self._maps.values()), tuple(self._maps)

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], maps: list[Map]) -> "Prediction":
        return cls.of(dict(zip(names, maps, strict=True)))
