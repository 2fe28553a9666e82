"""New views from the same spot: of a panorama, and of a photo whose camera turns."""

import cv2
import numpy as np

from scdjax.geometry import camera
from scdjax.geometry.homography import Homography

TILT = 5.0  # degrees of roll and pitch, as in SACD-Net's Pers-SYM


def perspective_crop(
    panorama: np.ndarray, heading: float, field_of_view: float, *, nearest: bool = False
) -> np.ndarray:
    """From a 360-degree equirectangular strip around the horizon, at its own resolution.

    The view is square if the strip is tall enough, and else as tall as the strip allows.
    """
    height, width = panorama.shape[:2]
    per_radian = width / (2 * np.pi)
    side = round(2 * per_radian * np.tan(np.radians(field_of_view) / 2))
    tallest = int(2 * per_radian * np.tan(min(height / 2 / per_radian, 1.5)))
    x, y, z = np.moveaxis(camera.rays((min(side, tallest), side), field_of_view, camera.rotation(heading)), -1, 0)
    columns, rows = (width - 1) / 2 + per_radian * np.arctan2(x, z), (height - 1) / 2 + per_radian * np.arcsin(y)
    maps = columns.astype(np.float32), rows.clip(0, height - 1).astype(np.float32)
    return cv2.remap(panorama, *maps, cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def random_turn(
    shape: tuple[int, ...], yaw: tuple[float, float], field_of_view: float, rng: np.random.Generator
) -> Homography:
    """From a photo's pixels to those of its camera turned left or right within `yaw`, and tilted a little."""
    lens = camera.intrinsics(shape, field_of_view)
    pose = camera.rotation(rng.choice([-1, 1]) * rng.uniform(*yaw), *rng.uniform(-TILT, TILT, 2))
    return lens @ pose.T @ np.linalg.inv(lens)
