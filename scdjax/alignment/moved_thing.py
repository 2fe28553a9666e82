"""Telling one thing that moved before a fixed camera from a camera that moved."""

from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.dense.motion import coherent, slid_far
from scdjax.alignment.evidence import Evidence, Region, View, contrast, gather
from scdjax.alignment.matching import Keypoints, centred, reprojection_errors, values_at
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.homography import Homography, rescaling, resized, transform
from scdjax.geometry.warp import Warp
from scdjax.geometry.window import Shape
from scdjax.images.resizing import resize_image


def follows_one_thing(pair: WorkingPair, homography: Homography, evidence: Evidence) -> bool:
    """Whether a homography follows one thing, while the rest of the scene stays in place or shows no sign of moving."""
    settings, moving = pair.settings, evidence.for_move
    crosses = _crosses_the_view(evidence, settings)
    if _ground_stays(evidence, crosses, settings):
        return True

    textures = [_main_texture(view, settings) for view in (evidence.before, evidence.in_place)]
    plain_ground = not _runs_out_of_frame(textures, evidence, settings)
    # On a plain ground the thing's outline shows even where a rough warp does not make its pixels match.
    seen = moving | textures[0] if plain_ground else moving
    if not seen.any():
        return False
    to_after = resized(homography, pair.shapes, (moving.shape, moving.shape))
    here = _hull(moving)
    area = max(_share(here, evidence.before.valid), _share(_carried(here, to_after), evidence.in_place.valid))
    window = np.ones((settings.evidence_window,) * 2, np.uint8)
    thing = _hull(_largest_patch(cv2.dilate(seen.view(np.uint8), window) > 0))
    if area > settings.max_thing_area or _share(~thing, moving) > settings.min_evidence_elsewhere:
        return False

    rest = ~(thing | _carried(thing, to_after))
    if not crosses and _recognised_in_place(pair, homography, rest):
        return True
    return (
        plain_ground
        and pair.mean_shift(homography) >= settings.min_thing_shift
        and not _shading_follows(evidence, rest, settings)
    )


def rests_on_one_thing(pair: WorkingPair, coarse: Warp, refined: Warp) -> bool:
    """Whether a warp carries one part of the view by over a cell, and the rest confirms nothing or goes another way.

    In other light a ground may match neither in place nor moved, so that `follows_one_thing` cannot see it stay.
    """
    settings, homography = pair.settings, coarse.homography
    if (shift := pair.mean_shift(homography)) < settings.max_shake:
        return False
    matches = pair.matches[coherent(pair.matches, homography, settings)]
    # Any two things that slid fit some epipole, so a flow that follows both confirms nothing.
    evidence = gather(pair, coarse if slid_far(matches, pair.unmoved, settings) else refined)
    errors = reprojection_errors(homography, matches)
    confirmed = _with_corners(evidence.for_move, matches[errors < settings.sift_tolerance, 0], pair.before.shape)
    of_photo, of_common = settings.lone_thing_area
    thing, common = _hull(confirmed), resize_image(coarse.valid.view(np.uint8), confirmed.shape) > 0
    area, rivals = _share(thing, evidence.before.valid), np.count_nonzero(errors > settings.far_parallax)
    is_small, is_contested = area <= of_photo and _share(thing, common) <= of_common, rivals >= settings.min_fit_matches
    if is_small and is_contested and shift > settings.far_parallax:
        return True
    if pair.features is None or area >= settings.max_thing_area or _is_scene(pair, homography, thing, evidence):
        return False

    likeness = _likeness_beside(pair, homography, _widened(confirmed, settings))
    is_suspect = is_small or (is_contested and rivals > settings.min_rival_share * len(matches))
    gains = likeness.moved >= likeness.in_place + settings.min_likeness_gain
    return bool(likeness.moved < settings.min_likeness_beside and (is_suspect or not gains))


def _with_corners(region: Region, places: np.ndarray, shape: Shape) -> Region:
    """A region, and some places of a photo of that shape."""
    marked = region.astype(np.uint8)
    for place in transform(rescaling(shape, region.shape), places).astype(int).tolist():
        cv2.circle(marked, place, 0, 1)
    return marked > 0


def _widened(region: Region, settings: AlignmentSettings) -> Region:
    return cv2.dilate(region.view(np.uint8), np.ones((settings.lone_thing_margin,) * 2, np.uint8)) > 0


def _is_scene(pair: WorkingPair, homography: Homography, thing: Region, evidence: Evidence) -> bool:
    """Whether what moves runs out of both frames, or the shading around it moves too."""
    settings, thing = pair.settings, _widened(thing, pair.settings)
    carried = _carried(thing, resized(homography, pair.shapes, (thing.shape, thing.shape)))
    sides = _sides_reached(thing, evidence.before.valid), _sides_reached(carried, evidence.in_place.valid)
    runs_out = all(side.sum() >= settings.scene_sides for side in sides)
    return runs_out or _shading_follows(evidence, ~thing, settings)


class _Likeness(NamedTuple):
    """How much more a cell is like the one that is laid on it than like others, from 0.5 to 1.

    This is the mean rank of that cosine, so it shows a likeness that is too faint for any cell to be recognised.
    """

    moved: float
    in_place: float


def _likeness_beside(pair: WorkingPair, homography: Homography, things: Region) -> _Likeness:
    """Cells recognised in clusters count as part of the things. If that leaves little, they are a scene."""
    settings, found = pair.settings, pair.recognise(homography)
    first, moved = found.cells
    cells, recognised = first.places @ [1, 1j], found.places @ [1, 1j]
    is_near = np.abs(recognised[:, None] - recognised) < settings.cluster_radius
    clustered = recognised[is_near.sum(1) >= settings.min_cluster_cells]
    shared = np.isin(cells, moved.places @ [1, 1j])
    beside = shared & values_at(~things, transform(rescaling(pair.before.shape, things.shape), first.places))
    beside &= (np.abs(cells[:, None] - clustered) > settings.cluster_margin).all(1)
    if np.count_nonzero(beside) <= max(1, settings.min_share_beside * np.count_nonzero(shared)):
        return _Likeness(moved=1.0, in_place=0.5)

    def rank(second: Keypoints) -> float:
        _, own, other = np.intersect1d(cells[beside], second.places @ [1, 1j], return_indices=True)
        if len(own) < 2:
            return 0.5
        cosines = centred(first.descriptors[beside][own]) @ centred(second.descriptors[other]).T
        return float(np.mean(cosines < cosines.diagonal()[:, None]))

    return _Likeness(moved=rank(moved), in_place=rank(pair.recognise(pair.unmoved).cells[1]))


def _crosses_the_view(evidence: Evidence, settings: AlignmentSettings) -> bool:
    """Whether what moves reaches from one side of the common view to the other, as a scene does."""
    moving, common = (cv2.boundingRect(each.view(np.uint8))[2:] for each in (evidence.for_move, evidence.moved.valid))
    of_common, of_photo = settings.crossing_extent
    needed = np.maximum(np.multiply(of_common, common), np.multiply(of_photo, evidence.for_move.shape[::-1]))
    return bool((np.add(moving, settings.evidence_window) > needed).any())


def _ground_stays(evidence: Evidence, crosses: bool, settings: AlignmentSettings) -> bool:
    """Whether much texture stays in place, and is no mere caption or bonnet in front of a scene that moves."""
    moving, staying = evidence.for_move, evidence.for_staying
    if not moving.any() or staying.mean() < settings.min_staying_area:
        return False
    share = staying.sum() / moving.sum()
    if not crosses:
        return share > settings.min_evidence_elsewhere
    return share > settings.min_evidence_against_crossing and _hull(staying).sum() > _hull(moving).sum()


def _recognised_in_place(pair: WorkingPair, homography: Homography, region: Region) -> bool:
    """Whether deep features recognise far more of a region in place. Unlike pixels, they outlast a change of light."""
    to_evidence = rescaling(pair.before.shape, region.shape)
    in_place, moved = (
        np.count_nonzero(values_at(region, transform(to_evidence, pair.recognise(each).places)))
        for each in (pair.unmoved, homography)
    )
    return bool(in_place > max(pair.settings.min_cells_in_place, pair.settings.min_recognition_gain * moved))


def _main_texture(view: View, settings: AlignmentSettings) -> Region:
    """The largest patch of a photo that is not plain."""
    if not view.valid.any():
        return view.valid
    local = contrast(view, settings)
    textured = local > settings.texture_share * np.percentile(local[view.valid], settings.texture_percentile)
    return _largest_patch(textured & view.valid)


def _runs_out_of_frame(textures: list[Region], evidence: Evidence, settings: AlignmentSettings) -> bool:
    """Whether texture reaches the same sides of both photos, as a scene's does. A thing has ground around it."""
    first, second = map(_sides_reached, textures, (evidence.before.valid, evidence.in_place.valid))
    return bool(np.count_nonzero(first & second) >= settings.scene_sides)


def _sides_reached(region: Region, valid: Region) -> np.ndarray:
    """For each side of a photo, whether a region reaches the edge of the data there."""
    reached = []
    for turns in range(4):
        turned, data = np.rot90(region, turns), np.rot90(valid, turns)
        reached.append(turned[np.arange(len(data)), data.argmax(1)].any())
    return np.array(reached)


def _shading_follows(evidence: Evidence, rest: Region, settings: AlignmentSettings) -> bool:
    """Whether the light and shade of a plain ground fit the move clearly better than they fit staying in place."""
    where = rest & evidence.in_place.valid & evidence.moved.valid
    if not where.any():
        return False
    stay, move = (_mismatch(evidence.before, view, where, settings) for view in (evidence.in_place, evidence.moved))
    return stay > settings.shading_gain * move + settings.shading_margin


def _mismatch(a: View, b: View, where: Region, settings: AlignmentSettings) -> float:
    """The mean difference in grey levels between two views' shading, allowing for a change of exposure at a price."""
    weight, window = where.astype(np.float32), (settings.evidence_window,) * 2
    first, second = (cv2.blur(view.grey * weight, window)[where] / cv2.blur(weight, window)[where] for view in (a, b))
    terms = np.stack([second, np.ones_like(second)], 1).astype(np.float64)
    exposed = terms @ np.linalg.lstsq(terms, first)[0]
    return float(min(np.abs(first - second).mean(), np.abs(first - exposed).mean() + settings.exposure_penalty))


def _share(region: Region, whole: Region) -> float:
    return float(region[whole].mean()) if whole.any() else 0.0


def _hull(region: Region) -> Region:
    filled = np.zeros(region.shape, np.uint8)
    if region.any():
        cv2.fillConvexPoly(filled, cv2.convexHull(cv2.findNonZero(region.view(np.uint8))), 1)
    return filled > 0


def _largest_patch(region: Region) -> Region:
    _, patches = cv2.connectedComponents(region.view(np.uint8))
    return region & (patches == np.bincount(patches[region], minlength=1).argmax())


def _carried(region: Region, homography: Homography) -> Region:
    """Where the homography takes a region, in a frame of the same shape."""
    return cv2.warpPerspective(region.view(np.uint8), homography, region.shape[::-1], flags=cv2.INTER_NEAREST) > 0
