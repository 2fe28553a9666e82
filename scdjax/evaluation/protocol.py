"""Scoring a detector on a labelled set, at the full size of its masks."""

import collections
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from scdjax.data import checks
from scdjax.data.pairs import Pair, has_folds, select
from scdjax.data.sources import is_generated, open_pairs
from scdjax.evaluation import rows as report_rows
from scdjax.evaluation.rows import Row
from scdjax.evaluation.scores import end_point_error, summarize
from scdjax.files import PathLike
from scdjax.inference.detector import Detector
from scdjax.inference.result import Result

log = logging.getLogger(__name__)


def compare(
    detector: Detector, pairs: Sequence[Pair], *, masks: bool = True
) -> Iterator[tuple[Row, Result, np.ndarray | None]]:
    """Each pair's row, result and true mask.

    Pixels outside the common view are in no score. That is the true view where the set knows it, and else the one
    that the detector found.
    """
    truths: collections.deque[np.ndarray | None] = collections.deque()

    def images() -> Iterator[tuple[np.ndarray, np.ndarray]]:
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


def labelled_pairs(
    detector: Detector, data: PathLike, split: str | None, fold: int | None, marks: str
) -> tuple[list[Pair], dict[str, object]]:
    """The checked pairs to score, and the protocol in words."""
    held_out = detector.model.fold
    if None not in (fold, held_out) and fold != held_out:
        log.warning("This model held out fold %d. If it was trained on this set, it has seen fold %d.", held_out, fold)
    chosen = held_out if fold is None else fold
    pairs = open_pairs(data, fold=chosen or 0, marks=marks, size=detector.model.sizing.size)
    folds = has_folds(pairs)
    split = split or ("all" if folds and chosen is None else "test")
    pairs = select(pairs, split, chosen or 0, data)
    checks.require_masks(pairs, "Scores need one for each; `scdjax detect` needs none.")
    if not is_generated(data):
        checks.check_pairs(pairs, masks=True, marks=marks)
    return pairs, {
        "split": split,
        "fold": (chosen or 0) if folds and split != "all" else None,
        "threshold": detector.model.threshold,
    }


def evaluate(
    detector: Detector,
    data: PathLike,
    *,
    split: str | None = None,
    fold: int | None = None,
    marks: str = "auto",
    report: Path | None = None,
) -> dict[str, object]:
    """The scores, with the protocol that they were measured under. docs/evaluation.md defines each."""
    pairs, protocol = labelled_pairs(detector, data, split, fold, marks)
    if report:
        report_rows.check_report_folder(report)
    rows: list[Row] = []
    for row, result, truth in tqdm(compare(detector, pairs), "Evaluating", len(pairs), leave=False, disable=None):
        if report:
            report_rows.illustrate(row, result, truth, report, len(rows))
        rows.append(row)
    report_rows.warn_of_unrelated(rows)
    if not any(row.changed for row in rows):
        log.warning("The detector marked no pixel. Where change is rare, train for longer or with loss.dice=1.")
    scores = {**scores_of(rows), **protocol}
    if report:
        report_rows.write_report(report, f"Scores on {data}", rows, [scores])
    return scores
