"""Scores from whole-number counts, so that they depend on no batch size or device count."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scdjax.inference.regions import Components, Region

_MIN_OVERLAP = 0.25  # the field suite's rule for DeepPCB, loose enough for truth that is drawn as boxes


class Counts(NamedTuple):
    hits: int
    false_alarms: int
    misses: int
    agreed_same: int

    @property
    def f1(self) -> float:
        return _share(2 * self.hits, self.false_alarms + self.misses)


class ObjectCounts(NamedTuple):
    marked: int
    right: int
    """Of the marked objects."""
    true: int
    found: int
    """Of the true objects."""

    @property
    def precision(self) -> float:
        return self.right / self.marked if self.marked else float(not self.true)

    @property
    def recall(self) -> float:
        return _share(self.found, self.true - self.found)

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall) if self.precision else 0.0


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


def unmarked(counts: Counts, regions: Iterable[Region], truth: np.ndarray) -> Counts:
    """The counts once these marked regions are taken out of the mask."""
    for region in regions:
        hits, false_alarms, _, _ = count(region.mask, truth[region.window.slices])
        counts = Counts(*np.add(counts, (-hits, -false_alarms, hits, false_alarms)).tolist())
    return counts


def count_objects(objects: Iterable[Sequence[Region]], truth: np.ndarray, scored: np.ndarray) -> ObjectCounts:
    """A marked object is right if a quarter of it is true change, and a true one is found if a right one touches it.

    Only scored pixels count, and an object without any does not.
    """
    true, labelled = Components.of(truth == 1), scored & (truth <= 1)
    found, marked, right = np.zeros(len(true.areas) + 1, bool), 0, 0
    for regions in objects:
        under = np.concatenate([true.labels[r.window.slices][r.mask & labelled[r.window.slices]] for r in regions])
        marked += bool(under.size)
        if under.size and np.count_nonzero(under) >= _MIN_OVERLAP * under.size:
            right += 1
            found[under] = True
    counted = np.unique(true.labels[labelled & (truth == 1)])
    return ObjectCounts(marked, right, len(counted), int(found[1:].sum()))


def summarize_objects(counts: Sequence[ObjectCounts]) -> dict[str, float]:
    """Over the objects of all images."""
    total = ObjectCounts(*map(sum, zip(*counts, strict=True)))
    return {"object_precision": total.precision, "object_recall": total.recall, "object_f1": total.f1}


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
