"""Exact hashes of arrays."""

import hashlib

import numpy as np


def digest(array: np.ndarray) -> str:
    """Checkpoints hold these, so the recipe is part of the stored format."""
    return hashlib.sha256(str(array.shape).encode() + np.ascontiguousarray(array).tobytes()).hexdigest()[:32]
