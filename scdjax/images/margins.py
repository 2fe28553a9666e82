"""Black margins that no file declares: of a rotated, shifted or letterboxed picture, or around a satellite's scene."""

import cv2
import numpy as np
from jaxtyping import Bool, UInt8

FRINGE = 3
"""Pixels by which resampling and JPEG darken a picture beside its margin."""
BLACK = 4
"""JPEG leaves flat black at or below this grey level."""

_RINGING = 16  # pixels into a margin that JPEG disturbs: one block of subsampled colour
_LIT = 8  # the grey level from which the picture is plainly there
_LIT_SHARE = 0.7  # of a margin's edge, beside which the picture must be lit. Night fades out; a margin cuts off
_BLACK_SHARE = 0.99  # of a margin, beyond the ringing. The rest may be a caption
_MAX_CORNERS = 8  # of a rectangle that is rotated and cut by the frame
_STRAIGHT = 0.006  # of the outline's length, by which a straight side may waver
_MIN_SHARE = 0.04  # of the frame, for a picture with straight sides; less is a lamp or a window at night
_MIN_ROUND_SHARE = 0.5  # the same for a round one, as of a fisheye lens; less is an object on a black cloth
_WHITE_SHARE, _WHITE_SPREAD = 0.85, 16  # a drawing has this share of its lit pixels within this of one bright grey
_SPARSE = np.s_[::3, ::3]  # enough pixels for a share


def _square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)


def _corners(image: np.ndarray) -> np.ndarray:
    return image[[0, 0, -1, -1], [0, -1, 0, -1]]


def _is_black_and_white(grey: np.ndarray) -> bool:
    """In a drawing or a thresholded scan, black is the subject."""
    lit = grey[grey > _LIT]
    if not lit.size or (white := np.median(lit)) < 128:
        return False
    return bool(np.mean(np.abs(lit - white) <= _WHITE_SPREAD) > _WHITE_SHARE)


def _convex_picture(grey: np.ndarray) -> np.ndarray | None:
    """The convex hull of what is lit, if its size and shape are those of a picture."""
    lit = cv2.morphologyEx((grey > BLACK).view(np.uint8), cv2.MORPH_OPEN, _square(FRINGE))
    outlines = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not outlines:
        return None
    hull = cv2.convexHull(np.concatenate(outlines))
    straight = len(cv2.approxPolyDP(hull, _STRAIGHT * cv2.arcLength(hull, True), True)) <= _MAX_CORNERS
    if cv2.contourArea(hull) < (_MIN_SHARE if straight else _MIN_ROUND_SHARE) * grey.size:
        return None
    return cv2.fillConvexPoly(np.zeros_like(lit), hull, 1)


def _is_margin(part: np.ndarray, grey: np.ndarray) -> bool:
    """Whether a part outside the picture's hull is black, and the picture beside it is not."""
    edge = cv2.dilate(part, _square(2 * FRINGE)) > cv2.dilate(part, _square(FRINGE))
    if not edge.any() or np.mean(grey[edge] >= _LIT) < _LIT_SHARE or np.median(grey[part > 0]) > BLACK / 2:
        return False
    core = grey[cv2.erode(part, _square(_RINGING)) > 0]
    return np.count_nonzero(core <= BLACK) >= _BLACK_SHARE * core.size


def _around_picture(grey: np.ndarray) -> np.ndarray:
    margin = np.zeros_like(grey)
    if _is_black_and_white(grey[_SPARSE]) or (picture := _convex_picture(grey)) is None:
        return margin
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(1 - picture, connectivity=4)
    for label in set(_corners(parts)) - {0}:
        left, top, width, height, _ = boxes[label]
        rim = 2 * FRINGE
        near = np.s_[max(top - rim, 0) : top + height + rim, max(left - rim, 0) : left + width + rim]
        part = (parts[near] == label).view(np.uint8)
        if _is_margin(part, grey[near]):
            margin[near] |= part
    return margin


def _zeros_from_corners(grey: np.ndarray) -> np.ndarray:
    zeros = cv2.morphologyEx((grey == 0).view(np.uint8), cv2.MORPH_OPEN, _square(1))
    parts = cv2.connectedComponents(zeros, connectivity=4)[1]
    return np.isin(parts, list(set(_corners(parts)) - {0})).view(np.uint8)


def picture_within_margin(
    image: UInt8[np.ndarray, "h w 3"], valid: Bool[np.ndarray, "h w"] | None = None, *, is_map: bool = False
) -> Bool[np.ndarray, "h w"] | None:
    """Which pixels show the picture itself, or None if it has no margin.

    Black is a margin where it reaches a corner of the frame and cuts off a convex picture. So a black object, a night
    sky and a black-and-white drawing are left alone.

    Args:
        image: RGB.
        valid: What the file declares. A margin is not looked for where it has declared one.
        is_map: Whether the image is georeferenced. Pure black that reaches a corner is then a margin whatever its
            shape, since maps are clipped to any outline and the ground is never that dark.
    """
    dark = _corners(image).max(-1) <= BLACK
    if not (dark if valid is None else dark & _corners(valid)).any():
        return None
    grey = cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2GRAY)
    if valid is not None:
        grey[~valid] = 127
    margin = _around_picture(grey)
    if is_map:
        margin |= _zeros_from_corners(grey)
    return cv2.dilate(margin, _square(FRINGE)) == 0 if margin.any() else None
