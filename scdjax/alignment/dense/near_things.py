"""Near things that stereo matching cannot follow, because each photo shows them from another side.

Such a thing would be marked twice: in its own place, and where the second photo has it in front of the background.
Blurred, its two views still look alike, and they lie on one epipolar line. A new thing has no such partner.
"""

import dataclasses
import functools

import cv2
import numpy as np

from scdjax.alignment.dense.epipolar import Parallax
from scdjax.alignment.dense.rectification import Polar
from scdjax.alignment.evidence import Grey, Region
from scdjax.alignment.settings import AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.camera import pixel_grid
from scdjax.geometry.homography import warp_image
from scdjax.geometry.warp import Warp

_CELL = 4  # pixels a side of the grid that all of this works on
_BRUSH = np.ones((3, 3), np.uint8)
_CHANNEL_MEAN = np.full((1, 3), 1 / 3, np.float32)


def without_near_things(pair: WorkingPair, parallax: Parallax, warp: Warp, verified: Region) -> Warp:
    """`warp`, which follows `parallax`, with both places of each such thing left out of the common view."""
    settings, (height, width) = pair.settings, warp.shape
    assert warp.residual is not None and warp.visibility is not None

    def cells(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values.astype(np.float32), (width // _CELL, height // _CELL), interpolation=cv2.INTER_AREA)

    first, matched = cells(pair.before.pixels), cells(verified) > 0.5
    if not matched.any():
        return warp
    second = cells(warp_image(pair.after.pixels, warp.homography, warp.shape))
    grid, directions = pixel_grid(matched.shape), cells(Polar.about(parallax.epipole, warp.shape).directions)
    directions *= 1 if parallax.near_moves_outwards else -1
    offsets = cells(warp.residual) / _CELL
    second *= first[matched].mean(0) / (_at(second, grid + offsets)[matched].mean(0) + 1)
    difference = cv2.transform(cv2.absdiff(first, _at(second, grid + offsets)), _CHANNEL_MEAN)
    least = max(settings.near_difference[0], settings.near_difference[1] * float(np.median(difference[matched])))
    suspect = _solid(~matched & (difference > least) & (cells(warp.in_view) > 0.5))
    if not suspect.any():
        return warp

    # Of the second photo, only what no verified pixel claims can be a partner.
    unclaimed = ~_painted(grid + offsets, matched)
    nearness = (offsets * directions).sum(-1)
    farthest, nearest = np.percentile(nearness[matched], (1, 99))
    best, partners = np.zeros(matched.shape, np.float32), grid.copy()
    reach = min(settings.near_reach[0] / _CELL, settings.near_reach[1] * (nearest - farthest))
    for shift in np.arange(farthest, nearest + reach, dtype=np.float32):
        places = grid + shift * directions
        score = _likeness(first, _at(second, places), settings)
        better = (score > best) & (shift > nearness + 1) & (_at(unclaimed.view(np.uint8), places) > 0)
        best[better], partners[better] = score[better], places[better]
    found = _in_large_patches(suspect & (best > settings.near_likeness), settings.near_area / _CELL**2)
    ghosts = _at(_painted(partners, found).view(np.uint8), grid + offsets) > 0

    explained, total = (_window_mean(x.astype(np.float32), settings) for x in (suspect & (found | ghosts), suspect))
    near = cv2.dilate((suspect & (explained > settings.near_share * total)).view(np.uint8), _BRUSH)
    visibility = np.minimum(warp.visibility, cv2.resize(1 - near.astype(np.float32), (width, height)))
    return dataclasses.replace(warp, visibility=visibility)


def _window_mean(values: np.ndarray, settings: AlignmentSettings) -> np.ndarray:
    return cv2.GaussianBlur(values, None, settings.near_sigma / _CELL)


def _at(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(values, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _solid(region: Region) -> Region:
    """Without small gaps and thin parts."""
    closed = cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_CLOSE, _BRUSH)
    return cv2.morphologyEx(closed, cv2.MORPH_OPEN, _BRUSH) > 0


def _in_large_patches(region: Region, least: float) -> Region:
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(region.view(np.uint8))
    return region & (statistics[:, cv2.CC_STAT_AREA] >= least)[patches]


def _painted(places: np.ndarray, which: Region) -> Region:
    """Where those cells land."""
    landed = np.zeros(which.shape, np.uint8)
    x, y = np.rint(places[which]).astype(int).clip(0, np.subtract(which.shape[::-1], 1)).T
    landed[y, x] = 1
    return cv2.morphologyEx(landed, cv2.MORPH_CLOSE, _BRUSH) > 0


def _likeness(a: np.ndarray, b: np.ndarray, settings: AlignmentSettings) -> Grey:
    """In a window around each cell: 1 for equal colours, and 0 or less where they differ by as much as they vary."""
    mean = functools.partial(_window_mean, settings=settings)
    variances = cv2.transform(mean(a * a + b * b) - np.square(mean(a)) - np.square(mean(b)), _CHANNEL_MEAN)
    return 1 - (mean(cv2.transform(np.square(a - b), _CHANNEL_MEAN)) + settings.near_noise**2) / (variances + 1)
