"""Scores under corruptions (DSP, eq. 8 and 9) and under a change of viewpoint (SACD-Net, Table III)."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from scdjax.data.generated import generated_pair, seed_of
from scdjax.data.pairs import Pair
from scdjax.evaluation import variants
from scdjax.evaluation.comparing import PairScore, compare, totals
from scdjax.evaluation.scores import count
from scdjax.inference.detector import Detector
from scdjax.inference.result import Result
from scdjax.synthetic import scenes
from scdjax.synthetic.corruptions import KINDS, SEVERITIES

YAW_BINS = ((0, 10), (10, 20), (20, 30))
ByYaw = dict[str, dict[str, float | None]]


def packed(result: Result) -> np.ndarray:
    """Its mask and which of its pixels are scored, at a bit each."""
    return np.packbits([result.mask, result.scored])


def _scores(detector: Detector, pairs: Sequence[Pair]) -> dict[str, float]:
    return totals([compared.score for compared in compare(detector, pairs)])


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


def _by_yaw(
    detector: Detector,
    still: Sequence[PairScore],
    masks: Sequence[np.ndarray],
    move: Callable[[tuple[int, int]], Sequence[Pair]],
) -> ByYaw:
    found: dict[str, dict[str, Any]] = {"0": totals(still) | {"kept": 1.0}}
    for low, high in tqdm(YAW_BINS, "Viewpoints", leave=False):
        moved = move((low, high))
        scores, unturned = _scores(detector, moved), list(map(_f1_in_view, masks, moved))
        found[f"{low}-{high}"] = scores | {"kept": _relative(scores["f1"], float(np.mean(unturned)))}
    return {yaw: {key: scores.get(key) for key in ("f1", "miou", "epe", "kept")} for yaw, scores in found.items()}


def from_turned_cameras(
    detector: Detector, pairs: Sequence[Pair], scores: Sequence[PairScore], masks: Sequence[np.ndarray]
) -> ByYaw:
    """For photos, which can only be turned. `scores` and the `packed` masks are those of the pairs as they are."""
    return _by_yaw(detector, scores, masks, lambda yaw: [variants.turned(p, yaw, scenes.FIELD_OF_VIEW) for p in pairs])


def from_moving_cameras(detector: Detector, pairs: Sequence[Pair]) -> ByYaw:
    """For generated scenes, which are drawn again by a camera that also moves."""

    def redrawn(camera: str) -> list[Pair]:
        size, _ = pairs[0].before().shape
        return [generated_pair(camera, seed_of(pair), size) for pair in pairs]

    still = [(each.score, packed(each.result)) for each in compare(detector, redrawn("generated-still"))]
    scores, masks = zip(*still, strict=True)
    return _by_yaw(detector, scores, masks, lambda yaw: redrawn(f"generated-yaw{yaw[0]}-{yaw[1]}"))


def _f1_in_view(packed_mask: np.ndarray, moved: Pair) -> float:
    """The score of a mask from the unturned camera, on just those pixels that the turned one sees."""
    assert moved.mask and moved.flow
    truth = moved.mask()
    mask, scored = np.unpackbits(packed_mask, count=2 * truth.size).reshape(2, *truth.shape) > 0
    return count(mask, truth, scored & np.isfinite(moved.flow()[..., 0])).f1
