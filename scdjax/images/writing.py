"""Arrays to image files."""

import cv2
import numpy as np


def encode(image: np.ndarray, suffix: str = ".png") -> bytes:
    """OpenCV writes PNG several times faster than Pillow does."""
    return cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image)[1].tobytes()
