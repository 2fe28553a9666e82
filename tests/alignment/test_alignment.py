import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED

from scdjax.alignment import aligner as alignment
from scdjax.alignment import fitting, matching
from scdjax.alignment.settings import DEFAULTS
from scdjax.geometry import camera, homography
from scdjax.geometry.perspective import random_turn
from scdjax.geometry.warp import Warp
from scdjax.images.margins import picture_within_margin
from scdjax.images.photos import read_image
from scdjax.synthetic.scenes import CAMERAS, Motion, scene


def error(found, flow):
    pixels = camera.pixel_grid(flow.shape)
    return np.nanmean(np.linalg.norm(homography.transform(found.warp.homography, pixels) - pixels - flow, axis=-1))


@given(st.integers(0, 999))
def test_overlap_is_where_pixels_land_in_the_frame(seed):
    turn = random_turn((30, 50), (0, 60), 100, np.random.default_rng(seed))
    expected = camera.in_frame(homography.transform(turn, camera.pixel_grid((30, 50)).astype(float)), (40, 45))
    np.testing.assert_array_equal(homography.overlap(turn, (30, 50), (40, 45)), expected)


def test_a_turn_is_found_among_four_times_as_many_wrong_matches():
    rng, shape = np.random.default_rng(0), (300, 400)
    turn, points = random_turn(shape, (15, 25), 75, rng), rng.uniform(0, 300, (2, 100, 2))
    points[1, :20] = homography.transform(turn, points[0, :20])
    found = fitting.fit_turn(points.swapaxes(0, 1), 3, (shape, shape), DEFAULTS)
    assert matching.reprojection_errors(found.homography, points.swapaxes(0, 1)[:20]).max() < 1


def test_a_turned_camera_is_undone_and_an_aligned_pair_left_alone(untrained):
    turned, still = scene(2, 256, Motion((20, 30), 5, 0)), scene(2, 256, CAMERAS["generated-still"])
    assert error(untrained.detect(*turned[:2]).alignment, turned.flow) < 1
    result = untrained.detect(*still[:2])
    assert (
        result.alignment.status == "in_place"
        and result.warp.is_identity
        and not result.flow.any()
        and result.valid.all()
    )


def test_the_black_margin_of_a_turned_photo_is_no_change_but_a_black_object_is(untrained):
    image = scene(2, 256).before
    turned = cv2.warpAffine(image[20:-20, 20:-20], cv2.getRotationMatrix2D((108, 108), 15, 0.9), (256, 256))
    result = untrained.detect(image, turned)
    assert result.alignment.status == "aligned" and result.mask.mean() < 0.005
    painted = image.copy()
    painted[:90, :90] = 0
    assert picture_within_margin(painted) is None and 0.4 < picture_within_margin(turned).mean() < 0.6


def test_deep_features_align_where_sift_finds_nothing(untrained, monkeypatch):
    turned, sift = scene(5, 256, Motion((15, 20), 5, 0)), matching.sift
    monkeypatch.setattr(matching, "sift", lambda image, *_, **__: sift(0 * image))
    assert error(untrained.detect(*turned[:2]).alignment, turned.flow) < 5


def test_photos_that_share_no_view_are_reported(untrained, caplog):
    noise = cv2.resize(np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8), (256, 256))
    assert untrained.detect(scene(0, 256).before, noise).alignment.status == "no_common_view"
    assert "share no view" in caplog.text


@pytest.mark.skipif(not SHARED.exists(), reason="needs the Oxford sequences")
@pytest.mark.parametrize("name", ["graf", "wall", "boat", "leuven"])
def test_oxford_is_aligned_and_next_to_nothing_is_flagged(untrained, name):
    folder, small = SHARED / "oxford" / name, (240, 240)
    for index in range(2, 7):
        before, after = (read_image(folder / f"img{i}.jpg") for i in (1, index))
        result, truth = untrained.detect(before, after), np.loadtxt(folder / f"H1to{index}p")
        found, truth = (
            homography.resized(h, (before.shape, after.shape), (small, small))
            for h in (result.warp.homography, truth / truth[2, 2])
        )
        places = homography.transform(truth, camera.pixel_grid(small))
        flow = np.where(camera.in_frame(places, small)[..., None], places - camera.pixel_grid(small), np.nan)
        epe, flagged = (
            error(alignment.Alignment(Warp(found, small, small), "aligned"), flow),
            result.mask.sum() / result.valid.sum(),
        )
        print(f"{name} 1-{index}: {epe:.2f} px, {flagged:.2%} flagged")
        assert epe <= 2
        assert flagged <= 0.01 or not (name == "leuven" or (name == "wall" and index <= 4))


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared photos")
@pytest.mark.parametrize(
    "files", ["../cases/moved/*e*/p.png", "../cases/moved_street/*.png", "tsunami/t[01]/00000022.*"]
)
def test_real_pairs_of_a_fixed_camera_are_left_in_place(untrained, files):
    first, second = SHARED.glob(files)
    assert untrained.detect(first, second).alignment.status == "in_place"
    assert untrained.detect(second, first).alignment.status == "in_place"
