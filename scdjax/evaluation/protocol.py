"""Scoring a detector on a labelled set, at the full size of its masks."""

import dataclasses
import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from scdjax import config, runtime
from scdjax.data import checks, leaks
from scdjax.data.generated import is_generated
from scdjax.data.pairs import Pair, has_folds
from scdjax.data.sources import open_pairs
from scdjax.data.splits import names_digest, split_of, validation_split
from scdjax.errors import UserError
from scdjax.evaluation import curves, robustness
from scdjax.evaluation.comparing import Compared, compare, scored_pixels, totals, warn_of_unrelated
from scdjax.files import PathLike
from scdjax.inference.detector import Detector

log = logging.getLogger(__name__)


class _Split(NamedTuple):
    pairs: list[Pair]
    """Those with masks."""
    name: str
    fold: int | None
    holds_training_split: bool
    """Whether it is `train`, or all of the very set that the model was trained on."""
    validation: list[Pair]
    """The set's validation pairs with masks, whichever split this is."""


def _split(detector: Detector, data: PathLike, split: str | None, fold: int | None, mask_polarity: str) -> _Split:
    model, held_out = detector.model, detector.model.held_out
    if fold is not None:
        val_fold = None if fold == held_out.val_fold else held_out.val_fold
        held_out = dataclasses.replace(held_out, fold=fold, val_fold=val_fold)
    fold = held_out.fold or 0
    reading: dict[str, Any] = {"mask_polarity": mask_polarity, "fold_rule": held_out.fold_rule, "bands": detector.bands}
    pairs = open_pairs(data, fold=fold, size=model.sizing.size, **reading)
    folds = has_folds(pairs)
    split = split or ("all" if folds and held_out.fold is None else "test")
    if model.trained_on is None and (held_out.fold != model.held_out.fold or (folds and split == "all")):
        log.warning("A model file of version 1 does not know its training pairs. If they are among these, they count.")
    holds_training_split = split == "train" or (split == "all" and names_digest(pairs) == held_out.names)
    validation = [pair for pair in validation_split(pairs, held_out) if pair.mask]
    pairs = split_of(pairs, split, held_out, data)
    if 0 < len(labelled := [pair for pair in pairs if pair.mask]) < len(pairs):
        log.warning("Only %d of the %d pairs have a mask, and are scored.", len(labelled), len(pairs))
        pairs = labelled
    checks.require_masks(pairs, "Scores need them; `scdjax detect` does not.")
    return _Split(pairs, split, fold if folds and split != "all" else None, holds_training_split, validation)


def _spread(pairs: list[Pair], limit: int) -> list[Pair]:
    return [pairs[place * len(pairs) // limit] for place in range(limit)] if 0 < limit < len(pairs) else pairs


def _seen(detector: Detector, pairs: list[Pair], mask_polarity: str) -> list[bool]:
    """Reads and checks the pairs, and says of each whether the model has trained on it."""
    return leaks.trained_on(detector.model, checks.check_pairs(pairs, masks=True, mask_polarity=mask_polarity))


def _without_trained(pairs: list[Pair], seen: list[bool], split: str, data: PathLike) -> list[Pair]:
    if kept := leaks.unseen(pairs, seen, split):
        return [pairs[place] for place in kept]
    raise UserError(
        f"The model has trained on all {len(pairs)} pairs of the {split} split of {data}, so a score would say nothing "
        "of new photos. Score other pairs or, to see how well it fits these, ask for the split `train`."
    )


def _curve(pair: Pair, compared: Compared) -> np.ndarray:
    assert compared.truth is not None
    scored = scored_pixels(compared.result, pair.flow() if pair.flow else None)
    return curves.curve(compared.result.probability, compared.truth, scored)


def _suggestion(
    detector: Detector, pairs: list[Pair], known: Mapping[int, np.ndarray], mask_polarity: str
) -> dict[str, float | None]:
    """The threshold that is best on these validation pairs. `known` has curves by `id` of pairs that are done."""
    found = [known[id(pair)] for pair in pairs if id(pair) in known]
    if rest := [pair for pair in pairs if id(pair) not in known]:
        rest = [rest[place] for place in leaks.unseen(rest, _seen(detector, rest, mask_polarity), "val")]
        found += map(_curve, rest, tqdm(compare(detector, rest), "Validating", len(rest), leave=False, disable=None))
    if not any(each[0, [0, 2]].any() for each in found):  # no hit and no miss: nothing has changed in them
        return {"suggested_threshold": None}
    threshold, f1 = curves.best_threshold(found, detector.threshold)
    return {"suggested_threshold": threshold, "suggested_val_f1": f1, "val_pairs": len(found)}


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
    with_trained: bool | None = None,
    suggest: bool = False,
    on_pair: Callable[[Compared], None] | None = None,
) -> dict[str, Any]:
    """The scores, with the protocol that they were measured under. `scdjax.evaluate` explains the options.

    Pairs that the model has trained on are scored only `with_trained`: by default, if `split` asks for them. To
    `suggest` a threshold, the validation pairs are compared too.
    """
    config.check_value("split", split or "test", like="evaluate.split")
    config.check_value("fold", fold or 0, like="data.fold")
    config.check_value("mask", mask_polarity, like="data.mask")
    config.check_value("limit", limit, like="evaluate.limit")
    chosen = _split(detector, data, None if split == "auto" else split, fold, mask_polarity)
    if with_trained is None:
        with_trained = split == chosen.name and chosen.holds_training_split
    pairs, split, fold = _spread(chosen.pairs, limit), chosen.name, chosen.fold
    seen = _seen(detector, pairs, mask_polarity)
    trained = sum(seen)
    if trained and not with_trained:
        if len(pairs) < len(chosen.pairs):  # the limit counts the pairs that are scored
            seen = _seen(detector, chosen.pairs, mask_polarity)
        pairs, trained = _spread(_without_trained(chosen.pairs, seen, split, data), limit), sum(seen)
        seen = [False] * len(pairs)
    elif trained and split != "train":
        log.warning("These scores include %d of %d pairs that the model has trained on.", trained, len(pairs))
    protocol = {"split": split, "fold": fold, "threshold": detector.threshold}
    protocol |= {"min_area": detector.min_area} if detector.min_area else {}
    protocol |= {"trained_pairs" if with_trained else "left_out_trained": trained}
    if detector.ignore:
        detector.ignore.check_names([pair.name for pair in chosen.pairs])
    scores, masks, by_threshold = [], [], []
    comparing = tqdm(compare(detector, pairs), "Evaluating", len(pairs), leave=False, disable=None)
    for pair, compared in zip(pairs, comparing, strict=True):
        scores.append(compared.score)
        by_threshold.append(_curve(pair, compared))
        if viewpoint:
            masks.append(robustness.packed(compared.result))
        if on_pair:
            on_pair(compared)
    warn_of_unrelated(scores)
    if not any(score.changed for score in scores):
        log.warning("The detector marked no pixel. Where change is rare, train for longer or with loss.dice=1.")
    found: dict[str, Any] = {**totals(scores), **curves.precision_recall(by_threshold), **protocol}
    if suggest:
        known = {id(pair): each for pair, each, leaked in zip(pairs, by_threshold, seen, strict=True) if not leaked}
        found |= _suggestion(detector, _spread(chosen.validation, limit), known, mask_polarity)
    if bands := next((score.bands for score in scores if score.bands), None):
        log.info("Bands of the first raster: %s.", bands)
    if corruptions:
        found |= robustness.under_corruptions(detector, pairs, found["f1"])
    if viewpoint and is_generated(data):
        found["viewpoint"] = robustness.from_moving_cameras(detector, pairs)
    elif viewpoint:
        found["viewpoint"] = robustness.from_turned_cameras(detector, pairs, scores, masks)
    return found
