"""Where the pixels of a pair speak for a move, and where for staying in place."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float

from scdjax.alignment.fitting import fit_homography
from scdjax.alignment.matching import reprojection_errors
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.homography import Homography
from scdjax.geometry.warp import Warp
from scdjax.images.resizing import resize_image

Region = Bool[np.ndarray, "h w"]
Grey = Float[np.ndarray, "h w"]


class View(NamedTuple):
    """A photo in the first one's frame, at the size of the evidence."""

    grey: Grey
    detail: Grey
    valid: Region


class Evidence(NamedTuple):
    """A comparison of the first photo with the second, both in place and moved."""

    before: View
    in_place: View
    moved: View
    for_move: Region
    """Where texture matches after the move, and clearly better than in place."""
    for_staying: Region
    """The reverse."""


def gather(pair: WorkingPair, warp: Warp) -> Evidence:
    """Correlates the two photos window by window, with and without a warp."""
    settings = pair.settings
    staying = pair.warp(_shake(pair, warp.homography))
    valid = np.ones(pair.before.shape, bool) if pair.before.valid is None else pair.before.valid
    before = _view(pair.before.pixels, valid, settings)
    in_place, moved = (_view(each.apply(pair.after.pixels), each.valid, settings) for each in (staying, warp))
    stay, move = (_correlation(before, view, settings) for view in (in_place, moved))
    return Evidence(before, in_place, moved, _wins(move, stay, settings), _wins(stay, move, settings))


def detail(grey: Grey, settings: AlignmentSettings) -> Grey:
    """An image without its noise and its shading."""
    fine, coarse = (cv2.GaussianBlur(grey, None, sigma) for sigma in settings.detail_sigmas)
    return fine - coarse


def contrast(view: View, settings: AlignmentSettings) -> Grey:
    """The standard deviation of the detail in the window around each pixel."""
    return np.sqrt(_covariance(view.detail, view.detail, settings).clip(0))


def _shake(pair: WorkingPair, move: Homography) -> Homography:
    """The small motion of what does not follow the move: even a fixed camera shakes."""
    settings, matches = pair.settings, pair.matches
    near_place, near_move = (reprojection_errors(each, matches) < settings.max_shake for each in (pair.unmoved, move))
    fit = fit_homography(matches[near_place & ~near_move], settings.sift_tolerance, pair.shapes, settings)
    if (
        fit
        and len(fit.inliers) > settings.min_inliers_in_place
        and pair.mean_shift(fit.homography) < settings.max_shake
    ):
        return fit.homography
    return pair.unmoved


def _view(image: np.ndarray, valid: Region, settings: AlignmentSettings) -> View:
    shape = tuple(max(1, round(length * settings.evidence_scale)) for length in valid.shape)
    grey = resize_image(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), shape)
    return View(grey, detail(grey, settings), resize_image(valid.view(np.uint8), shape) > 0)


def _covariance(a: Grey, b: Grey, settings: AlignmentSettings) -> Grey:
    window = (settings.evidence_window,) * 2
    return cv2.blur(a * b, window) - cv2.blur(a, window) * cv2.blur(b, window)


def _correlation(a: View, b: View, settings: AlignmentSettings) -> Grey:
    """Normalised cross-correlation. It is 0 where a window is plain, or reaches past the data."""
    first, second = (_covariance(view.detail, view.detail, settings) + settings.plain_contrast**2 for view in (a, b))
    window = np.ones((settings.evidence_window,) * 2, np.uint8)
    inside = cv2.erode((a.valid & b.valid).view(np.uint8), window, borderValue=0)
    return inside * _covariance(a.detail, b.detail, settings) / np.sqrt(first * second)


def _wins(correlation: Grey, other: Grey, settings: AlignmentSettings) -> Region:
    """Where one correlation is high and beats the other, in patches that are too large to be chance."""
    wins = (correlation > settings.min_correlation) & (correlation > other + settings.correlation_margin)
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(wins.view(np.uint8))
    return wins & (statistics[:, cv2.CC_STAT_AREA] >= settings.evidence_window**2)[patches]
