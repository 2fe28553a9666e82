"""Scoring a detector on a labelled set, at the full size of its masks."""

import logging
from pathlib import Path
from typing import Any

from tqdm import tqdm

from scdjax.data import checks
from scdjax.data.generated import is_generated
from scdjax.data.pairs import Pair, has_folds, select
from scdjax.data.sources import open_pairs
from scdjax.errors import UserError
from scdjax.evaluation import robustness
from scdjax.evaluation.comparing import compare, scores_of
from scdjax.files import PathLike
from scdjax.inference.detector import Detector
from scdjax.reports import rows as report_rows
from scdjax.reports.rows import Row

log = logging.getLogger(__name__)


def labelled_pairs(
    detector: Detector, data: PathLike, split: str | None, fold: int | None, mask_polarity: str, limit: int
) -> tuple[list[Pair], dict[str, object]]:
    """The checked pairs to score, and the protocol in words."""
    held_out = detector.model.fold
    if None not in (fold, held_out) and fold != held_out:
        log.warning("This model held out fold %d. If it was trained on this set, it has seen fold %d.", held_out, fold)
    chosen = held_out if fold is None else fold
    pairs = open_pairs(data, fold=chosen or 0, mask_polarity=mask_polarity, size=detector.model.sizing.size)
    folds = has_folds(pairs)
    split = split or ("all" if folds and chosen is None else "test")
    pairs = select(pairs, split, chosen or 0, data)
    if 0 < len(labelled := [pair for pair in pairs if pair.mask]) < len(pairs):
        log.warning("Only %d of the %d pairs have a mask, and are scored.", len(labelled), len(pairs))
        pairs = labelled
    if limit < 0:
        raise UserError(f"The limit is {limit}. Give a number of pairs, or 0 for all.")
    if 0 < limit < len(pairs):
        pairs = [pairs[place * len(pairs) // limit] for place in range(limit)]
    checks.require_masks(pairs, "Scores need them; `scdjax detect` does not.")
    if not is_generated(data):
        checks.check_pairs(pairs, masks=True, mask_polarity=mask_polarity)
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
    mask_polarity: str = "auto",
    limit: int = 0,
    corruptions: bool = False,
    viewpoint: bool = False,
    report: Path | None = None,
) -> dict[str, Any]:
    """The scores, with the protocol that they were measured under. docs/evaluation.md defines each."""
    pairs, protocol = labelled_pairs(detector, data, split, fold, mask_polarity, limit)
    if report:
        report_rows.check_report_folder(report)
        report.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    for row, result, truth in tqdm(compare(detector, pairs), "Evaluating", len(pairs), leave=False, disable=None):
        if report:
            report_rows.illustrate(row, result, truth, report, len(rows))
        rows.append(row)
    report_rows.warn_of_unrelated(rows)
    if not any(row.changed for row in rows):
        log.warning("The detector marked no pixel. Where change is rare, train for longer or with loss.dice=1.")
    clean = scores_of(rows)
    further: dict[str, Any] = {}
    if corruptions:
        further |= robustness.under_corruptions(detector, pairs, clean["f1"])
    if viewpoint:
        further["viewpoint"] = robustness.under_viewpoints(detector, pairs, generated=is_generated(data))
    if report:
        means = {key: value for key, value in further.items() if key in ("mpc", "rpc")}
        table = [{**clean, **means, **protocol}]
        report_rows.write_report(report, f"Scores on {data}", rows, table, robustness.plots_of(further, clean["f1"]))
    return {**clean, **protocol, **further}
