"""How far labels may take a pretrained detector from where it started, by what they correct in it.

A head learns a few corrections by heart, and then does worse in other scenes than it did before.
"""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from scdjax.models.backbone import CELL

_MOST_FOR_OUTLINES = 0.7  # set on the field suite's boards, where going all the way from one label loses objects


def share_of_way(verdicts: Iterable[tuple[np.ndarray, np.ndarray]], ample_cells: float) -> float:
    """From 0 to 1. `verdicts` are, for each labelled pair, what the detector marks and what truly changed.

    It grows as the root of the area that is wrong, up to `ample_cells` coarse cells. Where the detector finds the right
    objects and only outlines them otherwise, as against boxes, it grows by that too: outlines are alike in all scenes.
    """
    hits, wrong, touching, objects = 0, 0, np.zeros(2), np.zeros(2)
    for marked, true in verdicts:
        hits += int(np.count_nonzero(both := marked & true))
        wrong += int(np.count_nonzero(marked != true))
        if wrong >= ample_cells * CELL**2:
            return 1.0
        for side, mask in enumerate((marked, true)):
            count, labels = cv2.connectedComponents(mask.view(np.uint8))
            objects[side] += count - 1
            touching[side] += len(np.unique(labels[both]))
    outlines = np.prod(touching / objects) - 2 * hits / (2 * hits + wrong) if hits else 0.0
    by_area = math.sqrt(wrong / CELL**2 / ample_cells)
    return max(by_area, min(by_area + float(outlines), _MOST_FOR_OUTLINES))
