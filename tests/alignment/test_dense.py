"""Dense alignment, on layered scenes whose flow and occlusion are known."""

import dataclasses

import cv2
import numpy as np
import pytest

from scdjax.alignment.aligner import Aligner
from scdjax.alignment.registration import register
from scdjax.alignment.settings import AlignmentSettings
from scdjax.geometry.camera import pixel_grid
from scdjax.geometry.warp import Warp
from scdjax.geometry.window import Window
from scdjax.images.frame import Frame
from scdjax.images.sizing import Sizing
from scdjax.synthetic.scenes import Motion, scene
from scdjax.weights.version1 import CONSTANTS

SHAPE = (240, 320)
SETTINGS = AlignmentSettings(dense=True, working_side=277)  # the photos' own size
ALIGN = Aligner(SETTINGS)
SIZING = Sizing(mode="area", size=256, **CONSTANTS.sizing)
BOXES = [np.s_[20:100, 40:110], np.s_[140:220, 60:130], np.s_[110:210, 195:255]]


def texture(seed, shape=SHAPE):
    rng = np.random.default_rng(seed)
    layers = (
        cv2.resize(rng.normal(0, 28, (shape[0] // size, shape[1] // size)), shape[::-1], interpolation=cv2.INTER_CUBIC)
        for size in (3, 7, 20)
    )
    return np.repeat((128 + sum(layers)).clip(0, 255).astype(np.uint8)[..., None], 3, -1)


def shifted(x, y=0.0):
    return np.array([[1.0, 0, x], [0, 1, y]])


def zoomed(factor):
    return cv2.getRotationMatrix2D((165, 120), 0, factor)


def moved(image, matrix):
    return cv2.warpAffine(image, matrix, SHAPE[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def flow_of(matrix):
    return pixel_grid(SHAPE) @ matrix[:, :2].T + matrix[:, 2] - pixel_grid(SHAPE)


def layers(wall, *boxes):
    """Boxes in front of a wall, each with its own motion: both photos, the flow, and what the boxes come to hide."""
    before, after, flow = texture(0), moved(texture(0), wall), flow_of(wall)
    in_front, covered = np.zeros(SHAPE, bool), np.zeros(SHAPE, np.uint8)
    for seed, (box, matrix) in enumerate(zip(BOXES, boxes, strict=False), 1):
        mask = np.zeros(SHAPE, np.uint8)
        mask[box] = 1
        before[box], flow[box], in_front[box] = texture(seed)[box], flow_of(matrix)[box], True
        there = moved(mask, matrix) > 0
        after[there], covered[there] = moved(texture(seed), matrix)[there], 1
    hidden = cv2.warpAffine(covered, wall, SHAPE[::-1], flags=cv2.WARP_INVERSE_MAP) > 0
    return before, after, flow, hidden & ~in_front


def error(warp, flow):
    return np.linalg.norm(warp.flow - flow, axis=-1)


SIDEWAYS = shifted(20), shifted(29), shifted(33), shifted(37)
MOTIONS = {
    "right": SIDEWAYS,
    "left": [shifted(-x) for x in (20, 29, 33, 37)],
    "diagonal": [shifted(x, x / 2) for x in (18, 24, 28, 32)],
    "forward": [zoomed(factor) for factor in (1.03, 1.08, 1.1, 1.13)],
}


@pytest.fixture(scope="module")
def sideways():
    before, after, flow, hidden = layers(*SIDEWAYS)
    return before, after, flow, hidden, ALIGN(Frame(before), Frame(after)).warp


@pytest.mark.parametrize("motion", MOTIONS)
def test_the_flow_follows_depth(motion):
    before, after, flow, _ = layers(*MOTIONS[motion])
    found = ALIGN(Frame(before), Frame(after))
    assert found.status == "aligned" and found.warp.valid.mean() > 0.8
    assert error(found.warp, flow).mean() < 0.6
    flat = Aligner(dataclasses.replace(SETTINGS, dense=False))(Frame(before), Frame(after)).warp
    assert flat.residual is None and error(flat, flow).mean() > 1.5


def test_the_flow_of_a_street_beats_its_homography():
    street = scene(7, 256, Motion((0, 10), 3, 0.6))
    pair = Frame(street.before), Frame(street.after)
    dense, flat = (Aligner(AlignmentSettings(dense=each))(*pair).warp for each in (True, False))
    assert np.nanmean(error(dense, street.flow)) < np.nanmean(error(flat, street.flow)) / 3


def test_what_is_hidden_is_not_compared_and_moves_with_the_wall(sideways):
    _, _, flow, hidden, warp = sideways
    assert warp.in_view[hidden].all() and warp.valid[hidden].mean() < 0.15
    assert warp.valid[~hidden & warp.in_view].mean() > 0.97
    assert np.median(error(warp, flow)[hidden]) < 1


def test_what_is_hidden_leaks_no_change(sideways):
    before, after, _, hidden, warp = sideways
    registered = register(Frame(before), Frame(after), warp, SHAPE, SIZING)
    difference = np.abs(registered.after - registered.before.astype(int))
    assert difference[hidden].mean() < 10 < 30 < np.abs(warp.apply(after) - before.astype(int))[hidden].mean()


@pytest.mark.parametrize("photo", [0, 1])
def test_a_new_object_is_compared_whole(photo):
    *photos, flow, _ = layers(*SIDEWAYS)
    left = 150 + 20 * photo
    photos[photo][40:80, left : left + 36] = thing = texture(9, (40, 36))
    warp, place = ALIGN(*map(Frame, photos)).warp, np.s_[40:80, 150:186]
    assert warp.valid[place].all() and error(warp, flow)[place].mean() < 1
    assert warp.confidence[place].mean() < 0.3 and warp.confidence[10:90, 220:280].mean() > 0.95
    assert photo == 0 or np.abs(warp.apply(photos[1])[place] - thing.astype(int)).mean() < 10


def test_an_object_that_moved_is_not_followed():
    before, after, flow, _ = layers(*SIDEWAYS)
    before[40:80, 150:186] = after[60:100, 175:211] = texture(9, (40, 36))
    warp = ALIGN(Frame(before), Frame(after)).warp
    assert error(warp, flow)[40:100, 150:191].mean() < 1 and warp.valid[40:100, 150:191].mean() > 0.98


@pytest.mark.parametrize("alike", [True, False])
def test_a_near_thing_seen_from_two_sides_is_not_compared_but_two_different_things_are(alike):
    def side(outline, detail):
        blocks = np.random.default_rng(outline).integers(0, 256, (4, 4, 3), np.uint8)
        return cv2.addWeighted(cv2.resize(blocks, (48, 48)), 1, texture(detail, (48, 48)), 0.8, -100)

    before, after, *_ = layers(*SIDEWAYS)
    before[36:84, 140:188], after[36:84, 208:256] = side(0, 8), side(0 if alike else 1, 9)
    valid = ALIGN(Frame(before), Frame(after)).warp.valid
    places = valid[40:80, 144:184].mean(), valid[40:80, 192:232].mean()
    assert max(places) < 0.3 if alike else min(places) > 0.9


def test_one_thing_that_moved_on_a_flat_scene_is_no_parallax():
    before, after = texture(0), moved(texture(0), shifted(20))
    before[60:190, 60:210] = after[60:190, 105:255] = texture(1, (130, 150))
    warp = ALIGN(Frame(before), Frame(after)).warp
    assert warp.is_identity or error(warp, flow_of(shifted(20))).mean() < 0.5


def test_nor_are_two_things_though_they_fit_an_epipole():
    before, after, _, _ = layers(shifted(20), shifted(60), shifted(-20))
    assert error(ALIGN(Frame(before), Frame(after)).warp, flow_of(shifted(20))).max() < 3


def test_nor_is_a_thing_that_went_far_over_a_scene_that_ripples():
    before, after, _, _ = layers(shifted(20), shifted(150))
    grid = pixel_grid(SHAPE)
    ripple = np.stack([4 * np.sin(grid[..., 1] / 25), np.zeros(SHAPE, np.float32)], -1)
    after = cv2.remap(after, grid + ripple, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    assert np.median(error(ALIGN(Frame(before), Frame(after)).warp, flow_of(shifted(20)))[BOXES[0]]) < 8


@pytest.mark.parametrize("things", [[shifted(25)], [shifted(9), shifted(13), shifted(17)]])
def test_a_fixed_camera_stays_in_place(things):
    before, after, _, _ = layers(shifted(0), *things)
    found = ALIGN(Frame(before), Frame(after))
    assert found.status == "in_place" and found.warp.is_identity and found.warp.valid.all()


def test_a_slight_move_and_lens_distortion_are_undone_but_not_a_defect():
    grid, after = pixel_grid(SHAPE), texture(0)
    flow = np.stack([0.8 + 0.4 * np.sin(grid[..., 1] / 35), 0.4 * np.cos(grid[..., 0] / 40)], -1)
    before = cv2.remap(after, grid + flow, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    after[100:104, 100:104] = 255
    warp = ALIGN(Frame(before), Frame(after)).warp
    assert error(warp, flow).mean() < 0.12 and warp.valid.mean() > 0.98
    assert (warp.apply(after)[101:103, 100:102] == 255).all()


def seen_again(matrix):
    """A pair with only a quarter of the first photo left as it was."""
    other = texture(1)
    other[50:180, 80:230] = texture(0)[50:180, 80:230]
    return Frame(texture(0)), Frame(moved(other, matrix))


def test_viewpoints_too_far_apart_compare_only_what_is_verified():
    pair = seen_again(np.array([[0.55, 0.1, 10], [0, 1, 0]]))
    found = ALIGN(*pair)
    assert found.status == "too_far_apart"
    assert found.summary() == "viewpoints too far apart; only what matches was compared"
    assert found.warp.valid[55:175, 85:225].mean() > 0.9 and found.warp.valid.mean() < 0.3


def test_stereo_that_verifies_nothing_leaves_the_homography():
    before, after, *_ = layers(*SIDEWAYS)
    warp = Aligner(dataclasses.replace(SETTINGS, min_flow_correlation=2.0))(Frame(before), Frame(after)).warp
    assert warp.moves and warp.residual is None


def test_a_pair_that_only_changed_a_lot_is_compared():
    found = ALIGN(*seen_again(shifted(20)))
    assert found.status == "aligned" and found.warp.valid.mean() > 0.9


def test_photos_of_two_scenes_share_no_view():
    assert ALIGN(Frame(texture(0)), Frame(texture(1))).status == "no_common_view"


def test_nothing_visible_registers_as_no_change():
    warp = Warp(np.eye(3), SHAPE, SHAPE, visibility=np.zeros((4, 4), np.float32))
    registered = register(Frame(texture(0)), Frame(texture(1)), warp, SHAPE, SIZING)
    assert not registered.valid.any() and np.array_equal(registered.before, registered.after)


def test_visibility_survives_every_change_of_a_warp():
    visible = np.ones((8, 8), bool)
    visible[:, 2:4] = False
    warp = Warp(np.eye(3), (8, 8), (8, 8), visibility=visible.astype(np.float32))
    assert np.array_equal(warp.valid, visible) and np.array_equal(warp.confidence, visible)
    assert np.array_equal(warp.with_data(None, np.ones((8, 8), bool)).valid, visible)
    assert np.array_equal(warp.refined(np.zeros((4, 4, 2), np.float32)).valid, visible)
    assert np.array_equal(warp.resized((16, 16), (16, 16)).valid, visible.repeat(2, 0).repeat(2, 1))
    assert np.array_equal(warp.cropped(Window(1, 3, 4, 4), Window(1, 3, 4, 4)).valid, visible[1:5, 3:7])


def test_before_a_slanted_wall_a_near_thing_at_the_rim_is_not_compared_but_a_change_inside_is():
    rng = np.random.default_rng(0)
    wall, other = (cv2.resize(rng.integers(0, 256, (100, 100, 3), np.uint8), (400, 400)) for _ in range(2))
    slanted = cv2.warpAffine(wall, np.array([[0.7, 0, 60], [0, 1, 0]]), (400, 400), borderMode=cv2.BORDER_REFLECT)
    before = wall.copy()
    before[:, -30:], before[170:230, 170:230] = other[:, -30:], other[170:230, 170:230]
    valid = Aligner()(Frame(before), Frame(slanted)).warp.valid
    assert valid[:, -25:].mean() < 0.25 and valid[170:230, 170:230].all() and valid.mean() > 0.85
