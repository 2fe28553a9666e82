"""Running a detector over pairs, and adding up its results."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from scdjax.data import checks
from scdjax.data.pairs import Pair
from scdjax.evaluation.scores import end_point_error, summarize
from scdjax.images.frame import Frame
from scdjax.inference.detector import Detector
from scdjax.inference.result import Result
from scdjax.reports import rows as report_rows
from scdjax.reports.rows import Row


def compare(
    detector: Detector, pairs: Sequence[Pair], *, masks: bool = True
) -> Iterator[tuple[Row, Result, np.ndarray | None]]:
    """Each pair's row, result and true mask.

    Pixels outside the common view are in no score. That is the true view where the set knows it, and else the one
    that the detector found.
    """
    truths: collections.deque[np.ndarray | None] = collections.deque()

    def images() -> Iterator[tuple[Frame, Frame]]:
        for pair in pairs:
            before, after, truth = checks.read_pair(pair, masks)
            truths.append(truth)
            yield before, after

    for pair, result in zip(pairs, detector.detect_many(images()), strict=True):
        truth = truths.popleft()
        flow = pair.flow() if pair.flow else None
        row = report_rows.describe(
            pair.name, result, truth, result.valid if flow is None else np.isfinite(flow[..., 0])
        )
        if flow is not None and np.isfinite(flow).any():
            row.end_point_error = end_point_error(result.flow, flow)
        yield row, result, truth


def scores_of(rows: Sequence[Row]) -> dict[str, float]:
    counts = [row.counts for row in rows if row.counts]
    errors = [row.end_point_error for row in rows if row.end_point_error is not None]
    return {
        "pairs": len(counts),
        **summarize(counts),
        **({"epe": float(np.mean(errors))} if errors else {}),
        "common_view": float(np.mean([row.common_view for row in rows if row.counts])),
        "aligned_pairs": sum(row.alignment == "aligned" for row in rows),
    }
