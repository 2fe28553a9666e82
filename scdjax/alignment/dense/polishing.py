"""A smooth correction of a pixel or two, for what a warp leaves over: lens distortion, relief and its own error."""

import dataclasses

import cv2
import numpy as np
from jaxtyping import Float

from scdjax.alignment.dense.texture import Texture, correlation
from scdjax.alignment.evidence import Grey
from scdjax.alignment.settings import AlignmentSettings
from scdjax.geometry.warp import Warp

_CELL = 4  # pixels that are summed before the window is, for speed


def polish(first: Texture, second: Texture, warp: Warp, settings: AlignmentSettings) -> Warp:
    """Lucas and Kanade's (1981) method, in windows far larger than a small change, on pixels that match already."""
    for _ in range(settings.polish_iterations):
        step = _step(first, second.warped(warp), settings)
        warp = dataclasses.replace(warp, residual=step if warp.residual is None else warp.residual + step)
    return warp


def _step(first: Texture, second: Texture, settings: AlignmentSettings) -> Float[np.ndarray, "h w 2"]:
    height, width = first.values.shape
    window = np.ones((settings.flow_window,) * 2, np.uint8)
    weight = correlation(first.values, second.values, settings).clip(0) ** 2
    weight *= cv2.erode((first.valid & second.valid).view(np.uint8), window, borderValue=0)
    dx, dy = (cv2.Sobel(first.values + second.values, -1, *order, ksize=1, scale=0.25) for order in ((1, 0), (0, 1)))
    difference = first.values - second.values

    def mean(values: Grey) -> Grey:
        cells = cv2.resize(weight * values, (-(-width // _CELL), -(-height // _CELL)), interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(cells, None, settings.polish_sigma / _CELL)

    xx, yy = mean(dx * dx) + settings.polish_damping, mean(dy * dy) + settings.polish_damping
    xy, x, y = mean(dx * dy), mean(dx * difference), mean(dy * difference)
    step = np.stack([yy * x - xy * y, xx * y - xy * x], -1) / (xx * yy - xy**2)[..., None]
    return cv2.resize(step.clip(-1, 1), (width, height))
