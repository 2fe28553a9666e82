"""A file's own values, before they are brought to 8 bits."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Shaped

_FILL_VALUES = (-9999, -32767, -32768)  # what GIS software writes for nodata, often without declaring it
_LARGEST = 1e30  # beyond lie the other customary fills: the ends of float32 and float64, and netCDF's 9.97e36


class Samples(NamedTuple):
    """Values of any numeric type, in one band or three."""

    values: Shaped[np.ndarray, "band ..."]
    valid: Bool[np.ndarray, "..."] | None = None
    """None if all hold data."""


def all_of(*maps: np.ndarray | None) -> np.ndarray | None:
    """Where every map is true. None stands for a map that is true everywhere, in the result too."""
    result = None
    for valid in maps:
        if valid is not None and not valid.all():
            result = valid if result is None else result & valid
    return result


def measured(values: Shaped[np.ndarray, "band ..."]) -> Bool[np.ndarray, "..."] | None:
    """Where no band is NaN, infinite or a customary fill value."""
    if values.dtype.kind == "u":
        return None
    known = np.abs(values) < _LARGEST if values.dtype.kind == "f" else np.ones(values.shape, bool)
    for fill in _FILL_VALUES:
        known &= values != fill
    return all_of(np.asarray(known.all(0)))
