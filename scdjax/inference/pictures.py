"""Drawing a mask on a photo."""

import cv2
import numpy as np

from scdjax.images.masks import IGNORE

# Okabe and Ito's colours, which colour-blind readers can tell apart.
CHANGE, HIT, MISS, FALSE_ALARM = (230, 40, 40), (0, 158, 115), (0, 114, 255), (230, 159, 0)
NOT_COMPARED = (0, 0, 0)


def _tint(image: np.ndarray, where: np.ndarray, colour: tuple[int, int, int]) -> None:
    if where.any():
        blend = np.hstack([0.45 * np.eye(3), 0.55 * np.array(colour)[:, None]])
        cv2.copyTo(cv2.transform(image, blend), where.view(np.uint8), image)


def overlay(image: np.ndarray, mask: np.ndarray, valid: np.ndarray, truth: np.ndarray | None = None) -> np.ndarray:
    """Change in red or, given the truth, in the colours of hits and errors. What was not compared is dark."""
    picture = image.copy()
    if truth is None:
        _tint(picture, mask, CHANGE)
    else:
        valid = valid & (truth != IGNORE)
        _tint(picture, mask & (truth == 1), HIT)
        _tint(picture, ~mask & valid & (truth == 1), MISS)
        _tint(picture, mask & (truth == 0), FALSE_ALARM)
    _tint(picture, ~valid, NOT_COMPARED)
    return picture
