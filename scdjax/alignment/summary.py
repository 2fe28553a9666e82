"""A warp in a few plain words."""

import numpy as np

from scdjax.geometry.homography import jacobian, shared_points, transform
from scdjax.geometry.warp import Warp

# The least that is worth a mention. None of these changes an alignment.
_SHIFT = 0.5  # pixels
_ANGLE = 0.1  # degrees
_SCALE = 0.01
_PERSPECTIVE = 0.01  # what the other three leave unexplained, as a share of the common view's diagonal


def describe_move(warp: Warp) -> str:
    """What the warp's homography does to the second photo amid the common view, in pixels of the first."""
    points = shared_points(warp.homography, warp.shape, warp.source_shape)
    if not len(points):
        return "moved out of view"
    centre, places = points.mean(0), transform(warp.homography, points)
    target = transform(warp.homography, centre)
    linear = np.linalg.inv(jacobian(warp.homography, centre))
    scale = np.sqrt(abs(np.linalg.det(linear)))
    angle = np.arctan2(linear[1, 0] - linear[0, 1], linear[0, 0] + linear[1, 1])
    similarity = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    unexplained = np.linalg.norm((places - target) @ similarity.T + centre - points, axis=1).mean()

    # The shift is counted from where the second photo would lie, at that scale, with its middle on the first's.
    middle, source_middle = ((np.array(shape[::-1]) - 1) / 2 for shape in (warp.shape, warp.source_shape))
    shift = np.linalg.norm(centre - middle - scale * (target - source_middle))

    parts = []
    if shift > _SHIFT:
        parts.append(f"moved by {shift:.0f} px")
    if abs(np.degrees(angle)) >= _ANGLE:
        parts.append(f"rotated by {abs(np.degrees(angle)):.1f} degrees")
    if abs(scale - 1) >= _SCALE:
        parts.append(f"scaled by {scale:.2f}")
    if unexplained > _PERSPECTIVE * np.linalg.norm(np.ptp(points, axis=0)):
        parts.append("corrected for perspective")
    if not parts:
        return "adjusted slightly" if warp.shape == warp.source_shape else "centred"
    return " and ".join([", ".join(parts[:-1]), parts[-1]]) if len(parts) > 1 else parts[0]
