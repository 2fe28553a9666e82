"""The dense stage: which flow, if any, improves on the judge's warp, and whether the photos can be compared."""

import dataclasses
from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.crops import shows_a_crop
from scdjax.alignment.dense.depth import follow_depth
from scdjax.alignment.dense.epipolar import find_parallax
from scdjax.alignment.dense.motion import slight_move
from scdjax.alignment.dense.near_things import without_near_things
from scdjax.alignment.dense.polishing import polish
from scdjax.alignment.dense.texture import Texture, correlation, is_textured, texture
from scdjax.alignment.dense.viewpoint import Signs, camera_stayed, signs_of, slant
from scdjax.alignment.evidence import Region
from scdjax.alignment.moved_thing import rests_on_one_thing
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair, on_one_grid
from scdjax.geometry.warp import Warp


class Refined(NamedTuple):
    """The outcome of the dense stage."""

    warp: Warp | None
    """None if the photos share no view, or only a thing that may have moved."""
    too_far_apart: bool = False
    """If so, only what was verified is visible in the warp."""
    signs: Signs | None = None
    """What decided that, if the camera may have moved, little matches, and there are deep features."""


class _Checked(NamedTuple):
    """A warp, with how well the photos match after it."""

    warp: Warp
    verified: Region
    """Where they correlate, in patches that are too large to be chance."""
    share: float
    """Of the first photo's texture in the common view, what is verified."""
    mismatch: float
    """1 less the median correlation of that texture."""


def refine_densely(pair: WorkingPair, warp: Warp | None) -> Refined:
    """Improves on the judge's warp, which is None if it found no common view. A fixed camera keeps its warp."""
    if on_one_grid(*pair.photos):
        return Refined(warp)
    settings, coarse = pair.settings, warp or pair.warp(pair.unmoved)
    parallax = find_parallax(pair, coarse)
    start = coarse if coarse.moves else slight_move(pair)
    nothing_to_follow = parallax is None and start is None
    if nothing_to_follow and camera_stayed(pair, coarse):
        return Refined(warp)

    textures = texture(pair.before, settings), texture(pair.after, settings)
    best = _checked(*textures, coarse, settings)
    if start is not None:
        polished = _checked(*textures, polish(*textures, start, settings), settings)
        factor = settings.max_polished_mismatch if coarse.moves else settings.max_slight_mismatch
        if polished.share >= settings.min_verified_share and polished.mismatch < factor * best.mismatch:
            best = polished
    if parallax is not None:
        deep = _checked(*textures, polish(*textures, follow_depth(pair, parallax, textures), settings), settings)
        needed = settings.min_verified_share if coarse.moves else settings.min_overruling_share
        if deep.share >= max(needed, best.share + settings.min_depth_gain):
            best = deep._replace(warp=without_near_things(pair, parallax, deep.warp, deep.verified))

    if best.share > settings.plane_rim_share:
        best = _without_rim(pair, best)

    certainty = cv2.blur(best.verified.astype(np.float32), (settings.flow_window,) * 2).clip(0, 1)
    in_doubt = best.share < settings.max_far_share and (nothing_to_follow or not camera_stayed(pair, coarse))
    signs = signs_of(pair, coarse) if in_doubt and pair.features else None
    is_far = in_doubt and _seems_far(pair, coarse, signs)
    may_be_a_thing = coarse.moves and not is_far and not shows_a_crop(pair, coarse.homography)
    if may_be_a_thing and rests_on_one_thing(pair, coarse, best.warp):
        # From far apart, too, one thing may be all that matches.
        found = signs or (signs_of(pair, coarse) if pair.features else None)
        is_far = _seems_far(pair, coarse, found, settings.lone_thing_odds)
        if not is_far:
            return Refined(None, signs=signs)
    if is_far:
        verified = dataclasses.replace(best.warp, certainty=certainty, visibility=certainty)
        return Refined(verified, too_far_apart=True, signs=signs)
    return Refined(dataclasses.replace(best.warp, certainty=certainty) if best.warp.moves else warp, signs=signs)


def _seems_far(pair: WorkingPair, warp: Warp, signs: Signs | None, prior: float = 0.0) -> bool:
    """Without deep features there are no signs, and the homography alone tells."""
    settings = pair.settings
    return signs.log_odds(settings) + prior > 0 if signs else slant(pair, warp.homography) > settings.far_slant


def _without_rim(pair: WorkingPair, plane: _Checked) -> _Checked:
    """A camera that has gone to another spot shows other near things at the edges of its view.

    A warp that follows depth has a rim already, which is wide enough unless the camera went far.
    """
    settings, warp = pair.settings, plane.warp
    least_slant = settings.plane_rim_slant if warp.visibility is None else settings.far_slant
    if not warp.moves or shows_a_crop(pair, warp.homography) or slant(pair, warp.homography) < least_slant:
        return plane
    depth = cv2.distanceTransform(np.pad(warp.in_view, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    rim = warp.in_view & (depth <= settings.max_rim * settings.working_side)
    brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (settings.rim_thing_width,) * 2)
    unverified = cv2.morphologyEx((warp.in_view & ~plane.verified).view(np.uint8), cv2.MORPH_OPEN, brush)
    count, things = cv2.connectedComponents(unverified)
    at_rim = np.bincount(things[rim], minlength=count) > settings.rim_thing_share * np.bincount(things.ravel())
    near_things = cv2.dilate((at_rim[things] & (things > 0)).view(np.uint8), brush) > 0
    visible = plane.verified | ~(rim | near_things)
    visible &= True if warp.visibility is None else warp.visible
    return plane._replace(warp=dataclasses.replace(warp, visibility=visible.astype(np.float32)))


def _checked(first: Texture, second: Texture, warp: Warp, settings: AlignmentSettings) -> _Checked:
    moved = second.warped(warp)
    score, common = correlation(first.values, moved.values, settings), first.valid & moved.valid
    matched = common & warp.visible & (score > settings.min_flow_correlation)
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(matched.view(np.uint8), connectivity=4)
    verified = matched & (statistics[:, cv2.CC_STAT_AREA] > settings.close_surface_area)[patches]
    textured = common & is_textured(first, settings)
    if not textured.any():
        return _Checked(warp, verified, 0.0, 1.0)
    return _Checked(warp, verified, float(verified[textured].mean()), 1 - float(np.median(score[textured])))
