"""Whether a changed object appeared or vanished: which of the two photos shows a thing there.

The photo that shows it has an edge along its outline, and colours inside that its surroundings lack. In the other, the
background goes on. Both cues are the second photo's figure against the first's, so swapping the photos swaps the kind.

Nothing here is trained. The cues and constants were chosen on 800 objects in edited photos (`synthetic.edits`).
"""

import math
from typing import Literal, NamedTuple, get_args

import cv2
import numpy as np

from scdjax.geometry.window import Window
from scdjax.images.resizing import resize_image
from scdjax.images.sizing import scaled

Kind = Literal["appeared", "vanished", "changed"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_MIN_EVIDENCE = 0.04  # below it, the sign is little better than a guess
# Where one thing replaced another, even the weaker photo's cues are strong. If their sum exceeds the evidence by this,
# neither kind is given. That costs under 1% of the objects that did appear or vanish.
_REPLACED = 0.42
_MIN_AREA = 4  # pixels: less has no outline to follow
# Lengths are in pixels of the object once it is shrunk to about _SIDE squared, where a mask's error is a few of them.
_SIDE = 40
_MAX_BOX_SIDE = 512  # bounds the work for a long, thin object
_MIN_SURROUND = 8
_REACH = 6  # to either side of the mask's outline, within which the object's own is looked for
_NORMAL_SIGMA = 1.5
_INNER_SAMPLES, _OUTER_SAMPLES, _NEIGHBOURS = 100, 400, 3
# Colours are OpenCV's 8-bit Lab. A floor is about what noise gives, and keeps a ratio of two small figures near 0.
_CHANNEL_WEIGHTS = np.array([1, 2, 2], np.float32)  # light alters L far more than a and b
_CONTRAST_FLOOR, _COLOUR_FLOOR, _EDGE_FLOOR, _DIFFERENCE_FLOOR = 2.0, 4.0, 8.0, 20.0
_CLEAR_DIFFERENCE = 60.0  # a pixel that differs by more counts no more for it
_COLOUR_PER_PIXEL = 0.5  # what a pixel of distance costs a match, so that nearby background is preferred


class _Patch(NamedTuple):
    """An object with its surroundings."""

    colours: np.ndarray
    """(2, height, width, 3): both photos, with about the same contrast in the surroundings."""
    difference: np.ndarray
    """How far the photos are apart at each pixel, beyond the difference in light."""
    inside: np.ndarray
    outside: np.ndarray
    """What was compared, and has not changed."""
    contrast: float
    """The mean gradient there."""


class _Cue(NamedTuple):
    balance: float
    """From -1 for the first photo to 1 for the second."""
    strengths: tuple[float, float]
    """In each photo, from 0 to 1, against the contrast of the surroundings."""


_NO_CUE = _Cue(0.0, (0.0, 0.0))


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...c,...c", vectors, vectors))


def _balance(first: np.ndarray, second: np.ndarray, floor: float) -> np.ndarray:
    """From -1 where only the first is large to 1 where only the second is."""
    return (second - first) / (first + second + floor)


def _gradient(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return cv2.Sobel(image, -1, 1, 0, scale=0.25), cv2.Sobel(image, -1, 0, 1, scale=0.25)


def _patch(
    photos: tuple[np.ndarray, np.ndarray], unchanged: np.ndarray, window: Window, mask: np.ndarray
) -> _Patch | None:
    side = math.sqrt(np.count_nonzero(mask))
    shrinking = max(1, side / _SIDE, math.sqrt(mask.size) / _MAX_BOX_SIDE)
    around = window.grown(int(max(_MIN_SURROUND * shrinking, side / 2))).within(unchanged.shape)
    placed = np.zeros(around.shape, bool)
    placed[window.moved(-around.top, -around.left).slices] = mask
    shape = scaled(around.shape, 1 / shrinking)
    inside, outside = (
        resize_image(x.view(np.uint8) * np.uint8(255), shape) for x in (placed, unchanged[around.slices])
    )
    inside, outside = inside > inside.max() // 2, outside > 127
    if not (inside.any() and outside.any()):
        return None
    lab = [cv2.cvtColor(resize_image(photo[around.slices], shape), cv2.COLOR_RGB2Lab) for photo in photos]
    colours = np.stack(lab) * _CHANNEL_WEIGHTS
    difference = colours[1] - colours[0]
    difference = _length(difference - np.median(difference[outside], 0))
    contrast = np.array([_length(np.hypot(*_gradient(each))[outside]).mean() + _CONTRAST_FLOOR for each in colours])
    common = math.sqrt(contrast.prod())
    return _Patch(colours * (common / contrast)[:, None, None, None], difference, inside, outside, common)


def _outline_cue(patch: _Patch) -> _Cue:
    """Which photo has the stronger edge where the two begin to differ, along lines across the mask's outline."""
    rows, columns = _spread(patch.inside & (cv2.dilate(patch.outside.view(np.uint8), None) > 0), _OUTER_SAMPLES)
    if not len(rows):
        return _NO_CUE
    slope = _gradient(cv2.GaussianBlur(patch.inside.astype(np.float32), None, _NORMAL_SIGMA))
    inwards = np.arctan2(slope[1][rows, columns], slope[0][rows, columns])[:, None]
    steps = np.arange(-_REACH, _REACH + 1)
    x, y = (columns[:, None] + steps * np.cos(inwards)), (rows[:, None] + steps * np.sin(inwards))
    first, second, difference = (
        cv2.remap(each, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for each in (*patch.colours, patch.difference)
    )
    onset = _balance(difference[:, :-2], difference[:, 2:], _DIFFERENCE_FLOOR).clip(0) ** 2
    edges = [_length(each[:, 2:] - each[:, :-2]) for each in (first, second)]
    return _cue(edges, onset, _EDGE_FLOOR, patch.contrast)


def _colour_cue(patch: _Patch) -> _Cue:
    """Which photo's colours inside the mask are further from the nearest ones around it."""
    clear_of_outline = patch.outside & (cv2.dilate(patch.inside.view(np.uint8), None) == 0)
    inner, outer = _spread(patch.inside, _INNER_SAMPLES), _spread(clear_of_outline, _OUTER_SAMPLES)
    if len(outer[0]) < _NEIGHBOURS:
        return _NO_CUE

    def strangeness(colours: np.ndarray) -> np.ndarray:
        points, others = (
            np.column_stack([colours[at], _COLOUR_PER_PIXEL * np.transpose(at)]).astype(np.float32)
            for at in (inner, outer)
        )
        return cv2.batchDistance(points, others, cv2.CV_32F, K=_NEIGHBOURS)[0].mean(1)

    weights = np.minimum(patch.difference[inner], _CLEAR_DIFFERENCE)
    return _cue(list(map(strangeness, patch.colours)), weights, _COLOUR_FLOOR, patch.contrast)


def _spread(mask: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of at most `count` of its pixels."""
    rows, columns = np.nonzero(mask)
    if len(rows) <= count:
        return rows, columns
    chosen = np.arange(count) * len(rows) // count
    return rows[chosen], columns[chosen]


def _cue(figures: list[np.ndarray], weights: np.ndarray, floor: float, contrast: float) -> _Cue:
    """From each photo's figures at the same places, of which some count for more."""
    if not (total := weights.sum()):
        return _NO_CUE
    first, second = figures
    strengths = (each / (each + 2 * contrast + floor) for each in figures)
    balance, one, other = (float(np.vdot(x, weights) / total) for x in (_balance(first, second, floor), *strengths))
    return _Cue(balance, (one, other))


def evidence_of_appearing(
    photos: tuple[np.ndarray, np.ndarray], unchanged: np.ndarray, window: Window, mask: np.ndarray
) -> float:
    """From -1, where the first photo plainly shows the object, to 1, where the second does. 0 if both show one.

    Args:
        photos: Both, in one frame.
        unchanged: In that frame, the pixels that were compared and are not marked.
        window: The object's box.
        mask: Its pixels in the box.
    """
    patch = _patch(photos, unchanged, window, mask) if np.count_nonzero(mask) >= _MIN_AREA else None
    if patch is None:
        return 0.0
    outline, colour = _outline_cue(patch), _colour_cue(patch)
    evidence = (outline.balance + colour.balance) / 2
    weaker = min(np.add(outline.strengths, colour.strengths))
    return 0.0 if weaker - abs(evidence) > _REPLACED else evidence


def kind_of(evidence: float) -> Kind:
    return "changed" if abs(evidence) < _MIN_EVIDENCE else "appeared" if evidence > 0 else "vanished"
