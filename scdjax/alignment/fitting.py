"""The homography that most matches agree on."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from scdjax.alignment.matching import Matches, reprojection_errors
from scdjax.alignment.settings import AlignmentSettings
from scdjax.geometry.camera import intrinsics
from scdjax.geometry.homography import Homography, jacobian, shared_points
from scdjax.geometry.window import Shape


class Fit(NamedTuple):
    """A homography, the matches that agree with it, and all to which it was fitted."""

    homography: Homography
    inliers: Matches
    matches: Matches


def is_plausible(homography: Homography, shapes: tuple[Shape, Shape], settings: AlignmentSettings) -> bool:
    """Whether a camera could produce it: it is not mirrored or squashed, and leaves a common view."""
    shared = shared_points(homography, *shapes, settings.lattice_side)
    if len(shared) < settings.min_shared_points:
        return False
    linear = jacobian(homography, shared.mean(0))
    largest, smallest = np.linalg.svd(linear, compute_uv=False)
    return bool(
        np.linalg.det(linear) > 0
        and smallest > settings.min_scale
        and largest < min(settings.max_scale, settings.max_anisotropy * smallest)
    )


def fit_homography(
    matches: Matches, tolerance: float, shapes: tuple[Shape, Shape], settings: AlignmentSettings
) -> Fit | None:
    """MAGSAC's homography between images of `shapes`, with inliers within `tolerance`. None unless it is plausible."""
    if len(matches) < settings.min_fit_matches:
        return None
    homography, _ = cv2.findHomography(
        *matches.swapaxes(0, 1).copy(),
        cv2.USAC_MAGSAC,
        tolerance,
        maxIters=settings.ransac_iterations,
        confidence=settings.ransac_confidence,
    )
    if homography is None:
        return None
    homography = homography * np.sign(homography[2] @ [*np.median(matches[:, 0], 0), 1])  # in front of the camera
    inliers = matches[reprojection_errors(homography, matches) < tolerance]
    if len(inliers) < settings.min_fit_matches or not is_plausible(homography, shapes, settings):
        return None
    return Fit(homography, inliers, matches)


def _best_rotations(a: Float[np.ndarray, "... n 3"], b: Float[np.ndarray, "... n 3"]) -> Float[np.ndarray, "... 3 3"]:
    """Kabsch's least-squares rotations of the rays `a` onto the rays `b`."""
    u, _, v = np.linalg.svd(b.mT @ a)
    u[..., 2] *= np.linalg.det(u @ v)[..., None]
    return u @ v


def fit_turn(
    matches: Matches, tolerance: float, shapes: tuple[Shape, Shape], settings: AlignmentSettings
) -> Fit | None:
    """The homography of a camera that only turned, with a guessed lens. Two matches fix one, so few inliers suffice."""
    if len(matches) < settings.min_fit_matches:
        return None
    samples = np.random.default_rng(settings.turn_seed).integers(len(matches), size=(settings.turn_samples, 2))
    fits = []
    for field_of_view in settings.turn_fields_of_view:
        lenses = [intrinsics(shape, field_of_view) for shape in shapes]
        a, b = (np.insert(matches[:, side], 2, 1, axis=1) @ np.linalg.inv(lenses[side]).T for side in (0, 1))
        a, b = (rays / np.linalg.norm(rays, axis=1, keepdims=True) for rays in (a, b))
        near = ((a @ _best_rotations(a[samples], b[samples]).mT) * b).sum(-1) > np.cos(tolerance / lenses[1][0, 0])
        inside = near[near.sum(1).argmax()]
        for _ in range(settings.turn_refits):
            homography = lenses[1] @ _best_rotations(a[inside], b[inside]) @ np.linalg.inv(lenses[0])
            inside = reprojection_errors(homography, matches) < tolerance
        shared = shared_points(homography, *shapes, settings.lattice_side)
        if inside.sum() >= settings.min_fit_matches and len(shared) >= settings.min_shared_points:
            fits.append(Fit(homography, matches[inside], matches))
    return max(fits, key=lambda fit: len(fit.inliers), default=None)
