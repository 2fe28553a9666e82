"""Semi-global matching along the rows of a rectified pair, and which of its matches are verified."""

from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.dense.rectification import sample
from scdjax.alignment.dense.texture import as_bytes, correlation
from scdjax.alignment.evidence import Grey, Region
from scdjax.alignment.settings import AlignmentSettings
from scdjax.geometry.camera import pixel_grid

_SUBPIXELS = 16  # of OpenCV's disparities
_REJECTED = -(2**15)


class Disparity(NamedTuple):
    """How many columns further on the second image shows each pixel of the first."""

    shift: Grey
    verified: Region


def match_rows(
    textures: tuple[Grey, Grey], valid: tuple[Region, Region], reach: int, settings: AlignmentSettings
) -> Disparity:
    """A match is verified if it is found in both directions, correlates, and is part of a surface."""
    first, second = (as_bytes(each, settings) for each in textures)
    forward = _semi_global(first, second, reach, settings)
    backward = -_semi_global(second[:, ::-1], first[:, ::-1], reach, settings)[:, ::-1]
    places = pixel_grid(forward.shape)
    places[..., 0] += forward
    verified = valid[0] & (sample(valid[1].view(np.uint8), places, cv2.INTER_NEAREST) > 0) & (np.abs(forward) < reach)
    verified &= np.abs(forward + sample(backward, places, cv2.INTER_NEAREST)) <= settings.max_round_trip
    score = correlation(textures[0], sample(textures[1], places), settings.flow_window, settings)
    verified &= score > settings.min_flow_correlation
    surfaces = np.where(verified, forward * _SUBPIXELS, _REJECTED).astype(np.int16)
    cv2.filterSpeckles(surfaces, _REJECTED, settings.min_surface_area, _SUBPIXELS)
    return Disparity(forward, surfaces != _REJECTED)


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
