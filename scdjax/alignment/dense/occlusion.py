"""What a nearer surface hides in the second photo, from the geometry of verified matches alone."""

from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.dense.stereo import Disparity
from scdjax.alignment.evidence import Grey, Region
from scdjax.alignment.settings import AlignmentSettings


class Occlusion(NamedTuple):
    """The pixels of a rectified first photo that the second cannot see."""

    hidden: Region
    shift: Grey
    """The disparity, which there is that of the farther surface, to which they belong."""


def find_occlusion(disparity: Disparity, settings: AlignmentSettings, *, near_moves_outwards: bool) -> Occlusion:
    """The gaps in each row whose two verified ends meet in the second photo, so that the flow folds.

    A new object leaves a gap too, but one of the same width in both photos.
    """
    shift, verified = disparity
    width = shift.shape[1]
    columns = np.arange(width, dtype=np.int32)
    rows, gaps = np.nonzero(~verified)
    left = np.maximum.accumulate(np.where(verified, columns, 0), axis=1)[rows, gaps]
    right = np.minimum.accumulate(np.where(verified, columns, width - 1)[:, ::-1], axis=1)[:, ::-1][rows, gaps]
    fold = shift[rows, left] - shift[rows, right]
    folds = (left > 0) & (right < width - 1) & (fold > settings.min_fold)
    folds &= right - left - fold < settings.fold_slack + settings.fold_slack_share * fold
    rows, gaps, farther = rows[folds], gaps[folds], (right if near_moves_outwards else left)[folds]

    hidden, filled = np.zeros(shift.shape, np.uint8), shift.copy()
    hidden[rows, gaps], filled[rows, gaps] = 1, shift[rows, farther]
    hidden = cv2.morphologyEx(hidden, cv2.MORPH_OPEN, np.ones((settings.min_hidden_rows, 1), np.uint8))
    return Occlusion(hidden > 0, filled)
