"""The stages that propose a homography."""

from operator import attrgetter

import numpy as np

from scdjax.alignment.crops import crop_stage
from scdjax.alignment.fitting import Fit, fit_homography, fit_turn
from scdjax.alignment.matching import reprojection_errors
from scdjax.alignment.proposal import Proposal, Stage, is_conclusive
from scdjax.alignment.working_pair import Recognition, WorkingPair
from scdjax.geometry.camera import intrinsics, rotation
from scdjax.geometry.homography import Homography, transform, warp_image
from scdjax.geometry.warp import Warp
from scdjax.images.frame import Frame

_share = attrgetter("share")


def sift_stage(pair: WorkingPair) -> Proposal | None:
    """The homography of the SIFT matches, if they are conclusive."""
    if pair.fit and is_conclusive(pair.fit, warp := pair.warp(pair.fit.homography), pair.settings):
        return Proposal(warp, conclusive=True)
    return None


def deep_stage(pair: WorkingPair) -> Proposal | None:
    """A homography or a turn of the camera after which deep features recognise far more than before it."""
    if pair.features is None:
        return None
    settings, in_place = pair.settings, pair.recognise(pair.unmoved)
    needed = max(settings.min_recognition_gain * in_place.share, settings.min_recognised_moved)
    best = _refitted(pair, in_place)
    if pair.fit:
        best = max(best, pair.recognise(pair.fit.homography), key=_share)
    if not pair.already_aligned() and best.share < settings.clear_recognition * needed:
        # A wide lens stretches a turned view so much that deep features match only once it is roughly undone.
        first, second = (intrinsics(shape, settings.wide_turn_field_of_view) for shape in pair.shapes)
        for yaw in settings.wide_turn_yaws:
            turned = pair.recognise(second @ rotation(yaw) @ np.linalg.inv(first))
            best = max(best, _refitted(pair, turned), key=_share)
    return _polished(pair, _refitted(pair, best).homography) if best.share > needed else None


def wide_baseline_stage(pair: WorkingPair) -> Proposal | None:
    """For a pair that is not even roughly aligned: any SIFT fit beyond chance, from tilted views if need be."""
    if pair.already_aligned():
        return None
    settings, fit = pair.settings, pair.fit
    can_tilt = all(max(shape) <= settings.max_tilted_aspect * min(shape) for shape in pair.shapes)
    if can_tilt and (not fit or len(fit.inliers) < settings.min_inliers):
        first, second = (pair.sift(frame, tilted=True) for frame in (pair.before, pair.after))
        fit = fit_homography(pair.match(first, second), settings.sift_tolerance, pair.shapes, settings)
    return _polished(pair, fit.homography) if fit and len(fit.inliers) >= settings.min_inliers else None


def residual_shift_stage(pair: WorkingPair) -> Proposal | None:
    """For photos on one grid: the small shift that their georeferences left, if the SIFT matches are conclusive."""
    settings = pair.settings
    limit = min(settings.max_shake, settings.max_grid_shift * pair.before.shape[1] / pair.photos[0].shape[1])
    matches = pair.matches[reprojection_errors(pair.unmoved, pair.matches) < settings.max_shake]
    if not len(matches):
        return None
    shift = np.eye(3)
    shift[:2, 2] = np.median(matches[:, 1] - matches[:, 0], 0)
    fit = Fit(shift, matches[reprojection_errors(shift, matches) < settings.sift_tolerance], matches)
    if np.linalg.norm(shift[:2, 2]) <= limit and is_conclusive(fit, warp := pair.warp(shift), settings):
        return Proposal(warp, conclusive=True)
    return None


STAGES: tuple[Stage, ...] = (sift_stage, deep_stage, wide_baseline_stage, crop_stage)
"""The stages of an `Aligner`, unless it is given others."""

GRID_STAGES: tuple[Stage, ...] = (residual_shift_stage,)
"""Its stages for two georeferenced photos on one grid."""


def _refitted(pair: WorkingPair, old: Recognition) -> Recognition:
    """Fits the deep matches that are left after a warp, and keeps the result if it is better."""
    settings = pair.settings
    matches = np.stack([old.matches[:, 0], transform(old.homography, old.matches[:, 1])], 1)
    free, turn = (fit(matches, settings.deep_tolerance, pair.shapes, settings) for fit in (fit_homography, fit_turn))
    # Eight free parameters fit a few matches too well, and then go wild beyond them.
    fit = free if free and (not turn or len(free.inliers) > settings.homography_over_turn * len(turn.inliers)) else turn
    if fit is None or np.median(reprojection_errors(old.homography, fit.inliers)) < settings.min_deep_correction:
        return old
    return max(old, pair.recognise(fit.homography), key=_share)


def _polished(pair: WorkingPair, rough: Homography) -> Proposal:
    """Matches again once the viewpoint is undone, when SIFT finds far more. If that fails, `rough` is proposed."""
    settings, shape = pair.settings, pair.before.shape
    valid = None if pair.after.valid is None else Warp(rough, *pair.shapes, source_has_data=pair.after.valid).valid
    matches = pair.match(pair.keypoints, pair.sift(Frame(warp_image(pair.after.pixels, rough, shape), valid)))
    matches = matches[reprojection_errors(np.eye(3), matches) < settings.polish_radius]
    fit = fit_homography(matches, settings.sift_tolerance, (shape, shape), settings)
    if fit and is_conclusive(fit, Warp(fit.homography, shape, shape).with_data(pair.before.valid, valid), settings):
        return Proposal(pair.warp(rough @ fit.homography), conclusive=True)
    return Proposal(pair.warp(rough), conclusive=False)
