"""The files that `detect` writes."""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from scdjax.files import write_atomically
from scdjax.images.writing import encode
from scdjax.inference.pictures import overlay
from scdjax.inference.result import Result

ALWAYS = ("mask.png", "probability.png", "overlay.png")
WHEN_WARPED = ("aligned.png", "valid.png", "flow.npy")


def write_result(result: Result, folder: Path) -> None:
    warped = not (result.warp.is_identity and result.valid.all())
    pictures = {
        "mask.png": result.mask.view(np.uint8) * np.uint8(255),
        "probability.png": cv2.convertScaleAbs(result.probability, alpha=255),
        "overlay.png": overlay(result.before, result.mask, result.valid),
    }
    if warped:
        pictures |= {"aligned.png": result.aligned, "valid.png": result.valid.view(np.uint8) * np.uint8(255)}
    with ThreadPoolExecutor() as pool:
        writing = pool.map(lambda name: write_atomically(folder / name, encode(pictures[name])), pictures)
        if warped:
            np.save(buffer := io.BytesIO(), result.flow)
            write_atomically(folder / "flow.npy", buffer.getvalue())
        list(writing)
    if not warped:
        for name in WHEN_WARPED:  # an earlier detection's would now mislead
            (folder / name).unlink(missing_ok=True)
