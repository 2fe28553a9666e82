"""Scores at every threshold: the precision-recall curve, and the threshold that validation pairs suggest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scdjax.evaluation.scores import Counts, summarize

THRESHOLDS = np.arange(1, 100) / 100
_AS_COMPARED = THRESHOLDS.astype(np.float32)  # with a result's probabilities


def curve(probability: np.ndarray, truth: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Whole numbers (thresholds, 4): at each of THRESHOLDS, what `count` gives for the pixels above it."""

    def above_and_below(label: int) -> tuple[np.ndarray, np.ndarray]:
        values = np.sort(probability[scored & (truth == label)])
        below = np.searchsorted(values, _AS_COMPARED, "right")
        return len(values) - below, below

    (hits, misses), (false_alarms, agreed_same) = above_and_below(1), above_and_below(0)
    return np.column_stack([hits, false_alarms, misses, agreed_same])


def _by_threshold(curves: Sequence[np.ndarray]) -> list[dict[str, float]]:
    return [summarize([Counts(*each[place].tolist()) for each in curves]) for place in range(len(THRESHOLDS))]


def precision_recall(curves: Sequence[np.ndarray]) -> dict[str, Any]:
    """`pr_curve`, over the pixels of all pairs, and the area under it. Where nothing is marked there is no point."""
    marked = np.sum(curves, 0)[:, :2].any(1)
    scores = [each for each, some in zip(_by_threshold(curves), marked, strict=True) if some]
    precision, recall = ([each[key] for each in scores] for key in ("precision", "recall"))
    return {
        "average_precision": float(np.dot(precision, np.subtract(recall, [*recall[1:], 0][: len(recall)]))),
        "pr_curve": {"threshold": THRESHOLDS[marked].tolist(), "precision": precision, "recall": recall},
    }


def best_threshold(curves: Sequence[np.ndarray], present: float) -> tuple[float, float]:
    """The threshold with the highest mean F1 over these pairs, and that F1. Of equals, the nearest to `present`."""
    f1 = [each["f1"] for each in _by_threshold(curves)]
    best = max(range(len(f1)), key=lambda place: (f1[place], -abs(THRESHOLDS[place] - present)))
    return float(THRESHOLDS[best]), f1[best]
