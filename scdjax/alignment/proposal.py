"""What a stage hands to the judge."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.fitting import Fit
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.homography import shared_points
from scdjax.geometry.warp import Warp
from scdjax.geometry.window import Shape


class Proposal(NamedTuple):
    """A warp between the frames of a `WorkingPair`."""

    warp: Warp
    conclusive: bool
    """Whether precise matches confirm it all over the common view, so that no later stage could do better."""


Stage = Callable[[WorkingPair], Proposal | None]
"""One way to find a warp. It gives None if it finds none."""


def hull_area(points: np.ndarray) -> float:
    """The area of the convex hull of points (x, y)."""
    return cv2.contourArea(cv2.convexHull(points.astype(np.float32))) if len(points) else 0.0


def is_conclusive(fit: Fit, shapes: tuple[Shape, Shape], settings: AlignmentSettings) -> bool:
    """Whether the inliers are many, are most of the matches, and span the common view."""
    common_view = hull_area(shared_points(fit.homography, *shapes, settings.lattice_side))
    return (
        len(fit.inliers) >= max(settings.conclusive_inliers, settings.conclusive_inlier_share * len(fit.matches))
        and hull_area(fit.inliers[:, 0]) > settings.conclusive_span * common_view
    )
