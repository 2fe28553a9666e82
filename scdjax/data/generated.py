"""Generated scenes as a data set."""

import functools
from pathlib import Path

import numpy as np

from scdjax.data.pairs import FOLDS, Pair
from scdjax.files import PathLike
from scdjax.synthetic.scenes import CAMERAS, LARGEST, Scene, scene


def is_generated(path: PathLike) -> bool:
    return (str(path) or "generated") in CAMERAS and not (str(path) and Path(path).is_dir())


def generated_pair(camera: str, seed: int, size: int) -> Pair:
    def part(field: str) -> np.ndarray:
        return getattr(scene(seed, min(size, LARGEST), CAMERAS[camera]), field)

    return Pair(f"scene{seed:04d}", f"fold{seed % FOLDS}", **{f: functools.partial(part, f) for f in Scene._fields})


def seed_of(pair: Pair) -> int:
    return int(pair.name.removeprefix("scene"))
