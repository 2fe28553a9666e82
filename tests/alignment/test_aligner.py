"""The aligner's parts and its interface, without a network."""

import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from affine import Affine

from scdjax.alignment import matching
from scdjax.alignment.aligner import Aligner, Alignment
from scdjax.alignment.proposal import Proposal
from scdjax.alignment.settings import DEFAULTS, AlignmentSettings
from scdjax.alignment.working_pair import WorkingPair, at_working_size
from scdjax.geometry.homography import shared_points, transform
from scdjax.geometry.warp import Warp
from scdjax.images.frame import Frame
from scdjax.images.georeference import Georeference

GRID = Georeference("EPSG:32630", Affine.identity())


def texture(seed, height, width):
    """Blobs of many sizes."""
    rng = np.random.default_rng(seed)
    layers = (
        cv2.resize(rng.normal(0, 30, (height // size + 2, width // size + 2)), (width, height), interpolation=2)
        for size in (4, 9, 25)
    )
    return np.repeat((128 + sum(layers)).clip(0, 255).astype(np.uint8)[..., None], 3, -1)


def ground(kind, height, width):
    y, x = np.mgrid[:height, :width]
    hills = cv2.resize(np.random.default_rng(7).normal(0, 8, (5, 6)), (width, height), interpolation=cv2.INTER_CUBIC)
    shade = {
        "flat": 0 * x,
        "gradient": 50 * x / width,
        "vignette": -120 * ((x / width - 0.5) ** 2 + (y / height - 0.5) ** 2),
        "shaded": hills,
        "textured": (texture(7, height, width)[..., 0] - 128.0) / 4,
    }[kind]
    return np.repeat(150.0 + shade[..., None], 3, -1)


def pasted(image, thing, x, y):
    image = image.copy()
    image[y : y + thing.shape[0], x : x + thing.shape[1]] = thing
    return image


def photograph(image, seed, gain=1.0):
    return Frame((gain * image + np.random.default_rng(seed).normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8))


def shift(x, y):
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def assert_shifted(found, x, y, tolerance=0.5):
    assert found.status == "aligned"
    points = shared_points(shift(x, y), found.warp.shape, found.warp.source_shape)
    assert np.linalg.norm(transform(found.warp.homography, points) - points - (x, y), axis=1).mean() < tolerance


@pytest.fixture(scope="module")
def shifted():
    image = texture(0, 120, 170)
    return Frame(image[:, :-10]), Frame(image[:, 10:])


@pytest.mark.parametrize("kind", ["flat", "gradient", "vignette", "shaded", "textured"])
@pytest.mark.parametrize(("size", "end", "gain"), [((70, 90), (150, 80), 1.0), ((120, 150), (80, 20), 0.7)])
def test_a_thing_that_moves_before_a_fixed_camera_is_not_followed(kind, size, end, gain):
    scene, thing = ground(kind, 180, 260), texture(1, *size)
    pair = photograph(pasted(scene, thing, 15, 35), 0), photograph(pasted(scene, thing, *end), 1, gain)
    found = Aligner()(*pair[:: 1 if gain == 1 else -1])
    assert found.status == "in_place" and found.warp.is_identity


def among_shadows(seed, things, shape=(70, 90)):
    """Textured things at (x, y), on a ground whose hard shadows fall elsewhere with each seed."""
    scene = np.repeat(np.where(texture(seed, 60, 80)[..., :1] > 128, 190.0, 110.0), 3, -1)
    scene = cv2.resize(scene, (400, 300))
    for index, place in enumerate(things):
        scene = pasted(scene, texture(index, *shape), *place)
    return photograph(scene, seed)


def colours(image):
    """Features that recognise a cell by its pixels."""
    cells = cv2.resize(image[..., 0], (4 * 28, 4 * 28), interpolation=cv2.INTER_AREA).astype(np.float32)
    cells = cells.reshape(28, 4, 28, 4).swapaxes(1, 2).reshape(28, 28, 16)
    return cells - cells.mean(-1, keepdims=True)


@pytest.mark.parametrize(
    ("old", "new", "features"),
    [([(60, 50), (250, 190)], [(130, 90), (40, 200)], None), ([(60, 50)], [(130, 90)], colours)],
    ids=["another thing goes its own way", "nothing else is recognised"],
)
def test_nor_in_other_light_where_the_ground_matches_nowhere(old, new, features):
    found = Aligner(features=features)(among_shadows(20, old), among_shadows(21, new))
    assert found.status == "no_common_view" and found.warp.is_identity


def test_nor_if_it_is_large_and_another_as_large_goes_its_own_way():
    old, new, shape = [(20, 15), (230, 110)], [(215, 40), (45, 105)], (175, 150)
    found = Aligner(features=colours)(among_shadows(20, old, shape), among_shadows(21, new, shape))
    assert found.status == "no_common_view"


def test_nor_if_it_is_large_and_the_rest_is_no_more_alike_after_the_move():
    before, after = (among_shadows(seed, [place], (170, 200)) for seed, place in ((20, (60, 50)), (21, (110, 75))))
    assert Aligner(features=colours)(before, after).status == "no_common_view"


def test_a_warp_on_one_thing_is_too_far_apart_if_the_signs_speak_too_little_against_that():
    before, after = (among_shadows(seed, [place]) for seed, place in ((20, (60, 50)), (21, (130, 90))))
    found = Aligner(AlignmentSettings(lone_thing_odds=100), colours)(before, after)
    assert found.status == "too_far_apart" and 0 < found.warp.valid.mean() < 0.3


def test_but_a_ground_that_is_alike_after_the_move_confirms_it():
    """The camera moves, and other shadows fall on a ground whose pattern of hues only the features see."""
    pattern = (texture(7, 340, 470)[..., :1] - 128.0) * [1, -0.299 / 0.587, 0]
    before, after = (among_shadows(seed, [place]) for seed, place in ((20, (60, 50)), (21, (130, 90))))
    before, after = (
        Frame((frame.pixels + 0.33 * part).clip(0, 255).astype(np.uint8))
        for frame, part in ((before, pattern[40:, 70:]), (after, pattern[:300, :400]))
    )
    assert Aligner(features=colours)(before, after).status == "aligned"


def test_nor_if_the_camera_shakes():
    scene, thing = ground("textured", 184, 264), texture(1, 120, 150)
    before, after = pasted(scene[:-3, :-3], thing, 15, 35), pasted(scene[3:, 3:], thing, 80, 20)
    found = Aligner()(photograph(before, 0), photograph(after, 1, 0.5))
    assert abs(found.warp.flow).max() < 4


@pytest.mark.parametrize(
    ("kind", "parts"),
    [
        ("flat", [(80, 300, 0, 130)]),
        ("flat", [(110, 140, 0, 100)]),
        ("flat", [(60, 70, 40, 25), (60, 70, 180, 110)]),
        ("shaded", [(80, 100, 90, 60)]),
    ],
    ids=["land under a plain sky", "a corner", "two things", "one thing, and shading that moves with it"],
)
def test_a_camera_that_moves_over_a_mostly_plain_scene_is_followed(kind, parts):
    scene = ground(kind, 210, 300)
    for seed, (height, width, x, y) in enumerate(parts):
        scene = pasted(scene, texture(seed, height, width), x, y)
    assert_shifted(Aligner()(photograph(scene[:-12, :-25], 0), photograph(scene[12:, 25:], 1, 0.8)), -25, -12)


def test_a_caption_does_not_hold_a_moving_camera_in_place():
    scene, caption = pasted(ground("flat", 210, 300), texture(0, 110, 300), 0, 100), texture(1, 10, 80)
    before, after = (pasted(view, caption, 5, 5) for view in (scene[:-12, :-25], scene[12:, 25:]))
    assert_shifted(Aligner()(photograph(before, 0), photograph(after, 1)), -25, -12)


def test_a_rough_warp_that_only_one_part_supports_does_not_move_an_aligned_pair():
    before = texture(0, 150, 400)
    after = pasted(texture(1, 150, 400), before[:, :60], 0, 0)
    after = pasted(after, before[40:90, 300:350], 320, 40)
    aligner = Aligner(stages=[lambda pair: Proposal(pair.warp(shift(40, 0)), conclusive=False)])
    assert aligner(Frame(before), Frame(after)).status == "in_place"


@pytest.mark.parametrize(("side", "crop"), [(256, 100), (256, 32), (2000, 70)])
def test_a_crop_is_found_in_either_order(side, crop):
    whole, x, y = Frame(texture(0, side, side)), side // 2, side // 5
    part = photograph(whole.pixels[y : y + crop, x : x + crop], 0, 0.8)
    aligner = Aligner(AlignmentSettings(tilts=0))
    found = aligner(whole, part)
    assert_shifted(found, -x, -y)
    assert found.warp.valid.sum() == crop**2
    assert_shifted(aligner(part, whole), x, y)


def on_grid(pixels, valid=None):
    return Frame(pixels, valid, GRID)


def test_photos_on_one_grid_get_a_small_shift_from_their_shared_ground_alone():
    image, valid = texture(0, 203, 202), np.zeros((200, 200), bool)
    valid[110:190, 20:100] = True
    after = np.where(valid[..., None], image[3:, 2:], image[:-3, :-2])  # the nodata would speak for staying
    assert_shifted(Aligner()(on_grid(image[:-3, :-2]), on_grid(after, valid)), -2, -3, 0.1)


def test_photos_on_one_grid_are_never_moved_far_nor_said_to_share_no_view():
    image = texture(0, 150, 200)
    before = on_grid(image[:, :150])
    for after in (image[:, 50:], texture(1, 150, 150)):
        assert Aligner()(before, on_grid(after)).status == "in_place"
    assert Aligner()(before, on_grid(image[:, 50:], np.zeros((150, 150), bool))).status == "in_place"


def test_nodata_plays_no_part(shifted):
    before, after = shifted
    valid = np.broadcast_to(np.arange(160) < 90, (120, 160))
    pairs = [(before, Frame(np.where(valid[..., None], after.pixels, other), valid)) for other in (before.pixels, 0)]
    first, second = (Aligner()(*pair) for pair in pairs)
    assert_shifted(first, -10, 0)
    np.testing.assert_array_equal(first.warp.homography, second.warp.homography)
    assert first.warp.source_has_data is None
    pair = WorkingPair(*pairs[0], DEFAULTS)
    assert pair.sift(pair.after).places[:, 0].max() < 90 - DEFAULTS.nodata_distance


@pytest.mark.parametrize("shape", [(3, 32000), (16000, 64), (1, 1), (1, 500)])
def test_a_thin_strip_is_answered_without_tilted_views(shape, monkeypatch):
    if shape != (1, 1):
        monkeypatch.setattr(matching, "_tilted_views", lambda *_: pytest.fail("This takes gigabytes."))
    before, after = (Frame(np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8)) for seed in (0, 1))
    assert Aligner()(before, after).status == "no_common_view"
    assert max(at_working_size(before, DEFAULTS).shape) <= DEFAULTS.max_working_length


def test_a_lazy_raster_is_read_only_at_the_working_size():
    image, asked = texture(0, 600, 630), []

    @dataclasses.dataclass
    class Raster:
        frame: Frame
        shape = (6000, 6000)
        georeference = None

        def resized(self, shape):
            asked.append(shape)
            return self.frame.resized(shape)

    assert_shifted(Aligner()(Raster(Frame(image[:, :600])), Raster(Frame(image[:, 30:]))), -300, 0, 2)
    assert asked == [(560, 560)] * 2


def test_stages_run_until_one_is_conclusive_and_refinements_follow(shifted):
    def proposing(x, conclusive):
        return lambda pair: Proposal(pair.warp(shift(x, 0)), conclusive)

    stages = [lambda _: None, proposing(-19, False), proposing(-20, True), lambda _: pytest.fail("One too many.")]
    assert_shifted(Aligner(stages=stages)(*shifted), -10, 0, 1e-6)  # the working size is twice the photos'
    assert_shifted(Aligner(stages=[*stages[:2], proposing(-21, False)])(*shifted), -9.5, 0, 1e-6)
    assert Aligner(judge=lambda *_: None)(*shifted).status == "no_common_view"
    refined = Aligner(stages=stages, refinements=[lambda pair, warp: warp.refined(np.full((*warp.shape, 2), 2.0))])
    np.testing.assert_allclose(refined(*shifted).warp.flow[60, 80], (-9, 1), atol=1e-4)


def test_threads_share_an_aligner(shifted):
    aligner = Aligner()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda order: aligner(*shifted[::order]), [1, -1] * 2))
    for found, x in zip(results, [-10, 10] * 2, strict=True):
        assert_shifted(found, x, 0)


def test_settings_survive_json_and_take_effect(shifted):
    settings = AlignmentSettings(
        **json.loads(json.dumps(dataclasses.asdict(AlignmentSettings(dense=False, min_shift=30))))
    )
    assert settings == AlignmentSettings(dense=False, min_shift=30) and hash(settings) != hash(DEFAULTS)
    assert Aligner(settings)(*shifted).status == "in_place"


def about_the_middle(angle, scale):
    return np.vstack([cv2.getRotationMatrix2D((199.5, 149.5), angle, scale), [0, 0, 1]])


@pytest.mark.parametrize(
    ("homography", "status", "words"),
    [
        (np.eye(3), "in_place", "left in place"),
        (np.eye(3), "no_common_view", "no common view found; compared in place"),
        (shift(12, 0), "aligned", "moved by 12 px"),
        (shift(12, 0) @ about_the_middle(3.1, 1), "aligned", "moved by 12 px and rotated by 3.1 degrees"),
        (about_the_middle(0, 2), "aligned", "scaled by 0.50"),
    ],
)
def test_summary(homography, status, words):
    assert Alignment(Warp(homography, (300, 400), (300, 400)), status).summary() == words
