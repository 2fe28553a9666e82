"""What the SIFT matches say of a pair's motion: a fixed camera, a thing that moved, or depth."""

import cv2
import numpy as np
from jaxtyping import Bool

from scdjax.alignment.fitting import fit_homography
from scdjax.alignment.matching import Matches, reprojection_errors, values_at
from scdjax.alignment.proposal import is_conclusive, span
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.homography import Homography, transform
from scdjax.geometry.warp import Warp
from scdjax.geometry.window import Shape

_THINGS_THAT_FIT_AN_EPIPOLE = 2  # whichever ways they slid, two lines meet


def undone(matches: Matches, homography: Homography) -> Matches:
    """The matches between the first photo and the second, once that is warped by a homography."""
    return np.stack([matches[:, 0], transform(np.linalg.inv(homography), matches[:, 1])], 1)


def coherent(matches: Matches, homography: Homography, settings: AlignmentSettings) -> Bool[np.ndarray, " n"]:
    """Which matches move as several of their nearest neighbours do, once a homography is undone."""
    if len(matches) <= settings.match_neighbours:
        return np.zeros(len(matches), bool)
    places, ends = (undone(matches, homography) @ [1, 1j]).astype(np.complex64).T
    distances = np.abs(places[:, None] - places)
    nearest = np.argpartition(distances, settings.match_neighbours, axis=1)[:, : settings.match_neighbours + 1]
    moves = ends - places
    allowed = settings.sift_tolerance + settings.max_flow_gradient * np.take_along_axis(distances, nearest, 1)
    return (np.abs(moves[nearest] - moves[:, None]) < allowed).sum(1) > settings.min_agreeing_neighbours


def rigid_share(matches: Matches, unmoved: Homography, settings: AlignmentSettings) -> float:
    """Of the matches far from their place, the share that keep their distances to most of their neighbours.

    Things that were moved about before a fixed camera do. A camera that goes around them foreshortens them.
    """
    places, ends = (undone(matches, unmoved) @ [1, 1j]).astype(np.complex64).T
    is_far = np.abs(ends - places) > settings.far_parallax
    first, second = (np.abs(each[is_far, None] - each[is_far]) for each in (places, ends))
    nearest, farthest = settings.rigid_distances
    neighbours = (first > nearest) & (first < farthest) & (second < 2 * farthest)
    kept = (neighbours & (np.abs(first - second) < settings.rigid_tolerance * first)).sum(1)
    is_rigid = (2 * kept > neighbours.sum(1)) & (kept >= settings.min_agreeing_neighbours)
    return float(is_rigid.sum() / (is_far.sum() + settings.match_neighbours))  # so that a handful say little


def camera_moved(pair: WorkingPair) -> bool:
    """Whether the camera of a pair that the judge left in place went around its scene, or into it.

    Either leaves one plane nearly in place, as a fixed camera does. But the rest then moves all over the view.
    """
    settings, matches, unmoved = pair.settings, pair.matches, pair.warp(pair.unmoved)
    shifts = reprojection_errors(pair.unmoved, matches)
    if np.count_nonzero(shifts > settings.sift_tolerance) < settings.conclusive_inliers:
        return False
    shake = fit_homography(matches[shifts < settings.max_shake], settings.sift_tolerance, pair.shapes, settings)
    ground = (
        pair.warp(shake.homography) if shake and pair.mean_shift(shake.homography) < settings.max_shake else unmoved
    )
    matches = matches[coherent(matches, pair.unmoved, settings)]
    stays, on_ground = (reprojection_errors(w.homography, matches) < settings.sift_tolerance for w in (unmoved, ground))
    staying, moving = matches[stays], matches[~stays & ~on_ground]
    if len(moving) < settings.conclusive_inliers or _are_moved_things(matches, ground, settings):
        return False
    if slid_far(moving, pair.unmoved, settings):
        return False
    of_staying, of_moving, of_scene = (span(each[:, 0], unmoved, settings) for each in (staying, moving, matches))
    ratio = settings.min_moving_ratio
    if of_moving > max(settings.surrounding_span * of_scene, ratio * of_staying):
        return True
    outnumbers = len(moving) > max(ratio * len(staying), np.count_nonzero(on_ground) / ratio)
    return bool(outnumbers and of_moving > settings.max_thing_area * of_scene)


def has_depth(matches: Matches, plane: Warp, settings: AlignmentSettings) -> bool:
    """Whether matches lie off a plane in several places, and are not just those of things that moved."""
    off_plane = matches[reprojection_errors(plane.homography, matches) > settings.min_parallax]
    return bool(
        len(off_plane) >= max(settings.min_parallax_matches, settings.min_parallax_share * len(matches))
        and span(off_plane[:, 0], plane, settings) > settings.min_parallax_span
        and not _is_one_far_thing(matches, plane, settings)
        and not _are_moved_things(matches, plane, settings)
    )


def slight_move(pair: WorkingPair) -> Warp | None:
    """A move that is too small for the judge, if nearly every match shows it."""
    settings, fit = pair.settings, pair.fit
    if fit is None or len(fit.inliers) < settings.slight_inlier_share * len(fit.matches):
        return None
    warp = pair.warp(fit.homography)
    is_slight = settings.min_slight_shift <= pair.mean_shift(fit.homography) < settings.min_shift
    return warp if is_slight and is_conclusive(fit, warp, settings) else None


def slid_far(moving: Matches, unmoved: Homography, settings: AlignmentSettings) -> bool:
    """Whether nearly all that moves went far and kept its shape. With depth, much would move only a little."""
    far = np.count_nonzero(reprojection_errors(unmoved, moving) > settings.far_parallax) / max(len(moving), 1)
    return bool(far * rigid_share(moving, unmoved, settings) > settings.min_slid_share)


def _is_one_far_thing(matches: Matches, plane: Warp, settings: AlignmentSettings) -> bool:
    """Whether one small thing lies far off a scene that is flat but for a ripple, as a lens or warm air gives."""
    errors = reprojection_errors(plane.homography, matches)
    is_off = errors > settings.min_thing_shift
    return bool(
        is_off.any()
        and errors[is_off].min() > settings.far_parallax
        and span(matches[is_off, 0], plane, settings) < settings.lone_thing_area[0]
    )


def _are_moved_things(matches: Matches, plane: Warp, settings: AlignmentSettings) -> bool:
    """Whether the matches off a plane are those of one or two flat things that hide it and nowhere touch it."""
    is_off = reprojection_errors(plane.homography, matches) > settings.min_parallax
    rest, on_plane = matches[is_off], matches[~is_off, 0].tolist()
    for _ in range(_THINGS_THAT_FIT_AN_EPIPOLE):
        fit = fit_homography(rest, settings.min_parallax, (plane.shape, plane.source_shape), settings)
        if fit is None:
            return False
        is_thing = reprojection_errors(fit.homography, rest) < settings.min_parallax
        is_thing[is_thing] = _largest_group(rest[is_thing, 0], plane.shape, settings)
        thing, rest = rest[is_thing], rest[~is_thing]
        outline = cv2.convexHull(thing[:, 0].astype(np.float32))
        shows_through = sum(cv2.pointPolygonTest(outline, place, False) > 0 for place in on_plane)
        if (
            shows_through >= (1 - settings.one_thing_share) * len(thing)
            or reprojection_errors(plane.homography, thing).min() <= settings.min_thing_shift
            or span(thing[:, 0], plane, settings) >= settings.max_thing_area
        ):
            return False
        if len(rest) <= (1 - settings.one_thing_share) * is_off.sum():
            return True
    return False


def _largest_group(places: np.ndarray, shape: Shape, settings: AlignmentSettings) -> Bool[np.ndarray, " n"]:
    """Which places are in the group with the most, where places are joined if their discs touch."""
    discs = np.zeros(shape, np.uint8)
    for place in places.astype(int).tolist():
        cv2.circle(discs, place, round(settings.far_parallax), 1, cv2.FILLED)
    groups = values_at(cv2.connectedComponents(discs)[1], places)
    return groups == np.bincount(groups).argmax()
