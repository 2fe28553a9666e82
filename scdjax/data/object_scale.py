"""The size at which a run sees its photos, chosen by how large the labelled changes are.

A change that fills less than a cell or two of the encoder is hardly told from its surroundings.
"""

import dataclasses
import logging
import math

import cv2
import numpy as np

from scdjax.config import USUAL_SIZE
from scdjax.data.training_set import TrainingSet
from scdjax.models.backbone import CELL

log = logging.getLogger(__name__)
_LARGEST_SIDE = 1024  # a transformer's time grows with up to the fourth power of the side
_WANTED_SIDE = 2.25 * CELL  # of a typical change; set on the field suite's aerial pairs
_LEAST_FACTOR = 1.15  # less would cost time and show nothing new
_CACHED_PIXELS = 200 * _LARGEST_SIDE**2  # of labelled pairs, whose features then take 11 of the disk cache's 20 GB
_MASKS_READ = 32


def typical_side(mask: np.ndarray) -> float | None:
    """The root of the area of the object that the median changed pixel belongs to, so that specks do not count."""
    areas = np.sort(cv2.connectedComponentsWithStats((mask == 1).view(np.uint8))[2][1:, cv2.CC_STAT_AREA])
    return math.sqrt(areas[np.searchsorted(areas.cumsum(), areas.sum() / 2)]) if len(areas) else None


def size_for(pairs: TrainingSet) -> int:
    """At least the size that `pairs` has, and more only as far as the photos have the pixels."""
    sizing, factors = pairs.resizer.sizing, []
    labelled = zip(pairs.pairs[: pairs.labelled], pairs.summaries, strict=False)
    for pair, summary in [each for each in labelled if each[1].changed][:_MASKS_READ]:
        if pair.mask and (side := typical_side(pair.mask())):
            whole, seen = (math.sqrt(math.prod(shape)) for shape in (summary.shape, sizing.shape(*summary.shape)))
            limit = min(whole, _LARGEST_SIDE, math.sqrt(_CACHED_PIXELS / pairs.labelled))
            factors.append(min(_WANTED_SIDE * whole / side, limit) / seen)
    factor = float(np.median(factors)) if factors else 1.0
    return sizing.multiple * round(factor * sizing.size / sizing.multiple) if factor >= _LEAST_FACTOR else sizing.size


def at_size(pairs: TrainingSet, size: int, unlabelled: int) -> TrainingSet:
    """With as many pairs without labels as take the time that `unlabelled` take at the usual size."""
    if size == pairs.resizer.sizing.size:
        return pairs
    count = min(len(pairs), pairs.labelled + math.ceil(unlabelled * (USUAL_SIZE / size) ** 4))
    fewer = f", and only {count - pairs.labelled} pairs without labels" if count < len(pairs) else ""
    log.info("The labelled changes are small, so the run takes data.size=%d%s.", size, fewer)
    resizer = pairs.resizer.at_size(size)
    return dataclasses.replace(pairs, pairs=pairs.pairs[:count], summaries=pairs.summaries[:count], resizer=resizer)
