"""Filling a field's gaps from their surroundings."""

import cv2
import numpy as np

from scdjax.alignment.evidence import Grey, Region

_EPSILON = 1e-6
_ENOUGH = 4  # a coarser cell keeps its own mean once one of this many of its pixels is known


def fill_smoothly(field: Grey, known: Region) -> Grey:
    """Push-pull interpolation (Gortler et al. 1996). With nothing known, the field is 0."""
    weight = known.astype(np.float32)
    return _pulled(field * weight, weight)


def _pulled(weighted: np.ndarray, weight: np.ndarray) -> np.ndarray:
    if max(weight.shape[:2]) == 1:
        return weighted / np.maximum(weight, _EPSILON)
    coarse, coarse_weight = cv2.pyrDown(weighted), cv2.pyrDown(weight)
    gain = 1 / np.maximum(coarse_weight, 1 / _ENOUGH)
    surroundings = cv2.pyrUp(_pulled(coarse * gain, coarse_weight * gain), dstsize=weight.shape[1::-1])
    return weighted + (1 - weight) * surroundings
