"""How much of what two photos show is in both, but not where a warp puts it.

So looks a desk from two sides. A street that has been rebuilt has other things, and other light brings other colours.
"""

import cv2
import numpy as np

from scdjax.alignment.matching import Keypoints
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.warp import Warp

_COLOUR_CELLS = 40  # along each side
_BLACK_LEVEL = 12  # added before the logarithm, or noise would give shadows strong colours
_LOG_COLOUR = np.array([[1, -1, 0], [-1 / 2, -1 / 2, 1], [1 / 15, 1 / 15, 1 / 15]], np.float32)
"""From log RGB to red against green, blue against yellow, and a fifth of the brightness, which shading changes."""


def displaced_colours(pair: WorkingPair, warp: Warp) -> float:
    """The share of the view whose colour the other photo has only elsewhere. Colours outlast any turn."""
    settings, size = pair.settings, (_COLOUR_CELLS, _COLOUR_CELLS)

    def colours(pixels: np.ndarray) -> np.ndarray:
        cells = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA).reshape(-1, 3).astype(np.float32)
        return np.log(cells + _BLACK_LEVEL) @ _LOG_COLOUR.T

    def distance_to(others: np.ndarray, sought: np.ndarray) -> np.ndarray:
        distances = cv2.batchDistance(sought, others, cv2.CV_32F, normType=cv2.NORM_L2, K=settings.colour_cells)[0]
        return distances[:, -1]

    seen = cv2.resize(warp.valid.astype(np.float32), size, interpolation=cv2.INTER_AREA).ravel() > 0.99
    if not seen.any():
        return 0.0
    first, second = colours(pair.before.pixels), colours(pair.after.pixels)
    here, there = first[seen], colours(warp.apply(pair.after.pixels))[seen]
    in_place = np.linalg.norm(here - there, axis=1)
    elsewhere = np.maximum(distance_to(second, here), distance_to(first, there))
    return float(np.mean(in_place > np.maximum(settings.colour_difference, settings.colour_ratio * elsewhere)))


def displaced_cells(first: Keypoints, second: Keypoints, settings: AlignmentSettings) -> float:
    """The share of deep features' cells whose match lies far away, and is clearly better than any at their place.

    It must also beat the cell's best match elsewhere in its own photo, since bricks and leaves match anywhere.
    """

    def compared(cells: Keypoints, others: Keypoints) -> tuple[np.ndarray, np.ndarray]:
        return cells.descriptors @ others.descriptors.T, np.linalg.norm(cells.places[:, None] - others.places, axis=-1)

    def share(cells: Keypoints, others: Keypoints) -> float:
        (cosines, distances), (own_cosines, own_distances) = compared(cells, others), compared(cells, cells)
        near = cosines.max(1, initial=0, where=distances < settings.recognition_radius)
        far = cosines.max(1, initial=0, where=distances > settings.far_parallax)
        own = own_cosines.max(1, initial=0, where=own_distances > settings.elsewhere)
        over_near, over_own = cosines.std() * np.array(settings.displaced_margins)
        return float(np.mean(far > np.maximum(near + over_near, own + over_own)))

    return (share(first, second) + share(second, first)) / 2 if len(first.places) and len(second.places) else 0.0
