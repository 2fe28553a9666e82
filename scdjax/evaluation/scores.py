"""Scores from whole-number counts, so that they depend on no batch size or device count."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Counts(NamedTuple):
    hits: int
    false_alarms: int
    misses: int
    agreed_same: int

    @property
    def f1(self) -> float:
        return _share(2 * self.hits, self.false_alarms + self.misses)


def _share(part: int, rest: int) -> float:
    """Nothing to find and nothing found is a perfect score."""
    return part / (part + rest) if part + rest else 1.0


def count(predicted: np.ndarray, truth: np.ndarray, scored: np.ndarray | bool = True) -> Counts:
    """Pixels that are neither 0 nor 1 in `truth` are left out, like those that are not `scored`."""
    change, same = (truth == 1) & scored, (truth == 0) & scored
    hits, false_alarms, changes, sames = (
        int(np.count_nonzero(x)) for x in (predicted & change, predicted & same, change, same)
    )
    return Counts(hits, false_alarms, changes - hits, sames - false_alarms)


def summarize(counts: Sequence[Counts]) -> dict[str, float]:
    """`f1` is the mean over images; the others pool the pixels of all images."""
    total = Counts(*map(sum, zip(*counts, strict=True)))
    wrong = total.false_alarms + total.misses
    return {
        "f1": float(np.mean([each.f1 for each in counts])),
        "f1_pooled": total.f1,
        "precision": _share(total.hits, total.false_alarms) if total.hits or not wrong else 0.0,
        "recall": _share(total.hits, total.misses),
        "iou": _share(total.hits, wrong),
        "miou": (_share(total.hits, wrong) + _share(total.agreed_same, wrong)) / 2,
    }


def end_point_error(flow: np.ndarray, truth: np.ndarray) -> float:
    """The mean distance in pixels, where the true flow is known. No error counts for more than the image's diagonal."""
    return float(np.nanmean(np.minimum(np.linalg.norm(flow - truth, axis=-1), np.hypot(*flow.shape[:2]))))
