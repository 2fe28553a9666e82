"""What a nearer surface hides in the second photo, from the geometry of verified matches alone."""

from typing import NamedTuple

import numpy as np

from scdjax.alignment.dense.stereo import Disparity
from scdjax.alignment.evidence import Grey, Region
from scdjax.alignment.settings import AlignmentSettings


class Occlusion(NamedTuple):
    """The pixels of a rectified first photo that the second cannot see."""

    hidden: Region
    shift: Grey
    """There, the disparity of the farther surface, to which they belong."""


def find_occlusion(disparity: Disparity, image: np.ndarray, settings: AlignmentSettings) -> Occlusion:
    """The gaps in each row whose two verified ends meet in the second photo, so that the flow folds.

    A new object leaves a gap too, but one of the same width in both photos. `image` is the first, rectified.
    """
    shift, verified = disparity
    width = shift.shape[1]
    columns = np.arange(width, dtype=np.int32)
    left = np.maximum.accumulate(np.where(verified, columns, 0), axis=1)
    right = np.minimum.accumulate(np.where(verified, columns, width - 1)[:, ::-1], axis=1)[:, ::-1]
    left_shift, right_shift = (np.take_along_axis(shift, end, 1) for end in (left, right))
    fold = left_shift - right_shift
    left_over = right - left - fold
    hidden = (left > 0) & (right < width - 1) & (fold > settings.min_fold)
    hidden &= left_over < settings.fold_slack + settings.fold_slack_share * fold

    # Two views do not tell near from far, but a hidden pixel looks like the surface that it continues.
    rows, gaps = np.nonzero(hidden)
    inset = settings.flow_window // 2
    beside = ((left[hidden] - inset).clip(0), (right[hidden] + inset).clip(max=width - 1))
    to_left, to_right = (np.abs(image[rows, end].astype(np.int16) - image[rows, gaps]).sum(-1) for end in beside)
    return Occlusion(hidden, left_shift if np.sign(to_right - to_left).sum() > 0 else right_shift)
