"""Pictures of a result, and the files that `detect` writes."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from scdjax.files import write_atomically
from scdjax.images.masks import IGNORE
from scdjax.images.photos import encode
from scdjax.inference.result import Result

# Okabe and Ito's colours, which colour-blind readers can tell apart.
CHANGE, HIT, MISS, FALSE_ALARM = (230, 40, 40), (0, 158, 115), (0, 114, 255), (230, 159, 0)
ALWAYS = ("mask.png", "probability.png", "overlay.png")
WHEN_WARPED = ("aligned.png", "valid.png", "flow.npy")


def _tint(image: np.ndarray, where: np.ndarray, colour: tuple[int, int, int]) -> None:
    if where.any():
        blend = np.hstack([0.45 * np.eye(3), 0.55 * np.array(colour)[:, None]])
        cv2.copyTo(cv2.transform(image, blend), where.view(np.uint8), image)


def overlay(image: np.ndarray, mask: np.ndarray, valid: np.ndarray, truth: np.ndarray | None = None) -> np.ndarray:
    """Change in red or, given the truth, as hits, misses and false alarms. What was not compared is dark."""
    picture = image.copy()
    if truth is None:
        _tint(picture, mask, CHANGE)
    else:
        valid = valid & (truth != IGNORE)
        _tint(picture, mask & (truth == 1), HIT)
        _tint(picture, ~mask & valid & (truth == 1), MISS)
        _tint(picture, mask & (truth == 0), FALSE_ALARM)
    _tint(picture, ~valid, (0, 0, 0))
    return picture


def write_result(result: Result, folder: Path) -> None:
    pictures = {
        "mask.png": result.mask.view(np.uint8) * np.uint8(255),
        "probability.png": cv2.convertScaleAbs(result.probability, alpha=255),
        "overlay.png": overlay(result.before, result.mask, result.valid),
    }
    if result.warped:
        pictures |= {"aligned.png": result.aligned, "valid.png": result.valid.view(np.uint8) * np.uint8(255)}
    with ThreadPoolExecutor() as pool:
        writing = pool.map(lambda name: write_atomically(folder / name, encode(pictures[name])), pictures)
        if result.warped:
            np.save(buffer := io.BytesIO(), result.flow)
            write_atomically(folder / "flow.npy", buffer.getvalue())
        list(writing)
    if not result.warped:
        for name in WHEN_WARPED:  # an earlier detection's would now mislead
            (folder / name).unlink(missing_ok=True)
