"""Whether a changed object appeared or vanished: which of the two photos shows a thing there."""

from typing import Literal, get_args

import cv2
import numpy as np

from scdjax.geometry.window import Window

Kind = Literal["appeared", "vanished", "changed"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_MIN_EVIDENCE = 0.1


def evidence_of_appearing(
    photos: tuple[np.ndarray, np.ndarray], unchanged: np.ndarray, window: Window, mask: np.ndarray
) -> float:
    """Above 0 if the second photo shows the object, and below if the first does. Swapping them changes the sign."""
    around = window.grown(4).within(unchanged.shape)
    inside = np.zeros(around.shape, np.uint8)
    inside[window.moved(-around.top, -around.left).slices] = mask
    outline = cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    first, second = (
        sum(cv2.mean(cv2.morphologyEx(photo[around.slices], cv2.MORPH_GRADIENT, None), outline)) + 1 for photo in photos
    )
    return float(np.log(second) - np.log(first))


def kind_of(evidence: float) -> Kind:
    return "changed" if abs(evidence) < _MIN_EVIDENCE else "appeared" if evidence > 0 else "vanished"
