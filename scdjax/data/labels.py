"""Choosing which training pairs keep their labels."""

import collections
import logging
import math
from collections.abc import Sequence

import numpy as np

from scdjax.data.checks import Summary, require_masks
from scdjax.data.pairs import Pair
from scdjax.errors import UserError

log = logging.getLogger(__name__)


def label_subset(shares: Sequence[float], fraction: float, seed: int) -> list[int]:
    """Which pairs keep their labels: spread evenly over the pairs' changed shares, and nested as `fraction` grows.

    Ranks are drawn at a seeded rotation of the van der Corput sequence, each prefix of which is evenly spread.
    """
    count = max(1, round(fraction * len(shares)))
    rng = np.random.default_rng(seed)
    ranked = np.lexsort((rng.random(len(shares)), np.asarray(shares)))
    unchanged = int(np.count_nonzero(np.equal(shares, 0))) % len(shares)
    start = rng.uniform(unchanged, len(shares))  # a lone label must show some change
    bits = len(shares).bit_length() + 1
    points = np.array([int(f"{i:0{bits}b}"[::-1], 2) for i in range(2**bits)]) / 2**bits
    order = dict.fromkeys(((start + points * len(shares)) % len(shares)).astype(int))
    return sorted(int(ranked[rank]) for rank in list(order)[:count])


def candidates(pairs: Sequence[Pair], *, partly_labelled: bool, unlabelled: int) -> list[Pair]:
    """The pairs with masks, then at most `unlabelled` of those without."""
    with_masks = [pair for pair in pairs if pair.mask]
    if not (partly_labelled and with_masks):
        needed = [pair for pair in pairs if not (pair.from_review and with_masks)]
        require_masks(needed, "Add them, or set data.partly_labelled=true to train on the others.")
    return with_masks + [pair for pair in pairs if pair.mask is None][:unlabelled]


def review_suffices(pairs: Sequence[Pair], summaries: Sequence[Summary]) -> bool:
    """Whether a pair that was reviewed as a whole shows change, and all labels are a review's.

    Guessed labels for the rest then only cost accuracy: 0.01 to 0.08 of F1 on fixed cameras, with 1 to 4 such pairs.
    """
    whole = any(pair.reviewed_whole and s.changed for pair, s in zip(pairs, summaries, strict=True))
    return whole and all(pair.from_review for pair in pairs if pair.mask)


def partly_reviewed(pairs: Sequence[Pair], summaries: Sequence[Summary]) -> bool:
    """Whether the labels from a report leave pixels open."""
    both = zip(pairs, summaries, strict=True)
    return any(pair.from_review and pair.mask and s.labelled < math.prod(s.shape) for pair, s in both)


def _require_both_classes(pairs: Sequence[Pair], summaries: Sequence[Summary], unlabelled: int) -> None:
    """A review may label one class alone, if the run also learns from what has no labels."""
    changed, labelled = sum(s.changed for s in summaries), sum(s.labelled for s in summaries)
    if not any(pair.from_review for pair in pairs):
        if not changed:
            raise UserError("No training mask marks any change. If black marks change in them, set data.mask=black.")
    elif unlabelled and (partly_reviewed(pairs, summaries) or not all(pair.mask for pair in pairs)):
        if not changed:
            log.warning("The labels mark no change, so what it looks like is guessed. Accept some objects too.")
    elif not changed:
        raise UserError("The labels mark no change. In the report, accept or outline some, and save them again.")
    elif changed == labelled:
        raise UserError(
            "The labels mark only change, and this run learns nothing from unlabelled pixels. In the report, mark "
            "some pairs as reviewed, and save the labels again."
        )


def choose(
    pairs: Sequence[Pair], summaries: Sequence[Summary], fraction: float, unlabelled: int, seed: int
) -> tuple[list[int], list[int]]:
    """Of the `candidates`: the places of those that keep their labels, and of at most `unlabelled` others."""
    shares = [s.changed / max(s.labelled, 1) for pair, s in zip(pairs, summaries, strict=True) if pair.mask]
    _require_both_classes(pairs, summaries, unlabelled)
    scenes = collections.defaultdict(list)  # the rotations of one pair are one label
    for place, pair in enumerate(pairs[: len(shares)]):
        scenes[pair.scene or place].append(place)
    copies = list(scenes.values())
    drawn = label_subset([shares[places[0]] for places in copies], fraction, seed)
    kept = sorted(place for scene in drawn for place in copies[scene])
    rest = np.random.default_rng(seed).permutation(np.setdiff1d(np.arange(len(pairs)), kept))[:unlabelled].tolist()
    more = f", and on {len(rest)} pairs without labels" if rest else ""
    log.info(
        "Training on %d labelled pairs, %.1f%% of it change%s.", len(drawn), 100 * np.take(shares, kept).mean(), more
    )
    return kept, rest
