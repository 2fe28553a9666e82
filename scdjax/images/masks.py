"""Mask files, in the many ways that they are drawn, to labels: 0 is no change, 1 is change."""

import io
from pathlib import Path

import cv2
import numpy as np

from scdjax.errors import UserError
from scdjax.images.photos import decode

IGNORE = 255
_NOISE = 24  # JPEG ringing stays below this


def _channels(path: Path) -> tuple[np.ndarray, bool]:
    """The picture, and whether that is the opacity of strokes on a transparent layer."""
    image = decode(path)
    if image.mode in ("L", "F") or image.mode.startswith("I"):
        grey = np.asarray(image)[..., None]
        return 255 * grey if image.mode == "F" and grey.max() <= 1 else grey, False
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB")), False
    pixels = np.asarray(image.convert("RGBA"))
    colour, alpha = pixels[..., :3], pixels[..., 3:]
    if alpha.min() == 255:
        return colour, False
    # The strokes are the marks, whatever their colour, unless black is painted beside them.
    painted = colour.max(-1)[alpha[..., 0] > 127]
    return (colour * (alpha > 127), False) if painted.size and painted.min() == 0 < painted.max() else (alpha, True)


def _marked(values: np.ndarray, path: Path) -> np.ndarray:
    """Which pixels stand out from a dark ground.

    A grey level that fills an area is a class, and counts. One that only lines an edge is antialiasing, which is cut
    at half of the dimmest class.
    """
    levels = np.unique(values)
    if len(levels) <= 2 and levels[0] == 0:
        return values > 0
    values, window = values.astype(np.float32), np.ones((3, 3), np.uint8)
    classes = np.unique(values[cv2.erode(values, window) == cv2.dilate(values, window)])
    noisy = levels[-1] > 4 * _NOISE and len(levels) > _NOISE
    dimmest = classes[classes > (_NOISE if noisy else 0)].min(initial=levels[-1])
    if levels[-1] <= _NOISE:  # class numbers
        return values > 0
    if not noisy and levels[-1] == IGNORE and levels[-2] <= _NOISE and dimmest <= _NOISE:
        raise UserError(
            f"{path} has 255 beside the value {dimmest:.0f}, so 255 may mean change or ignored. Save it with 0 and 255."
        )
    return values > dimmest / 2


def read_mask(path: Path, mask_polarity: str) -> np.ndarray:
    """Change is drawn `white`, `black`, in `any` colour but black, or in the colour classes of `vl-cmu-cd`."""
    channels, strokes = _channels(path)
    if mask_polarity == "vl-cmu-cd":
        return np.where(channels.max(-1) == 0, IGNORE, channels.min(-1) < 255).astype(np.uint8)
    if mask_polarity == "any":
        return (channels.max(-1) > 0).astype(np.uint8)
    if mask_polarity == "black" and not strokes:
        darkest = channels.min(-1)
        top = darkest.max()
        return _marked((top if top == 1 or top > 255 else 255) - darkest, path).astype(np.uint8)
    return _marked(channels.max(-1), path).astype(np.uint8)


def read_flow(source: Path | bytes) -> np.ndarray:
    return np.load(io.BytesIO(source) if isinstance(source, bytes) else source).astype(np.float32)
