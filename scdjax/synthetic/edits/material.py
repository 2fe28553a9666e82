"""Crops of the source photos, and cut-out objects."""

import functools
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from scdjax.errors import UserError
from scdjax.synthetic.edits.fields import Rng, grey, log_uniform, resize, scaled

CLOSEST_ZOOM = 0.25  # of the widest crop that fits
FACADE_CHANCE = 0.15  # that any crop is of a facade, since few of the photos show made things


@functools.lru_cache(maxsize=1024)
def _decoded(path: Path, halvings: int = 0) -> np.ndarray:
    if halvings:
        return cv2.pyrDown(_decoded(path, halvings - 1))
    image = cv2.imread(str(path), cv2.IMREAD_UNCHANGED) if path.is_file() else None
    if image is None or image.dtype != np.uint8:
        raise UserError(f"{path} is not an 8-bit picture. Take it out of the source photos.")
    if image.ndim == 2:
        return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(image, cv2.COLOR_BGRA2RGBA if image.shape[2] == 4 else cv2.COLOR_BGR2RGB)


class Material:
    """The source pictures. A PNG with transparency is a cut-out object, and any other file a photo.

    Those in folders named `facades`, `grounds` and `trees` are used as such. Without them, any picture stands in.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self.photos: list[Path] = []
        self.cutouts: list[Path] = []
        self.facades: list[Path] = []
        self.grounds: list[Path] = []
        self.trees: list[Path] = []
        kinds = {"facades": self.facades, "grounds": self.grounds, "trees": self.trees}
        for path in paths:
            is_cutout = path.suffix.lower() == ".png" and _decoded(path).shape[2] == 4
            kinds.get(path.parent.name, self.cutouts if is_cutout else self.photos).append(path)
        if not self.photos:
            raise UserError("No source photos. Collect them with `python -m scdjax.data_prep.source_photos DIR`.")

    def crop(
        self, rng: Rng, shape: tuple[int, ...], closest: float = CLOSEST_ZOOM, among: Sequence[Path] = ()
    ) -> np.ndarray:
        """A part of some photo, at some zoom, perhaps mirrored."""
        among = among or (self.facades if rng.random() < FACADE_CHANCE else ()) or self.photos
        path = among[int(rng.integers(len(among)))]
        photo = _decoded(path)
        widest = min(photo.shape[0] / shape[0], photo.shape[1] / shape[1])
        zoom = log_uniform(rng, min(max(closest * widest, 0.9), widest), widest)
        halvings = max(int(np.log2(zoom / 0.8)), 0)
        photo, zoom = _decoded(path, halvings), zoom / 2**halvings
        height, width = (int(np.clip(side * zoom, 1, most)) for side, most in zip(shape, photo.shape[:2], strict=False))
        top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
        crop = cv2.resize(photo[top : top + height, left : left + width], (shape[1], shape[0]))
        return (cv2.flip(crop, 1) if rng.random() < 0.5 else crop).astype(np.float32) / 255

    def texture(self, rng: Rng, shape: tuple[int, ...], colour: np.ndarray, contrast: float) -> np.ndarray:
        """A surface of one colour, with the grain of some photo; `contrast` is the grain's relative spread."""
        grain = grey(self.crop(rng, shape, closest=0.5))
        grain = 1 + contrast * ((grain - grain.mean()) / (grain.std() + 0.02)).clip(-2, 2.5)
        return scaled(cv2.cvtColor(grain.clip(0.05), cv2.COLOR_GRAY2RGB), colour)

    def cutout(self, rng: Rng, side: int, among: Sequence[Path] = ()) -> np.ndarray:
        """An object as RGBA, `side` pixels on its longer side."""
        among = among or self.cutouts
        image = _decoded(among[int(rng.integers(len(among)))])
        shape = tuple(max(round(length * side / max(image.shape[:2])), 3) for length in image.shape[:2])
        return resize(cv2.flip(image, 1) if rng.random() < 0.5 else image, shape).astype(np.float32) / 255
