"""The black margin of a photo that was turned or rectified."""

import cv2
import numpy as np

_FRINGE = np.ones((7, 7), np.uint8)  # resampling and JPEG darken the picture this far in


def without_margin(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The image with its margin filled from the nearest pixels, and a map that is 1 on the picture itself.

    Black is a margin only where it lies around a convex picture. A black object or a night sky is left alone.
    """
    picture = np.ones(image.shape[:2], np.uint8)
    if image[[0, 0, -1, -1], [0, -1, 0, -1]].max(-1).min() > 2:
        return image, picture
    lit = cv2.morphologyEx(255 - cv2.inRange(image, (0, 0, 0), (2, 2, 2)), cv2.MORPH_OPEN, _FRINGE)
    outlines = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not outlines:
        return image, picture
    hull = cv2.fillConvexPoly(np.zeros_like(picture), cv2.convexHull(np.concatenate(outlines)), 1)
    inside, outside = np.count_nonzero(hull & ~lit), np.count_nonzero(hull == 0)
    picture = cv2.erode(hull, _FRINGE)
    if 4 * inside >= outside or not picture.any():
        return image, np.ones_like(hull)
    nearest = cv2.distanceTransformWithLabels(1 - picture, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    return image[picture > 0][nearest - 1], picture
