"""Whether two photos were taken from viewpoints too far apart to compare them.

Where little matches, a camera that went far looks much like a scene that changed, and no one sign tells them apart. A
logistic regression weighs six. `benchmarks/fit_viewpoint.py` fits it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.dense.displacement import displaced_cells, displaced_colours
from scdjax.alignment.dense.motion import coherent, rigid_share
from scdjax.alignment.matching import reprojection_errors
from scdjax.alignment.proposal import span
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.camera import intrinsics
from scdjax.geometry.homography import Homography
from scdjax.geometry.warp import Warp

_ZOOMS = 64  # steps of 7%
_NOISE_SIGMA = 2.0  # pixels over which a sensor's noise averages out


class Signs(NamedTuple):
    """Of a far viewpoint, after the judge's warp."""

    moves: float
    """1 if that warp moves the photo, and else 0."""
    log_slant: float
    log_far_corners: float
    """Of one more than the SIFT matches that lie far off it, together with their neighbours."""
    displaced_cells: float
    displaced_colours: float
    rigid_corners: float
    """The one sign against: see `rigid_share`."""

    def log_odds(self, settings: AlignmentSettings) -> float:
        return float(np.dot(settings.far_weights, self) + settings.far_bias)


def signs_of(pair: WorkingPair, warp: Warp) -> Signs:
    """For a pair with deep features."""
    settings, homography = pair.settings, warp.homography
    matches = pair.matches[coherent(pair.matches, homography, settings)]
    first, second = pair.recognise(homography).cells
    return Signs(
        moves=float(warp.moves),
        log_slant=np.log(slant(pair, homography)),
        log_far_corners=np.log1p(np.count_nonzero(reprojection_errors(homography, matches) > settings.far_parallax)),
        displaced_cells=displaced_cells(first, second, settings),
        displaced_colours=displaced_colours(pair, warp),
        rigid_corners=rigid_share(matches, pair.unmoved, settings),
    )


def camera_stayed(pair: WorkingPair, warp: Warp) -> bool:
    """Whether corners or a plain ground show that, however much in front of them has moved."""
    settings, matches = pair.settings, pair.matches
    shifts = reprojection_errors(pair.unmoved, matches)
    if np.count_nonzero(shifts < settings.sift_tolerance) > settings.min_inliers_in_place:
        return True
    shaken = matches[coherent(matches, pair.unmoved, settings) & (shifts < settings.max_shake), 0]
    if len(shaken) >= settings.conclusive_inliers:
        return True
    return span(shaken, pair.warp(pair.unmoved), settings) > settings.conclusive_span or _ground_stays(pair, warp)


def _ground_stays(pair: WorkingPair, warp: Warp) -> bool:
    if warp.moves or not warp.valid.any():
        return False
    levels, share = pair.settings.still_ground
    difference = pair.before.pixels.astype(np.float32) - warp.apply(pair.after.pixels)
    difference = cv2.GaussianBlur(difference, None, _NOISE_SIGMA)[warp.valid]
    return bool((np.abs(difference - np.median(difference, 0)).max(-1) < levels).mean() > share)


def slant(pair: WorkingPair, homography: Homography) -> float:
    """How far a homography is from any turn and zoom of the camera, for which this is 1.

    It is the least condition number of the homography between rays, over guessed lenses.
    """
    settings, conditions = pair.settings, []
    zooms = np.ones((_ZOOMS, 3, 1))
    zooms[:, :2, 0] = np.geomspace(settings.min_scale, settings.max_scale, _ZOOMS)[:, None]
    for field_of_view in settings.turn_fields_of_view:
        first, second = (intrinsics(shape, field_of_view) for shape in pair.shapes)
        for lens in (second, pair.unmoved @ first):  # a photo may have been resized to another aspect ratio
            conditions.append(np.linalg.cond(zooms * (np.linalg.inv(lens) @ homography @ first)).min())
    return float(min(conditions))
