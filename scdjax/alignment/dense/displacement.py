"""Whether two photos show the same things, but hardly any where the judge's warp puts them.

So looks a desk from two sides, for which no homography is found. A street that has been rebuilt has other things.
"""

import dataclasses
from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.dense.motion import coherent
from scdjax.alignment.dense.texture import is_textured, texture
from scdjax.alignment.dense.viewpoint import alike, likeness_after, slant
from scdjax.alignment.matching import reprojection_errors
from scdjax.alignment.proposal import span
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.warp import Warp

_NOISE_SIGMA = 2.0  # pixels over which a sensor's noise averages out
_COLOUR_CELLS = 40  # along each side
_BLACK_LEVEL = 12  # added before the logarithm, or noise would give shadows strong colours
_LOG_COLOUR = np.array([[1, -1, 0], [-1 / 2, -1 / 2, 1], [1 / 15, 1 / 15, 1 / 15]], np.float32)
"""From log RGB to red against green, blue against yellow, and a fifth of the brightness, which shading changes."""


class _Colours(NamedTuple):
    displaced: float
    """The share of the view whose colour the other photo has, but only elsewhere."""
    gain: float
    """How many times as much the colours differ in place as from their like anywhere."""


def displaced_throughout(pair: WorkingPair, warp: Warp) -> bool:
    """Whether deep features, corners or colours say so."""
    settings = pair.settings
    at_their_place = np.count_nonzero(reprojection_errors(warp.homography, pair.matches) < settings.sift_tolerance)
    if pair.features is None or at_their_place > settings.min_inliers_in_place:
        return False
    if _cells_displaced(pair, warp):
        return True
    if _ground_only_shakes(pair, warp):
        return False
    colours = _colours(pair, warp)
    least_share, least_gain = settings.same_light_colours
    if colours.displaced > least_share and colours.gain > least_gain:
        return not _ground_stays(pair, warp)  # as it would before a fixed camera, in light that has not changed
    # Clouds displace the colours of the sky, so those do not count in a pair that is recognised in place.
    by_colour = colours.displaced > settings.min_displaced_colours and (warp.moves or not pair.already_aligned())
    displaced = by_colour or _corners_displaced(pair, warp)
    return displaced and _texture_fills_the_frame(pair) and not _ground_stays(pair, warp)


def _cells_displaced(pair: WorkingPair, warp: Warp) -> bool:
    settings = pair.settings
    if pair.fit is not None and len(pair.fit.inliers) >= settings.conclusive_inliers:
        # The judge took it for one thing that moved. Few things turn so far, and fewer with all the ground around them.
        is_turned = not warp.moves and slant(pair, pair.fit.homography) > settings.least_far_slant
        return is_turned and alike(pair, warp.homography) and not _ground_stays(pair, warp)
    found = pair.recognise(warp.homography)
    cell_wide = dataclasses.replace(settings, sift_tolerance=settings.recognition_radius)
    is_far = reprojection_errors(np.eye(3), found.matches) > settings.far_parallax
    together = np.count_nonzero(is_far & coherent(found.matches, np.eye(3), cell_wide))
    least_share = max(settings.min_displaced_share, settings.displaced_ratio * found.share)
    if together > least_share * len(found.cells[0].places):
        needed = settings.min_likeness
    elif 2 * np.count_nonzero(is_far) > len(is_far):  # as chance matches are, so the photos must be the more alike
        needed = settings.sure_likeness
    else:
        return False
    return likeness_after(pair, warp.homography) >= needed and (warp.moves or not _ground_stays(pair, warp))


def _ground_only_shakes(pair: WorkingPair, warp: Warp) -> bool:
    """Whether many corners, or widely spread ones, lie near their place, as behind a large thing that moved."""
    settings, matches = pair.settings, pair.matches[coherent(pair.matches, warp.homography, pair.settings)]
    near = matches[reprojection_errors(warp.homography, matches) < settings.max_shake, 0]
    return len(near) >= settings.conclusive_inliers or span(near, warp, settings) > settings.conclusive_span


def _corners_displaced(pair: WorkingPair, warp: Warp) -> bool:
    """A camera that circles its scene leaves the middle about in place, and sweeps the rest aside.

    Light is not why the corners fail to match in place, or they would not match elsewhere. One thing that moved,
    such as a boat on waves, spans less of the view.
    """
    settings, matches = pair.settings, pair.matches[coherent(pair.matches, warp.homography, pair.settings)]
    far = np.count_nonzero(reprojection_errors(warp.homography, matches) > settings.far_parallax)
    return bool(
        far >= max(settings.min_parallax_matches, settings.far_share * len(matches))
        and span(matches[:, 0], warp, settings) > settings.min_parallax_span
        and likeness_after(pair, warp.homography) >= settings.sure_likeness
    )


def _colours(pair: WorkingPair, warp: Warp) -> _Colours:
    """Colours outlast a turn that features do not. New things, and other light, bring colours of their own."""
    settings, size = pair.settings, (_COLOUR_CELLS, _COLOUR_CELLS)

    def colours(pixels: np.ndarray) -> np.ndarray:
        cells = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA).reshape(-1, 3).astype(np.float32)
        return np.log(cells + _BLACK_LEVEL) @ _LOG_COLOUR.T

    def distance_to(others: np.ndarray, sought: np.ndarray) -> np.ndarray:
        distances = cv2.batchDistance(sought, others, cv2.CV_32F, normType=cv2.NORM_L2, K=settings.colour_cells)[0]
        return distances[:, -1]

    seen = cv2.resize(warp.valid.astype(np.float32), size, interpolation=cv2.INTER_AREA).ravel() > 0.99
    first, second = colours(pair.before.pixels), colours(pair.after.pixels)
    here, there = first[seen], colours(warp.apply(pair.after.pixels))[seen]
    if not seen.any():
        return _Colours(0.0, 1.0)
    in_place = np.linalg.norm(here - there, axis=1)
    elsewhere = np.maximum(distance_to(second, here), distance_to(first, there))
    displaced = in_place > np.maximum(settings.colour_difference, settings.colour_ratio * elsewhere)
    return _Colours(float(displaced.mean()), float(in_place.mean() / max(elsewhere.mean(), 1e-6)))


def _texture_fills_the_frame(pair: WorkingPair) -> bool:
    """Things that were moved about on a plain ground have that ground around them."""
    settings = pair.settings
    for frame in (pair.before, pair.after):
        rim, width = np.ones(frame.shape, bool), round(settings.max_rim * settings.working_side)
        rim[width:-width, width:-width] = False
        if is_textured(texture(frame, settings), settings)[rim].mean() < settings.min_textured_rim:
            return False
    return True


def _ground_stays(pair: WorkingPair, warp: Warp) -> bool:
    levels, share = pair.settings.still_ground
    difference = pair.before.pixels.astype(np.float32) - warp.apply(pair.after.pixels)
    difference = cv2.GaussianBlur(difference, None, _NOISE_SIGMA)[warp.valid]
    return bool((np.abs(difference - np.median(difference, 0)).max(-1) < levels).mean() > share)
