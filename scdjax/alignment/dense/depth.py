"""The warp of a pair with parallax."""

import cv2
import numpy as np

from scdjax.alignment.dense.epipolar import Parallax
from scdjax.alignment.dense.filling import fill_smoothly
from scdjax.alignment.dense.occlusion import find_occlusion
from scdjax.alignment.dense.rectification import Rays, sample
from scdjax.alignment.dense.stereo import match_rows
from scdjax.alignment.dense.texture import texture
from scdjax.alignment.evidence import Grey, Region
from scdjax.alignment.working_pair import WorkingPair
from scdjax.geometry.homography import transform
from scdjax.geometry.warp import Warp
from scdjax.images.frame import Frame


def follow_depth(pair: WorkingPair, parallax: Parallax) -> Warp:
    """Matches along epipolar lines, and fills in what is not verified from its surroundings."""
    settings, shape = pair.settings, pair.before.shape
    rays = Rays.covering(parallax, shape, settings)
    here, there = rays.places(), transform(parallax.homography, rays.places(rays.offset))

    def rectified(frame: Frame, places: np.ndarray) -> tuple[Grey, Region]:
        valid = np.ones(frame.shape, bool) if frame.valid is None else frame.valid
        return sample(texture(frame.pixels, settings), places), _sample_region(valid, places)

    (first, first_valid), (second, second_valid) = rectified(pair.before, here), rectified(pair.after, there)
    disparity = match_rows((first, second), (first_valid, second_valid), rays.reach, settings)
    occlusion = find_occlusion(disparity, sample(pair.before.pixels, here), settings)

    cells, directions = rays.of_frame(shape)
    shift = sample(np.where(occlusion.hidden, occlusion.shift, disparity.shift), cells, cv2.INTER_NEAREST)
    verified, hidden = (_sample_region(each, cells) for each in (disparity.verified, occlusion.hidden))
    hidden = cv2.morphologyEx(hidden.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
    flow = directions * (shift * rays.step + np.float32(rays.offset))[..., None]
    residual = fill_smoothly(flow, verified | hidden)
    certainty = cv2.blur(verified.astype(np.float32), (settings.flow_window,) * 2).clip(0, 1)
    return Warp(parallax.homography, *pair.shapes, residual, certainty, visibility=(~hidden).astype(np.float32))


def _sample_region(region: Region, places: np.ndarray) -> Region:
    return sample(region.view(np.uint8), places, cv2.INTER_NEAREST) > 0
