"""Semi-global matching along the rows of a rectified pair, and which of its matches are verified."""

from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.dense.rectification import sample, sample_region
from scdjax.alignment.dense.texture import Texture, as_bytes, correlation
from scdjax.alignment.evidence import Grey, Region
from scdjax.alignment.settings import AlignmentSettings
from scdjax.geometry.camera import pixel_grid

_SUBPIXELS = 16  # of OpenCV's disparities
_REJECTED = -(2**15)


class Disparity(NamedTuple):
    """How many columns further on the second image shows each pixel of the first."""

    shift: Grey
    verified: Region


def match_rows(first: Texture, second: Texture, reach: int, expected: Grey, settings: AlignmentSettings) -> Disparity:
    """A match is verified if it is found in both directions, correlates, and is part of a surface.

    A small surface may be chance, so it must also correlate closely, or have about the `expected` disparity.
    """
    a, b = (as_bytes(each.values, settings) for each in (first, second))
    forward = _semi_global(a, b, reach, settings)
    backward = -_semi_global(b[:, ::-1], a[:, ::-1], reach, settings)[:, ::-1]
    places = pixel_grid(forward.shape)
    places[..., 0] += forward
    score = correlation(first.values, sample(second.values, places), settings)
    matched = first.valid & sample_region(second.valid, places) & (np.abs(forward) < reach)
    matched &= np.abs(forward + sample(backward, places, cv2.INTER_NEAREST)) <= settings.max_round_trip
    matched &= score > settings.min_flow_correlation
    is_close = score > settings.close_correlation
    matched &= is_close | (cv2.blur(score, (settings.support_window,) * 2) > settings.min_support)

    large = _surfaces(forward, matched, settings.large_surface_area)
    close = _surfaces(forward, matched & is_close, settings.close_surface_area)
    foreseen = matched & (np.abs(forward - expected) < settings.max_surprise)
    return Disparity(forward, large | close | _surfaces(forward, foreseen, settings.min_surface_area))


def _surfaces(shift: Grey, region: Region, area: int) -> Region:
    """The parts of a region over which the disparity is continuous, if they exceed an area."""
    surfaces = np.where(region, shift * _SUBPIXELS, _REJECTED).astype(np.int16)
    cv2.filterSpeckles(surfaces, _REJECTED, area, _SUBPIXELS)
    return surfaces != _REJECTED


def _semi_global(first: np.ndarray, second: np.ndarray, reach: int, settings: AlignmentSettings) -> Grey:
    """Hirschmüller's (2008) method. Where it finds no match, the shift lies beyond `reach`."""
    small, large = (penalty * settings.stereo_block**2 for penalty in settings.stereo_penalties)
    matcher = cv2.StereoSGBM_create(
        minDisparity=-reach,
        numDisparities=2 * reach,
        blockSize=settings.stereo_block,
        P1=small,
        P2=large,
        disp12MaxDiff=2 * reach,
        preFilterCap=settings.stereo_gradient_cap,
        uniquenessRatio=0,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    disparity = matcher.compute(np.ascontiguousarray(first), np.ascontiguousarray(second))
    return disparity.astype(np.float32) / -_SUBPIXELS
