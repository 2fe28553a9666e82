"""The black margin of a photo that was turned or rectified."""

import cv2
import numpy as np

_FRINGE = np.ones((7, 7), np.uint8)  # resampling and JPEG darken the picture this far in


def picture_within_margin(image: np.ndarray) -> np.ndarray | None:
    """Which pixels show the picture itself, or None if it has no margin.

    Black is a margin only where it lies around a convex picture. A black object or a night sky is left alone.
    """
    if image[[0, 0, -1, -1], [0, -1, 0, -1]].max(-1).min() > 2:
        return None
    lit = cv2.morphologyEx(255 - cv2.inRange(image, (0, 0, 0), (2, 2, 2)), cv2.MORPH_OPEN, _FRINGE)
    outlines = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not outlines:
        return None
    hull = cv2.fillConvexPoly(np.zeros_like(lit), cv2.convexHull(np.concatenate(outlines)), 1)
    inside, outside = np.count_nonzero(hull & ~lit), np.count_nonzero(hull == 0)
    picture = cv2.erode(hull, _FRINGE)
    return None if 4 * inside >= outside or not picture.any() else picture > 0
