"""Drawing annotated shapes. Coordinates count from the outer corner of the first pixel, as COCO's and LabelMe's do."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from scdjax.geometry.window import Shape


def fill_polygon(labels: np.ndarray, points: ArrayLike, value: int) -> None:
    """Sets the pixels whose centres lie inside. OpenCV and Pillow add the outline, which bloats a small shape."""
    corners = np.asarray(points, float).reshape(-1, 2)
    if len(corners) < 3:
        return
    if not np.isfinite(corners).all():
        raise ValueError("a point is not a number")
    size = labels.shape[::-1]
    (left, top), (right, bottom) = np.clip([np.floor(corners.min(0)), np.ceil(corners.max(0))], 0, size).astype(int)
    crossings = np.zeros((bottom - top, right - left + 1), bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, 0), strict=True):
        rows = np.arange(*np.clip(np.ceil(np.sort([y0, y1]) - 0.5), top, bottom).astype(int))
        if len(rows):
            columns = np.ceil(x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0) - 0.5).clip(left, right).astype(int)
            crossings[rows - top, columns - left] ^= True
    labels[top:bottom, left:right][np.logical_xor.accumulate(crossings, axis=1)[:, :-1]] = value


def box_corners(x: float, y: float, width: float, height: float, degrees: float = 0) -> np.ndarray:
    """Of a box that is turned clockwise about its centre."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    half = np.array([width, height]) / 2
    return (np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half) @ [[cos, sin], [-sin, cos]] + half + (x, y)


def fill_circle(labels: np.ndarray, centre: np.ndarray, radius: float, value: int) -> None:
    """Sets the pixels whose centres lie inside."""
    angles = np.radians(np.arange(360))
    fill_polygon(labels, centre + radius * np.stack([np.cos(angles), np.sin(angles)], 1), value)


def draw_line(labels: np.ndarray, points: np.ndarray, width: int, value: int) -> None:
    """An open line through the points."""
    cv2.polylines(labels, [np.floor(points).astype(np.int32)], False, value, width)


def _unpack_counts(text: str) -> list[int]:
    """COCO's compressed runs: signed groups of 5 bits, from the fourth on as a difference to the last but one."""
    counts: list[int] = []
    number = shift = 0
    for character in text:
        group = ord(character) - ord("0")
        number, shift = number | (group & 0x1F) << shift, shift + 5
        if not group & 0x20:
            number -= (1 << shift) if group & 0x10 else 0
            counts.append(number + (counts[-2] if len(counts) > 2 else 0))
            number = shift = 0
    return counts


def decode_runs(counts: str | list[int], shape: Shape) -> np.ndarray:
    """COCO's run-length encoding, which goes down the columns and starts with background, as a boolean map."""
    lengths = _unpack_counts(counts) if isinstance(counts, str) else counts
    if sum(lengths) != shape[0] * shape[1] or min(lengths) < 0:
        raise ValueError(f"its run lengths do not fill {shape[1]}x{shape[0]} pixels")
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(shape[::-1]).T
