"""The epipolar geometry of a camera that moved, from the SIFT matches that no homography explains."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float

from scdjax.alignment.fitting import is_plausible
from scdjax.alignment.matching import Matches, reprojection_errors
from scdjax.alignment.proposal import span
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.homography import Homography, transform
from scdjax.geometry.warp import Warp

_FARTHEST = 1e7  # pixels to an epipole at infinity


class Parallax(NamedTuple):
    """Plane plus parallax: once a plane's homography is undone, each point is displaced along a ray from the epipole."""

    homography: Homography
    epipole: Float[np.ndarray, "2"]
    """In the first frame."""
    matches: Matches
    """Between the first photo and the second, warped by the homography."""


def find_parallax(pair: WorkingPair, warp: Warp) -> Parallax | None:
    """The pair's parallax, if it is spread over the scene. `warp` is what the judge chose."""
    settings, matches = pair.settings, pair.matches
    if len(matches) < settings.min_inliers or (not warp.moves and _mostly_in_place(pair)):
        return None
    fundamental, inliers = cv2.findFundamentalMat(
        *matches.swapaxes(0, 1).copy(),
        cv2.USAC_MAGSAC,
        settings.epipolar_tolerance,
        settings.ransac_confidence,
        settings.ransac_iterations,
    )
    if fundamental is None or np.count_nonzero(inliers) < settings.min_inliers:
        return None
    matches = matches[inliers.ravel() > 0]
    plane = warp.homography if warp.moves or pair.fit is None else pair.fit.homography
    matches = matches[_agree_with_neighbours(_undone(matches, plane), settings)]
    if len(matches) < settings.min_inliers or not _has_depth(matches, pair.warp(plane), settings):
        return None
    homography = _compatible_homography(fundamental, matches)
    if not is_plausible(homography, pair.shapes, settings):
        return None
    *place, weight = np.linalg.svd(fundamental)[2][2]
    epipole = np.array(place) / np.copysign(max(abs(weight), 1 / _FARTHEST), weight)
    return Parallax(homography, epipole, _undone(matches, homography))


def _mostly_in_place(pair: WorkingPair) -> bool:
    """Whether the matches are those of a fixed camera: many stay, or those that move are of one part of the view."""
    settings = pair.settings
    stays = reprojection_errors(pair.unmoved, pair.matches) < settings.sift_tolerance
    moving = pair.matches[~stays]
    moving = moving[_agree_with_neighbours(_undone(moving, pair.unmoved), settings)]
    return bool(
        len(moving) < max(settings.conclusive_inliers, settings.min_moving_ratio * stays.sum())
        or span(moving[:, 0], pair.warp(pair.unmoved), settings) < settings.conclusive_span
    )


def _has_depth(matches: Matches, plane: Warp, settings: AlignmentSettings) -> bool:
    """Whether matches lie off a plane in more than one place. Any one thing that moved fits some epipole."""
    off_plane = matches[reprojection_errors(plane.homography, matches) > settings.min_parallax, 0]
    return bool(
        len(off_plane) >= max(settings.min_parallax_matches, settings.min_parallax_share * len(matches))
        and span(off_plane, plane, settings) > settings.min_parallax_span
    )


def _undone(matches: Matches, homography: Homography) -> Matches:
    return np.stack([matches[:, 0], transform(np.linalg.inv(homography), matches[:, 1])], 1)


def _agree_with_neighbours(matches: Matches, settings: AlignmentSettings) -> Bool[np.ndarray, " n"]:
    """Which matches move as several of their nearest neighbours do."""
    if len(matches) <= settings.match_neighbours:
        return np.zeros(len(matches), bool)
    places, ends = (matches[:, side] @ [1, 1j] for side in (0, 1))
    distances = np.abs(places.astype(np.complex64)[:, None] - places.astype(np.complex64))
    nearest = np.argpartition(distances, settings.match_neighbours, axis=1)[:, : settings.match_neighbours + 1]
    moves = ends - places
    allowed = settings.sift_tolerance + settings.max_flow_gradient * np.take_along_axis(distances, nearest, 1)
    return (np.abs(moves[nearest] - moves[:, None]) < allowed).sum(1) > settings.min_agreeing_neighbours


def _compatible_homography(fundamental: np.ndarray, matches: Matches) -> Homography:
    """That of the plane which is nearest to the matches (Hartley and Zisserman, result 13.6)."""
    first, second = (np.insert(matches[:, side], 2, 1, axis=1) for side in (0, 1))
    epipole = np.linalg.svd(fundamental.T)[2][2]
    base = np.cross(epipole, fundamental.T).T
    terms = np.cross(second, epipole)[:, :2, None] * first[:, None]
    plane = np.linalg.lstsq(terms.reshape(-1, 3), np.cross(second, first @ base.T)[:, :2].ravel())[0]
    homography = base - np.outer(epipole, plane)
    return homography / (homography[2] @ np.median(first, 0))
