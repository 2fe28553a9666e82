"""How far labels may take a pretrained detector."""

import numpy as np
import pytest

from scdjax.data.corrections import share_of_way


def squares(side, *corners):
    mask = np.zeros((128, 128), bool)
    for top, left in corners:
        mask[top : top + side, left : left + side] = True
    return mask


NOTHING, TWO_CELLS = squares(16), squares(16, (0, 0), (64, 64))


@pytest.mark.parametrize("mask", [NOTHING, TWO_CELLS])
def test_labels_that_correct_nothing_move_nothing(mask):
    assert share_of_way([(mask, mask)], 32) == 0


@pytest.mark.parametrize(("pairs", "share"), [(1, 1 / 4), (4, 1 / 2), (16, 1), (100, 1)])
@pytest.mark.parametrize("verdict", [(NOTHING, TWO_CELLS), (TWO_CELLS, NOTHING)], ids=["misses", "false alarms"])
def test_the_share_grows_as_the_root_of_what_is_wrong(verdict, pairs, share):
    assert share_of_way([verdict] * pairs, 32) == pytest.approx(share)


def test_boxes_around_the_right_objects_are_learnt_from_one_pair():
    right, elsewhere = (share_of_way([(squares(4, (4, 4), at), TWO_CELLS)], 400) for at in ((70, 70), (100, 4)))
    assert right > 0.6 and elsewhere < 0.3
