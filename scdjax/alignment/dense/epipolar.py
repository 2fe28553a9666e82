"""The epipolar geometry of a camera that moved, from the SIFT matches that no homography explains."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from scdjax.alignment.dense.motion import camera_moved, coherent, has_depth, undone
from scdjax.alignment.fitting import is_plausible
from scdjax.alignment.matching import Matches
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.camera import intrinsics
from scdjax.geometry.homography import Homography, transform
from scdjax.geometry.warp import Warp

_FARTHEST = 1e7  # pixels to an epipole at infinity


class Parallax(NamedTuple):
    """Plane plus parallax: once a plane's homography is undone, each point moves along a ray from the epipole."""

    homography: Homography
    epipole: complex
    """As x + iy, in the first frame."""
    matches: Matches
    """Between the first photo and the second, warped by the homography."""
    near_moves_outwards: bool
    """Whether a nearer point is displaced further from the epipole, as when the camera advances."""

    @property
    def shifts(self) -> Float[np.ndarray, " n"]:
        """How far each match is displaced outwards from the epipole."""
        return np.diff(np.abs(self.matches @ [1, 1j] - self.epipole), axis=1)[:, 0]


def find_parallax(pair: WorkingPair, warp: Warp) -> Parallax | None:
    """The pair's parallax, if it is spread over the scene. `warp` is what the judge chose."""
    settings, matches = pair.settings, pair.matches
    if len(matches) < settings.min_inliers or not (warp.moves or camera_moved(pair)):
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
    matches = matches[coherent(matches, plane, settings)]
    if len(matches) < settings.min_inliers or not has_depth(matches, pair.warp(plane), settings):
        return None
    homography = _compatible_homography(fundamental, matches)
    if not is_plausible(homography, pair.shapes, settings):
        return None
    *place, weight = np.linalg.svd(fundamental)[2][2]
    epipole = complex(*place) / np.copysign(max(abs(weight), 1 / _FARTHEST), weight)
    outwards = _near_moves_outwards(pair, fundamental, matches, epipole)
    return Parallax(homography, epipole, undone(matches, homography), outwards)


def _near_moves_outwards(pair: WorkingPair, fundamental: np.ndarray, matches: Matches, epipole: complex) -> bool:
    """From the pose that puts the matches in front of both cameras. A guessed lens is enough for this sign."""
    lenses = [intrinsics(shape, pair.settings.guessed_field_of_view) for shape in pair.shapes]
    first, second = (transform(np.linalg.inv(lens), matches[:, side]) for side, lens in enumerate(lenses))
    essential = lenses[1].T @ fundamental @ lenses[0]
    _, rotation, translation, *_ = cv2.recoverPose(essential, first, second, np.eye(3), distanceThresh=_FARTHEST)
    x, y, z = -rotation.T @ translation.ravel()
    moves = z * (first @ [1, 1j]) - complex(x, y)
    return bool((moves * np.conj(matches[:, 0] @ [1, 1j] - epipole)).real.mean() > 0)


def _compatible_homography(fundamental: np.ndarray, matches: Matches) -> Homography:
    """That of the plane which is nearest to the matches (Hartley and Zisserman, result 13.6)."""
    first, second = (np.insert(matches[:, side], 2, 1, axis=1) for side in (0, 1))
    epipole = np.linalg.svd(fundamental.T)[2][2]
    base = np.cross(epipole, fundamental.T).T
    terms = np.cross(second, epipole)[:, :2, None] * first[:, None]
    plane = np.linalg.lstsq(terms.reshape(-1, 3), np.cross(second, first @ base.T)[:, :2].ravel())[0]
    homography = base - np.outer(epipole, plane)
    return homography / (homography[2] @ np.median(first, 0))
