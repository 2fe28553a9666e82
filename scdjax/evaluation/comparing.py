"""Running a detector over pairs, and adding up its results."""

import collections
import dataclasses
import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from scdjax.data import checks
from scdjax.data.pairs import Pair
from scdjax.errors import listing
from scdjax.evaluation.scores import Counts, count, end_point_error, summarize
from scdjax.images.frame import Frame
from scdjax.inference.detector import Detector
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
    counts: Counts | None = None
    end_point_error: float | None = None


class Compared(NamedTuple):
    score: PairScore
    result: Result
    truth: np.ndarray | None


def score_pair(name: str, result: Result, truth: np.ndarray | None, flow: np.ndarray | None = None) -> PairScore:
    """Pixels outside the common view are in no score: the true view where `flow` gives it, else the one found."""
    scored = result.valid if flow is None else np.isfinite(flow[..., 0])
    counts = None if truth is None else count(result.mask, truth, scored)
    error = end_point_error(result.flow, flow) if flow is not None and np.isfinite(flow).any() else None
    return PairScore(name, result.changed, result.compared, result.alignment.status, counts, error)


def compare(detector: Detector, pairs: Sequence[Pair], *, masks: bool = True) -> Iterator[Compared]:
    truths: collections.deque[np.ndarray | None] = collections.deque()

    def frames() -> Iterator[tuple[Frame, Frame]]:
        for pair in pairs:
            before, after, truth = checks.read_pair(pair, masks)
            truths.append(truth)
            yield before, after

    for pair, result in zip(pairs, detector.detect_many(frames()), strict=True):
        truth = truths.popleft()
        yield Compared(score_pair(pair.name, result, truth, pair.flow() if pair.flow else None), result, truth)


def totals(scores: Sequence[PairScore]) -> dict[str, float]:
    counts = [score.counts for score in scores if score.counts]
    errors = [score.end_point_error for score in scores if score.end_point_error is not None]
    return {
        "pairs": len(counts),
        **summarize(counts),
        **({"epe": float(np.mean(errors))} if errors else {}),
        "common_view": float(np.mean([score.common_view for score in scores if score.counts])),
        "aligned_pairs": sum(score.alignment == "aligned" for score in scores),
    }


def warn_of_unrelated(scores: Sequence[PairScore]) -> None:
    if names := [score.name for score in scores if score.alignment == "no_common_view"]:
        log.warning("The photos of these pairs seem to share no view, and were compared as they lie:%s", listing(names))
