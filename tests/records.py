"""Reads the recorded outputs of the reference networks in `parity/`."""

import json
from pathlib import Path

import numpy as np
from parity import recipe

FOLDER = Path(__file__).parent / "parity"


def record(name):
    return np.load(FOLDER / f"{name}.npz")


def shapes(name):
    return {key: tuple(shape) for key, shape in json.loads((FOLDER / f"{name}.keys.json").read_text()).items()}


def state_dict(name):
    return {key: recipe.weight(key, shape) for key, shape in shapes(name).items()}


def image(name, shape):
    return recipe.sample(name, shape).transpose(0, 2, 3, 1)


def assert_close(ours, theirs, tolerance=1e-4):
    """Within `tolerance` of the largest expected value."""
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


def assert_matches(nhwc, nchw, tolerance=1e-4):
    assert_close(np.moveaxis(nhwc, -1, 1), nchw, tolerance)
