"""Scores under corruptions (DSP, eq. 8 and 9) and under a change of viewpoint (SACD-Net, Table III)."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from scdjax.data.generated import generated_pair, seed_of
from scdjax.data.pairs import Pair
from scdjax.evaluation import variants
from scdjax.evaluation.comparing import compare, scores_of
from scdjax.evaluation.scores import count
from scdjax.inference.detector import Detector
from scdjax.synthetic import scenes
from scdjax.synthetic.corruptions import FAMILIES, KINDS, SEVERITIES

YAW_BINS = ((0, 10), (10, 20), (20, 30))


def _scores(detector: Detector, pairs: Sequence[Pair]) -> dict[str, float]:
    return scores_of([row for row, _, _ in compare(detector, pairs)])


def _relative(score: float, clean: float) -> float | None:
    return score / clean if clean else None


def under_corruptions(detector: Detector, pairs: Sequence[Pair], clean: float) -> dict[str, Any]:
    """`clean` is the F1 without any."""
    cases = tqdm(list(itertools.product(KINDS, SEVERITIES)), "Corruptions", leave=False, mininterval=5)
    f1 = np.reshape(
        [_scores(detector, [variants.corrupted(pair, *case) for pair in pairs])["f1"] for case in cases],
        (len(KINDS), len(SEVERITIES)),
    )

    def means(values: np.ndarray) -> dict[str, float | None]:
        return {"mpc": float(values.mean()), "rpc": _relative(float(values.mean()), clean)}

    return {
        **means(f1),
        "severities": {str(severity): means(column) for severity, column in zip(SEVERITIES, f1.T, strict=True)},
        "corruptions": {kind: {**means(row), "f1": row.tolist()} for kind, row in zip(KINDS, f1, strict=True)},
    }


def under_viewpoints(
    detector: Detector, pairs: Sequence[Pair], *, generated: bool
) -> dict[str, dict[str, float | None]]:
    """By degrees of yaw. Photos can only be turned; generated scenes are drawn again by a camera that also moves."""

    def redrawn(camera: str) -> list[Pair]:
        size = pairs[0].before().shape[0]
        return [generated_pair(camera, seed_of(pair), size) for pair in pairs]

    still = redrawn("generated-still") if generated else pairs
    rows, masks = zip(*((row, np.packbits(result.mask)) for row, result, _ in compare(detector, still)), strict=True)
    found: dict[str, dict[str, Any]] = {"0": scores_of(rows) | {"kept": 1.0}}
    for low, high in tqdm(YAW_BINS, "Viewpoints", leave=False):
        if generated:
            moved = redrawn(f"generated-yaw{low}-{high}")
        else:
            moved = [variants.turned(pair, (low, high), scenes.FIELD_OF_VIEW) for pair in pairs]
        scores, unturned = _scores(detector, moved), list(map(_f1_in_view, masks, moved))
        found[f"{low}-{high}"] = scores | {"kept": _relative(scores["f1"], float(np.mean(unturned)))}
    return {yaw: {key: scores.get(key) for key in ("f1", "miou", "epe", "kept")} for yaw, scores in found.items()}


def _f1_in_view(packed_mask: np.ndarray, moved: Pair) -> float:
    """The score of a mask from the unturned camera, on just those pixels that the turned one sees."""
    assert moved.mask and moved.flow
    truth = moved.mask()
    mask = np.unpackbits(packed_mask, count=truth.size).reshape(truth.shape) > 0
    return count(mask, truth, np.isfinite(moved.flow()[..., 0])).f1


def plots_of(scores: Mapping[str, Any], clean: float) -> dict[str, str]:
    if not scores:
        return {}
    from scdjax.reports.plots import lines  # matplotlib takes most of a second to import

    plots = {}
    if kinds := scores.get("corruptions"):
        panels = {name: {kind: [clean, *kinds[kind]["f1"]] for kind in members} for name, members in FAMILIES.items()}
        plots["F1 under corruptions"] = lines(panels, (0, *SEVERITIES), "severity")
    if bins := scores.get("viewpoint"):
        curves = {name: [each[name] for each in bins.values()] for name in ("f1", "miou")}
        plots["Under a change of viewpoint"] = lines({"": curves}, list(bins), "yaw, degrees")
    return plots
