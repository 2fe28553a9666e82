"""Telling a camera that went far from a scene that changed."""

import cv2
import numpy as np
import pytest

from scdjax.alignment.dense.displacement import displaced_colours
from scdjax.alignment.dense.motion import rigid_share
from scdjax.alignment.dense.viewpoint import Signs, camera_stayed, signs_of
from scdjax.alignment.loading import aligner_of
from scdjax.alignment.settings import DEFAULTS
from scdjax.alignment.working_pair import WorkingPair
from scdjax.images.frame import Frame
from scdjax.synthetic.edits import Recipe, render_pair
from scdjax.synthetic.scenes import scene
from scdjax.weights.shipped import default_model

SHAPE = (240, 320)


def noise(seed):
    return cv2.resize(np.random.default_rng(seed).integers(60, 256, (60, 80, 1), np.uint8), SHAPE[::-1])[..., None]


def tinted(seed, colours=((1.0, 1.0, 1.0),)):
    tint = cv2.resize(np.array(colours, ndmin=3), SHAPE[::-1], interpolation=cv2.INTER_NEAREST)
    return (tint * noise(seed)).astype(np.uint8)


def unmoved(before, after, features=None):
    pair = WorkingPair(Frame(before), Frame(after), DEFAULTS, features)
    return pair, pair.warp(pair.unmoved)


@pytest.mark.parametrize(("case", "share"), [("scattered", 0.9), ("in place", 0), ("new", 0.1), ("repeated", 0)])
@pytest.mark.parametrize("offset", [0, 5], ids=["wide cosines", "cosines near 1"])
def test_cells_are_displaced_if_they_match_only_far_away(case, share, offset):
    rng = np.random.default_rng(0)
    first, other = rng.normal(size=(2, 15, 20, 64)) + offset
    if case == "repeated":  # as bricks are, and the two photos have different parts of the wall
        first[:, 10:], other[:, :10] = first[:, :10], first[::-1, :10]
        other[:, 10:] = other[:, :10]
        other += rng.normal(0, 0.1, other.shape)
    scattered = rng.permutation(first.reshape(-1, 64)).reshape(first.shape)
    maps = iter([first, {"scattered": scattered, "in place": first}.get(case, other)])
    found = signs_of(*unmoved(tinted(0), tinted(1), lambda _: next(maps))).displaced_cells
    assert found == pytest.approx(share, abs=0.2)


def test_colours_are_displaced_if_they_trade_places_but_not_if_they_are_new():
    colours = np.random.default_rng(0).uniform(0.15, 1, (3, 4, 3))
    shuffled, new = (
        displaced_colours(*unmoved(tinted(0, colours), tinted(1, colours[::-1, ::-1] * cast)))
        for cast in (1, [1, 0.3, 0.1])
    )
    assert shuffled > 0.6 and new < 0.1


@pytest.mark.parametrize(("ground", "stayed"), [("stays", True), ("shakes", True), ("plain", True), ("moves", False)])
def test_the_ground_around_a_thing_that_moved_far_tells_whether_the_camera_stayed(ground, stayed):
    before = np.full_like(tinted(0), 128) if ground == "plain" else tinted(0)
    after = np.roll(before, {"shakes": 8, "moves": 80}.get(ground, 0), 1)
    before[50:170, 30:130] = after[50:170, 180:280] = tinted(1)[50:170, 30:130]
    assert camera_stayed(*unmoved(before, after)) == stayed


@pytest.mark.parametrize(("squeeze", "share"), [(1, 1), (0.8, 0)])
def test_things_that_were_moved_about_keep_their_shape_and_those_seen_from_the_side_do_not(squeeze, share):
    before, after = np.full((2, *SHAPE, 3), 128, np.uint8)
    for seed, (old, new) in enumerate([(10, 200), (200, 20)]):
        thing = tinted(seed)[:200, :100]
        before[20:220, old : old + 100] = thing
        after[20:220, new : new + round(100 * squeeze)] = cv2.resize(thing, (round(100 * squeeze), 200))
    pair, _ = unmoved(before, after)
    assert len(pair.matches) > 100
    assert rigid_share(pair.matches, pair.unmoved, DEFAULTS) == pytest.approx(share, abs=0.15)


def test_a_move_alone_is_no_far_viewpoint_and_only_rigid_corners_speak_against_one():
    assert [name for name, w in zip(Signs._fields, DEFAULTS.far_weights, strict=True) if w < 0] == ["rigid_corners"]
    assert Signs(1, 0, 0, 0, 0, 0).log_odds(DEFAULTS) < 0


@pytest.mark.parametrize("seed", [1, 4, 5])  # in 0 the camera hardly moves, and in 2 it is blocked
def test_a_table_from_two_sides_is_not_compared_where_nothing_matches_but_a_rebuilt_street_is(seed, tmp_path):
    photos = [tmp_path / f"{index}.png" for index in range(3)]
    for index, path in enumerate(photos):
        cv2.imwrite(str(path), scene(index, 256).before)
    align = aligner_of(default_model())
    table, street = (
        align(*map(Frame, render_pair(photos, recipe, seed, 320)[:2]))
        for recipe in (
            Recipe("table", changes=0, change_size=0.2, light=0.1, motion="leap"),
            Recipe("avenue", changes=8, change_size=0.5, light=0.7, motion="parallax"),
        )
    )
    assert table.status == "too_far_apart"
    assert street.status in ("in_place", "aligned")
