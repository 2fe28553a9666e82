"""Generated scenes as a data set."""

from pathlib import Path

from scdjax.data.pairs import FOLDS, Pair
from scdjax.files import PathLike
from scdjax.images.frame import Frame
from scdjax.synthetic.scenes import CAMERAS, LARGEST, Scene, scene


def is_generated(path: PathLike) -> bool:
    return (str(path) or "generated") in CAMERAS and not (str(path) and Path(path).is_dir())


def generated_pair(camera: str, seed: int, size: int) -> Pair:
    def draw() -> Scene:
        return scene(seed, min(size, LARGEST), CAMERAS[camera])

    return Pair(
        f"scene{seed:04d}",
        f"fold{seed % FOLDS}",
        frames=lambda: (Frame(draw().before), Frame(draw().after)),
        mask=lambda: draw().mask,
        flow=lambda: draw().flow,
        classes=lambda: draw().classes,
    )


def seed_of(pair: Pair) -> int:
    return int(pair.name.removeprefix("scene"))
