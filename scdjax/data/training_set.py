"""The pairs that a run trains on, and the stages that lead to them: split, check, choose labels, align and resize."""

import dataclasses
import logging
from collections.abc import Sequence

import numpy as np
from ml_collections import ConfigDict

from scdjax.data import checks, labels, leaks
from scdjax.data.checks import Decoded, Summary
from scdjax.data.generated import is_generated
from scdjax.data.pairs import Pair
from scdjax.data.resized import Resized, Resizer
from scdjax.data.splits import Splits
from scdjax.images.digests import digest
from scdjax.weights.model import Model

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class TrainingSet:
    """A sequence of `Resized` pairs. The first `labelled` of them have masks."""

    pairs: Sequence[Pair]
    summaries: Sequence[Summary]
    labelled: int
    resizer: Resizer
    unreviewed_pixels: bool = False
    """Whether pixels that a review left open are learnt from, as pairs without labels are."""

    @property
    def lacks_labels(self) -> bool:
        """Whether there are pairs without masks, or pixels that a review left open."""
        return self.labelled < len(self) or self.unreviewed_pixels

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> Resized:
        return self.resizer(self.pairs[index])

    @property
    def digest(self) -> str:
        """Changes with the pixels, the masks or the order of the pairs."""
        return digest(np.array([(*summary.digests, summary.mask_digest) for summary in self.summaries]))


def _checked(
    pairs: Sequence[Pair], others: Sequence[Pair], resizer: Resizer, data: ConfigDict, *, masks: bool
) -> list[Summary]:
    """Reads `pairs` into the resizer's cache, and `others` only to name their faults now."""

    def keep(index: int, decoded: Decoded) -> None:
        if index < len(pairs):
            resizer.offer(pairs[index], decoded)

    return checks.check_pairs([*pairs, *others], masks=masks, mask_polarity=data.mask, keep=keep)


def without_labels(pairs: Sequence[Pair], resizer: Resizer, data: ConfigDict) -> TrainingSet:
    """No mask is opened, and no other pair."""
    return TrainingSet(pairs, _checked(pairs, [], resizer, data, masks=False), 0, resizer)


def with_labels(splits: Splits, resizer: Resizer, data: ConfigDict, seed: int) -> TrainingSet:
    """The held-out pairs are checked too, so that a fault in them does not come to light only after training."""
    unlabelled = data.get("unlabelled", 0)
    pairs = labels.candidates(splits.train, partly_labelled=data.partly_labelled, unlabelled=unlabelled)
    if not splits.test and data.split != "all" and not all(pair.from_review for pair in pairs):
        log.warning("The test split of %s is empty, so there is nothing to evaluate this run on.", data.path)
    held_out = [] if is_generated(data.path) else splits.test + splits.val
    summaries = _checked(pairs, held_out, resizer, data, masks=True)[: len(pairs)]
    if labels.review_suffices(pairs, summaries):
        unlabelled = 0
    kept, rest = labels.choose(pairs, summaries, data.label_fraction, unlabelled, seed)
    chosen = [pairs[index] for index in kept] + [dataclasses.replace(pairs[index], mask=None) for index in rest]
    summaries = [summaries[index] for index in kept + rest]
    unreviewed_pixels = bool(unlabelled) and labels.partly_reviewed(chosen, summaries)
    return TrainingSet(chosen, summaries, len(kept), resizer, unreviewed_pixels)


def for_validation(
    pairs: Sequence[Pair], resizer: Resizer, data: ConfigDict, model: Model, *, masks: bool
) -> TrainingSet:
    """With `masks`, the pairs that have one; if none has, or without `masks`, all. None that `model` has trained on."""
    labelled = [pair for pair in pairs if pair.mask and masks]
    pairs = labelled or [dataclasses.replace(pair, mask=None) for pair in pairs]
    summaries = checks.check_pairs(pairs, masks=masks, mask_polarity=data.mask)
    kept = leaks.unseen(pairs, leaks.trained_on(model, summaries), "val")
    return TrainingSet([pairs[i] for i in kept], [summaries[i] for i in kept], len(kept) if labelled else 0, resizer)
