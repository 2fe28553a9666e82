"""What a stage hands to the judge."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.fitting import Fit
from scdjax.alignment.matching import values_at
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.homography import shared_points
from scdjax.geometry.warp import Warp


class Proposal(NamedTuple):
    """A warp between the frames of a `WorkingPair`."""

    warp: Warp
    conclusive: bool
    """Whether precise matches confirm it all over the common view, so that no later stage could do better."""


Stage = Callable[[WorkingPair], Proposal | None]
"""One way to find a warp. It gives None if it finds none."""


def span(points: np.ndarray, warp: Warp, settings: AlignmentSettings) -> float:
    """The share of a homography's common view that is covered by the convex hull of points of the first frame."""
    common = shared_points(warp.homography, warp.shape, warp.source_shape, settings.lattice_side)
    if warp.has_data is not None or warp.source_has_data is not None:
        common = common[values_at(warp.valid, common)]
    return _hull_area(points) / max(_hull_area(common), 1)


def is_conclusive(fit: Fit, warp: Warp, settings: AlignmentSettings) -> bool:
    """Whether a fit's inliers are many, are most of the matches, and span the common view of its warp."""
    return (
        len(fit.inliers) >= max(settings.conclusive_inliers, settings.conclusive_inlier_share * len(fit.matches))
        and span(fit.inliers[:, 0], warp, settings) > settings.conclusive_span
    )


def _hull_area(points: np.ndarray) -> float:
    return cv2.contourArea(cv2.convexHull(points.astype(np.float32))) if len(points) else 0.0
