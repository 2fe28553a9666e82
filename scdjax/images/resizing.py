"""Resizing images and label maps."""

import cv2
import numpy as np


def resize_image(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    height, width = shape[:2]
    if image.shape[:2] == (height, width):
        return image
    shrinks = height * width < image.shape[0] * image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(labels, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)


def shrink_to(image: np.ndarray, side: int) -> np.ndarray:
    """At most `side` pixels wide and high."""
    factor = min(1.0, side / max(image.shape[:2]))
    return resize_image(image, tuple(max(1, round(n * factor)) for n in image.shape[:2]))
