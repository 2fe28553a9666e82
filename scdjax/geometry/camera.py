"""Pinhole cameras. Axes are x right, y down, z forward; pixel centres lie at whole coordinates."""

import numpy as np
from jaxtyping import Float


def rotation(yaw: float, pitch: float = 0.0, roll: float = 0.0) -> Float[np.ndarray, "3 3"]:
    """From camera to world, in degrees. Positive yaw turns right, and positive pitch up."""
    (cy, cp, cr), (sy, sp, sr) = np.cos(np.radians([yaw, pitch, roll])), np.sin(np.radians([yaw, pitch, roll]))
    return (
        np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
        @ np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
        @ np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    )


def intrinsics(shape: tuple[int, ...], field_of_view: float) -> Float[np.ndarray, "3 3"]:
    """`field_of_view` is horizontal, in degrees."""
    height, width = shape[:2]
    focal = width / 2 / np.tan(np.radians(field_of_view) / 2)
    return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])


def pixel_grid(shape: tuple[int, ...]) -> Float[np.ndarray, "h w 2"]:
    """Each pixel's (x, y)."""
    return np.stack(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in (shape[1], shape[0]))), -1)


def rays(shape: tuple[int, ...], field_of_view: float, pose: np.ndarray) -> Float[np.ndarray, "h w 3"]:
    """The unit direction, in the world, in which each pixel looks."""
    matrix = (pose @ np.linalg.inv(intrinsics(shape, field_of_view))).astype(np.float32)
    directions = pixel_grid(shape) @ matrix[:, :2].T + matrix[:, 2]
    return directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def in_frame(points: Float[np.ndarray, "... 2"], shape: tuple[int, ...]) -> np.ndarray:
    x, y = points[..., 0], points[..., 1]
    return (x >= -0.5) & (x <= shape[1] - 0.5) & (y >= -0.5) & (y <= shape[0] - 0.5)
