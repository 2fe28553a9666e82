"""Telling the photos of a series that show the scene from those that are black, fogged or of another place."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from scdjax.alignment.aligner import DOUBTS, Alignment
from scdjax.images.frame import Frame
from scdjax.images.sizing import scaled

BLACK, FOGGED, ELSEWHERE = "black", "fogged or blurred", "of another place"

_SIDE = 256  # pixels, at which a photo is judged
_DETAIL_SIGMAS = 0.8, 2.5  # detail is what lies between noise and shading
_DETAIL_PERCENTILE = 75  # so that neither half a frame of sky nor a new object on a plain ground decides
_PLAIN = 0.3  # grey levels of detail, about what JPEG leaves of an even surface
_BLACK_LEVEL, _MIN_LIGHT = 25, 0.25  # a black photo is below this grey, and has less than this share of the usual light
# The least shares of the usual detail: as it is, and against the photo's brightness, which dusk does not lower.
_MIN_DETAIL, _MIN_CONTRAST = 0.6, 0.4
_MIN_CORRELATION = 0.2  # of the detail of two photos as they lie. That of unrelated ones is within 0.1 of nothing


class Look(NamedTuple):
    """How much a photo shows, in grey levels."""

    brightness: float
    detail: float

    @classmethod
    def of(cls, frame: Frame) -> Self:
        small = reduced(frame, _SIDE)
        grey = _grey(small)
        known = np.ones(grey.shape, bool) if small.valid is None or not small.valid.any() else small.valid
        return cls(float(grey[known].mean()), float(np.percentile(np.abs(_detail(grey))[known], _DETAIL_PERCENTILE)))

    @classmethod
    def usual(cls, looks: Sequence["Look"]) -> Self:
        return cls(*np.median(looks, 0).tolist())

    @property
    def is_dark(self) -> bool:
        return self.brightness < _BLACK_LEVEL

    @property
    def is_plain(self) -> bool:
        return self.detail < 2 * _PLAIN

    def fault(self, usual: "Look") -> str | None:
        """Why a photo with this look cannot be compared with those that have the usual one."""
        light = (self.brightness + 1) / (usual.brightness + 1)
        if self.is_dark and light < _MIN_LIGHT:
            return BLACK
        detail = (self.detail + _PLAIN) / (usual.detail + _PLAIN)
        return FOGGED if detail < _MIN_DETAIL and detail < _MIN_CONTRAST * light else None


def reduced(frame: Frame, side: int) -> Frame:
    return frame.resized(scaled(frame.shape, min(1, side / max(frame.shape))))


def _grey(frame: Frame) -> np.ndarray:
    return cv2.cvtColor(frame.filled(), cv2.COLOR_RGB2GRAY).astype(np.float32)


def _detail(grey: np.ndarray) -> np.ndarray:
    fine, coarse = (cv2.GaussianBlur(grey, None, sigma) for sigma in _DETAIL_SIGMAS)
    return fine - coarse


def share_a_view(first: Frame, second: Frame, alignment: Alignment | None) -> bool:
    """By the aligner if one ran and is sure, and else by the photos as they lie. Two plain ones are taken to."""
    if alignment and alignment.status not in DOUBTS:
        return True
    if alignment and alignment.status == "too_far_apart":
        return False
    if Look.of(first).is_plain and Look.of(second).is_plain:
        return True
    shape = reduced(first, _SIDE).shape
    one, other = (_detail(_grey(frame.resized(shape))) for frame in (first, second))
    return bool(np.vdot(one, other) > _MIN_CORRELATION * np.linalg.norm(one) * np.linalg.norm(other))
