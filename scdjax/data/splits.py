"""Dealing a set's pairs into training, validation and test."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from scdjax.config import AUTOMATIC, USUAL_SIZE, parse_bands
from scdjax.data.pairs import Pair, has_folds, members, select
from scdjax.data.sources import open_pairs
from scdjax.errors import UserError
from scdjax.images.digests import digest
from scdjax.weights.model import HeldOut


class Splits(NamedTuple):
    """What a run trains on, and what it holds out."""

    train: list[Pair]
    val: list[Pair]
    test: list[Pair]
    held_out: HeldOut


def names_digest(pairs: Sequence[Pair]) -> str:
    """Tells a set from another, wherever it lies."""
    return digest(np.array([pair.name for pair in pairs]))


def validation_split(pairs: Sequence[Pair], held_out: HeldOut) -> list[Pair]:
    """The pairs that a set gives for validation, or those of the fold that was set aside. There may be none."""
    return [pair for pair in pairs if pair.group in ("val", f"fold{held_out.val_fold}")]


def split_of(pairs: Sequence[Pair], split: str, held_out: HeldOut, source: object) -> list[Pair]:
    """The members of a split, which must not be empty. A set with folds has a validation split if one is named so."""
    fold, val_group = held_out.fold or 0, f"fold{held_out.val_fold}"
    if split == "val" and (named := validation_split(pairs, held_out)):
        return named
    return select([pair for pair in pairs if split == "all" or pair.group != val_group] or pairs, split, fold, source)


def open_splits(data: ConfigDict, *, singles: bool = False) -> Splits:
    """`data` is that section of a config. With `singles`, a plain folder of images will do."""
    pairs = open_pairs(
        data.path,
        fold=data.fold,
        mask_polarity=data.mask,
        size=USUAL_SIZE if data.size == AUTOMATIC else data.size,
        count=data.scenes,
        fold_rule=data.fold_rule,
        bands=parse_bands(data.bands, "data.bands"),
        singles=singles,
    )
    # The pre-cut PCD has given splits, in a folder for each fold.
    fold = data.fold if data.split != "all" and (has_folds(pairs) or data.fold) else None
    held_out = HeldOut(fold, data.val_fold if data.val_fold >= 0 else None, data.fold_rule, names_digest(pairs))
    if held_out.val_fold is not None and (data.val_fold == data.fold or not has_folds(pairs) or data.split != "train"):
        raise UserError(
            "data.val_fold sets aside one of the training folds. So it needs a set without given splits, "
            "data.split=train, and another number than data.fold."
        )
    train = split_of(pairs, data.split, held_out, data.path)
    val = members(pairs, "val", data.fold) if data.split == "train" else []
    if held_out.val_fold is not None:
        val = split_of(pairs, "val", held_out, data.path)
    return Splits(train, val, [] if data.split == "all" else members(pairs, "test", data.fold), held_out)
