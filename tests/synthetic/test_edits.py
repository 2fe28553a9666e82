from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from scdjax.errors import UserError
from scdjax.images.masks import IGNORE
from scdjax.synthetic.edits import Recipe, draw_recipe, edited_pair, render_pair
from scdjax.synthetic.edits.motion import moved
from scdjax.synthetic.edits.recipe import BROAD
from scdjax.synthetic.edits.world import SOLID, Thing, World, change_mask, view
from scdjax.synthetic.scenes import scene

SIZE = 96


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(3):
        cv2.imwrite(str(folder / f"{seed}.jpg"), scene(seed, 128).before)
    disc = cv2.circle(np.zeros((128, 128), np.uint8), (64, 64), 50, 255, -1)
    cv2.imwrite(str(folder / "cutout.png"), np.dstack([scene(0, 128).after, disc]))
    return sorted(folder.iterdir())


def test_the_seed_decides_the_pair_in_any_thread(photos):
    with ThreadPoolExecutor(3) as pool:
        pairs = list(pool.map(lambda seed: edited_pair(photos, seed, SIZE), range(12)))
    assert len({pair.before.tobytes() for pair in pairs}) == len(pairs)
    for seed, pair in enumerate(pairs):
        np.testing.assert_equal(tuple(pair), tuple(edited_pair(photos, seed, SIZE)))
        assert pair.before.shape == pair.after.shape == (*pair.mask.shape, 3) == (SIZE, SIZE, 3)
        assert pair.before.dtype == pair.after.dtype == pair.mask.dtype == np.uint8
        assert set(np.unique(pair.mask)) <= {0, 1, IGNORE}


@pytest.mark.parametrize("name", ["photo", "collage", "street", "drawing", "land", "mural"])
def test_without_nuisance_the_mask_is_where_the_photos_differ(photos, name):
    for seed in range(4):
        before, after, mask, *_ = render_pair(photos, Recipe(name, changes=5, change_size=0.3), seed, SIZE)
        difference = cv2.absdiff(before, after).max(2)
        assert (difference[mask == 1] > 0).mean() > 0.95
        # A flaw in paint that is too faint to count leaves a few grey levels.
        assert difference[mask == 0].max() <= (7 if name == "mural" else 0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BROAD.scenes)
def test_nuisance_is_never_change(photos, name):
    for seed, motion in enumerate(BROAD.motions):
        recipe = Recipe(name, changes=0, change_size=0.3, light=1, noise=1, motion=motion, shadows=True)
        before, after, mask, *_ = render_pair(photos, recipe, seed, SIZE)
        assert not (mask == 1).any() and (mask == 0).mean() > 0.4
        assert not np.array_equal(before, after)


def test_parallax_is_no_change_and_a_change_that_it_hides_is_ignored():
    background, white = np.zeros((40, 40, 3), np.float32), np.ones((10, 10, 4), np.float32)
    things = [Thing(white, 20, 5, times=(1,)), Thing(white, 5, 5, shift=(10, 0))]
    world = World((background, background), np.full((40, 40), SOLID), things)
    expected = np.zeros((40, 40), np.uint8)
    expected[5:15, 20:25], expected[5:15, 25:30] = IGNORE, 1
    np.testing.assert_array_equal(change_mask(world, view(world, 0), view(world, 1, parallax=True)), expected)


def test_what_leaves_the_frame_is_out_of_view():
    places = np.dstack(np.meshgrid(*[np.arange(SIZE, dtype=np.float32)] * 2))
    lost = 0
    for seed in range(6):
        seen, in_view = moved(np.random.default_rng(seed), places, "homography")
        x, y = seen[3:-3, 3:-3].round().astype(int).clip(0, SIZE - 1).reshape(-1, 2).T
        assert in_view[y, x].mean() > 0.97
        lost += (~in_view).sum()
    assert lost > 0


def test_no_regime_gives_away_the_label():
    rng = np.random.default_rng(0)
    recipes = [draw_recipe(rng) for _ in range(3000)]
    table = np.array([(r.changes == 0, r.change_size, r.light, r.noise, r.motion == "still") for r in recipes])
    assert table[:, 0].mean() == pytest.approx(0.2, abs=0.03)
    assert np.abs(np.corrcoef(table.T) - np.eye(5)).max() < 0.07


def test_bad_material_is_named(tmp_path):
    recipe = Recipe("photo", changes=1, change_size=0.3)
    with pytest.raises(UserError, match="source_photos"):
        render_pair([], recipe, 0, SIZE)
    (tmp_path / "notes.jpg").write_text("no picture")
    with pytest.raises(UserError, match=r"notes\.jpg"):
        render_pair([tmp_path / "notes.jpg"], recipe, 0, SIZE)


@pytest.mark.parametrize("name", ["table", "avenue"])
def test_on_a_stage_the_mask_is_where_the_photos_differ_but_for_shadows(photos, name):
    pairs = [render_pair(photos, Recipe(name, changes=3, change_size=0.3), seed, SIZE) for seed in range(3)]
    difference, mask = (np.stack(x) for x in zip(*((cv2.absdiff(*p[:2]).max(2), p.mask) for p in pairs), strict=True))
    assert (mask == 1).mean() > 0.01 and (difference[mask == 1] > 0).mean() > 0.95
    assert (difference[mask == 0] == 0).mean() > 0.8


def test_a_camera_that_went_far_gives_what_arrived_in_its_own_frame(photos):
    pairs = [render_pair(photos, Recipe("table", 4, 0.3, motion="stride"), seed, SIZE) for seed in range(3)]
    assert any(pair.arrived.any() for pair in pairs) and any((pair.mask == 1).any() for pair in pairs)
    still = render_pair(photos, Recipe("table", 0, 0.3, motion="stride"), 0, SIZE)
    assert not still.arrived.any() and not still.mask.any() and cv2.absdiff(still.before, still.after).mean() > 2
