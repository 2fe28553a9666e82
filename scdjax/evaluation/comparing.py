"""Running a detector over pairs, and adding up its results."""

import collections
import dataclasses
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from scdjax.alignment.aligner import DOUBTS
from scdjax.data import checks
from scdjax.data.pairs import Pair
from scdjax.errors import listing
from scdjax.evaluation.scores import (
    Counts,
    ObjectCounts,
    count,
    count_objects,
    end_point_error,
    summarize,
    summarize_objects,
)
from scdjax.geometry.window import Window
from scdjax.inference.detector import Detector
from scdjax.inference.kinds import Kind
from scdjax.inference.open_pair import OpenPair
from scdjax.inference.regions import Region
from scdjax.inference.result import Result

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class PairScore:
    """What is kept of one pair's result."""

    name: str
    changed: float
    """As a share of the common view."""
    common_view: float
    alignment: str
    """Its status."""
    move: str
    """The same in words."""
    bands: str | None = None
    counts: Counts | None = None
    end_point_error: float | None = None
    trained_on: bool = False
    object_counts: ObjectCounts | None = None
    kinds: Mapping[Kind, int] | None = None
    """How many objects there are of each kind. Scores do not need it, so it is left to reports."""


class Compared(NamedTuple):
    score: PairScore
    result: Result
    truth: np.ndarray | None


def scored_pixels(result: Result, flow: np.ndarray | None) -> np.ndarray:
    return result.scored if flow is None else result.scored & np.isfinite(flow[..., 0])


def score_pair(name: str, result: Result, truth: np.ndarray | None, flow: np.ndarray | None = None) -> PairScore:
    """A pixel that the detector did not compare counts as not marked, so looking away gains nothing.

    Only nodata and ignored pixels are in no score, and what the set's own `flow` puts out of view.
    """
    counts = objects = None
    if truth is not None:
        scored = scored_pixels(result, flow)
        counts = count(result.mask, truth, scored)
        objects = count_objects(([Region.of(*each)] for each in result.components.masks()), truth, scored)
    error = end_point_error(result.flow, flow) if flow is not None and np.isfinite(flow).any() else None
    status, move = result.alignment.status, result.alignment.summary()
    return PairScore(
        name, result.changed, result.compared, status, move, result.bands, counts, error, object_counts=objects
    )


def joined(parts: Sequence[tuple[PairScore, Window]]) -> PairScore:
    """The score of a raster, from those of its windows."""
    scores, areas = [score for score, _ in parts], np.array([window.height * window.width for _, window in parts])
    compared = areas * [score.common_view for score in scores]
    counts = [score.counts for score in scores if score.counts]
    return dataclasses.replace(
        scores[0],
        changed=float(compared @ [score.changed for score in scores] / max(compared.sum(), 1)),
        common_view=float(compared.sum() / areas.sum()),
        counts=Counts(*map(sum, zip(*counts, strict=True))) if counts else None,
    )


def compare(detector: Detector, pairs: Sequence[Pair], *, masks: bool = True) -> Iterator[Compared]:
    truths: collections.deque[np.ndarray | None] = collections.deque()

    def frames() -> Iterator[OpenPair]:
        for pair in pairs:
            before, after, truth = checks.read_pair(pair, masks)
            truths.append(truth)
            ignored = detector.ignore.on(before, pair.photo, pair.name) if detector.ignore else None
            yield OpenPair(before, after, ignored)

    for pair, result in zip(pairs, detector.compare_many(frames()), strict=True):
        truth = truths.popleft()
        yield Compared(score_pair(pair.name, result, truth, pair.flow() if pair.flow else None), result, truth)


def totals(scores: Sequence[PairScore]) -> dict[str, float]:
    counts = [score.counts for score in scores if score.counts]
    errors = [score.end_point_error for score in scores if score.end_point_error is not None]
    return {
        "pairs": len(counts),
        **summarize(counts),
        **summarize_objects([score.object_counts for score in scores if score.object_counts]),
        **({"epe": float(np.mean(errors))} if errors else {}),
        "common_view": float(np.mean([score.common_view for score in scores if score.counts])),
        "aligned_pairs": sum(score.alignment == "aligned" for score in scores),
    }


def warn_of_unrelated(scores: Sequence[PairScore]) -> None:
    for status, doubt in DOUBTS.items():
        if names := [score.name for score in scores if score.alignment == status]:
            log.warning("The photos of these pairs %s:%s", doubt, listing(names))
