"""A pair of photos, wherever it is stored, and the splits of a set of them."""

import dataclasses
import re
from collections.abc import Callable, Sequence

import numpy as np

from scdjax.errors import UserError
from scdjax.images.frame import Frame

FOLDS = 5
SPLITS = ("train", "val", "test")
GROUPS = (*SPLITS, *(f"fold{fold}" for fold in range(FOLDS)))


@dataclasses.dataclass(frozen=True)
class Pair:
    """Its parts are read when they are called. Masks and flow are in the frame of `before`."""

    name: str
    group: str
    """One of SPLITS where the set gives its split, else `fold0` to `fold4`."""
    frames: Callable[[], tuple[Frame, Frame]]
    mask: Callable[[], np.ndarray] | None = None
    flow: Callable[[], np.ndarray] | None = None
    """True pixel offsets at which `after` shows each pixel; NaN outside its view."""
    classes: Callable[[], np.ndarray] | None = None
    """The semantic class of each pixel of `before`."""

    def before(self) -> Frame:
        return self.frames()[0]

    def after(self) -> Frame:
        return self.frames()[1]


def fold_of(stem: str) -> str:
    """PCD's folds for its 8-digit names. Other names go by their sum, which spreads numbered files evenly."""
    fold = int(stem) % 10 // 2 if re.fullmatch("[0-9]{8}", stem) else sum(map(ord, stem)) % FOLDS
    return f"fold{fold}"


def has_folds(pairs: Sequence[Pair]) -> bool:
    return pairs[0].group not in SPLITS


def members(pairs: Sequence[Pair], split: str, fold: int) -> list[Pair]:
    def split_of(pair: Pair) -> str:
        return pair.group if pair.group in SPLITS else "test" if pair.group == f"fold{fold}" else "train"

    return [pair for pair in pairs if split in ("all", split_of(pair))]


def select(pairs: Sequence[Pair], split: str, fold: int, source: object) -> list[Pair]:
    """The members of a split, which must not be empty."""
    if chosen := members(pairs, split, fold):
        return chosen
    raise UserError(
        f"The {split} split of {source} is empty{f' for fold {fold}' if has_folds(pairs) else ''}: its {len(pairs)} "
        f"pairs lie in {', '.join(sorted({pair.group for pair in pairs}))}. Choose another fold or split; the split "
        "`all` takes every pair."
    )
