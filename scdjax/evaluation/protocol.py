"""Scoring a detector on a labelled set, at the full size of its masks."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from tqdm import tqdm

from scdjax import config, runtime
from scdjax.data import checks
from scdjax.data.generated import is_generated
from scdjax.data.pairs import Pair, has_folds
from scdjax.data.sources import open_pairs
from scdjax.data.splits import split_of
from scdjax.evaluation import robustness
from scdjax.evaluation.comparing import Compared, compare, totals, warn_of_unrelated
from scdjax.files import PathLike
from scdjax.inference.detector import Detector

log = logging.getLogger(__name__)


def labelled_pairs(
    detector: Detector, data: PathLike, split: str | None, fold: int | None, mask_polarity: str, limit: int
) -> tuple[list[Pair], dict[str, object]]:
    """The checked pairs to score, and the protocol in words."""
    held_out = detector.model.held_out
    if None not in (fold, held_out.fold) and fold != held_out.fold:
        log.warning("This model held out fold %d. If it trained on this set, it has seen fold %d.", held_out.fold, fold)
    if fold is not None:
        held_out = dataclasses.replace(
            held_out, fold=fold, val_fold=None if fold == held_out.val_fold else held_out.val_fold
        )
    pairs = open_pairs(
        data,
        fold=held_out.fold or 0,
        mask_polarity=mask_polarity,
        size=detector.model.sizing.size,
        fold_rule=held_out.fold_rule,
    )
    folds = has_folds(pairs)
    split = (split != "auto" and split) or ("all" if folds and held_out.fold is None else "test")
    pairs = split_of(pairs, split, held_out, data)
    if 0 < len(labelled := [pair for pair in pairs if pair.mask]) < len(pairs):
        log.warning("Only %d of the %d pairs have a mask, and are scored.", len(labelled), len(pairs))
        pairs = labelled
    if 0 < limit < len(pairs):
        pairs = [pairs[place * len(pairs) // limit] for place in range(limit)]
    checks.require_masks(pairs, "Scores need them; `scdjax detect` does not.")
    if not is_generated(data):
        checks.check_pairs(pairs, masks=True, mask_polarity=mask_polarity)
    fold = (held_out.fold or 0) if folds and split != "all" else None
    return pairs, {"split": split, "fold": fold, "threshold": detector.threshold}


@runtime.root_logger_kept()
def evaluate(
    detector: Detector,
    data: PathLike,
    *,
    split: str | None = None,
    fold: int | None = None,
    mask_polarity: str = "auto",
    limit: int = 0,
    corruptions: bool = False,
    viewpoint: bool = False,
    on_pair: Callable[[Compared], None] | None = None,
) -> dict[str, Any]:
    """The scores, with the protocol that they were measured under. `scdjax.evaluate` explains the options."""
    config.check_value("split", split or "test", like="evaluate.split")
    config.check_value("fold", fold or 0, like="data.fold")
    config.check_value("mask", mask_polarity, like="data.mask")
    config.check_value("limit", limit, like="evaluate.limit")
    pairs, protocol = labelled_pairs(detector, data, split, fold, mask_polarity, limit)
    scores, masks = [], []
    for compared in tqdm(compare(detector, pairs), "Evaluating", len(pairs), leave=False, disable=None):
        scores.append(compared.score)
        if viewpoint:
            masks.append(np.packbits(compared.result.mask))
        if on_pair:
            on_pair(compared)
    warn_of_unrelated(scores)
    if not any(score.changed for score in scores):
        log.warning("The detector marked no pixel. Where change is rare, train for longer or with loss.dice=1.")
    found: dict[str, Any] = {**totals(scores), **protocol}
    if corruptions:
        found |= robustness.under_corruptions(detector, pairs, found["f1"])
    if viewpoint and is_generated(data):
        found["viewpoint"] = robustness.from_moving_cameras(detector, pairs)
    elif viewpoint:
        found["viewpoint"] = robustness.from_turned_cameras(detector, pairs, scores, masks)
    return found
