"""Copies of a pair are recognised, and its neighbours are not."""

import io

import numpy as np
import pytest
from PIL import Image

from scdjax.data.fingerprints import LENGTH, already_seen, fingerprint
from scdjax.images.frame import Frame
from scdjax.synthetic.scenes import CAMERAS, scene


def of(*pairs):
    return np.stack([fingerprint(*(Frame(np.ascontiguousarray(photo)) for photo in pair)) for pair in pairs])


def saved(kind, quality):
    def copy(photo):
        Image.fromarray(photo).save(file := io.BytesIO(), kind, quality=quality)
        return np.asarray(Image.open(file))

    return copy


def resized(factor):
    return lambda photo: np.asarray(Image.fromarray(photo).resize([round(factor * n) for n in photo.shape[1::-1]]))


@pytest.fixture(scope="module", params=[64, 192])
def pairs(request):
    return [scene(seed, request.param, CAMERAS["generated-still"])[:2] for seed in range(4)]


@pytest.mark.parametrize(
    "copy", [saved("JPEG", 30), saved("JPEG", 95), saved("WEBP", 50), resized(0.75), resized(2.5), np.fliplr, np.rot90]
)
def test_copies_are_seen_in_either_order(pairs, copy):
    copies = [(copy(before), copy(after)) for before, after in pairs]
    for candidates in (copies, [pair[::-1] for pair in copies]):
        assert already_seen(of(*candidates), of(*pairs[:2])).tolist() == [True, True, False, False]


def test_a_small_object_makes_another_pair(pairs):
    for before, after in pairs:
        other, side = after.copy(), len(after) // 20
        other[20 : 20 + side, 37 : 37 + side] ^= 128
        assert not already_seen(of((before, other), (before, before), (after, after)), of((before, after))).any()


def test_faint_tiles_match_only_themselves():
    tiles = np.random.default_rng(0).normal(120, 2, (20, 2, 96, 96, 3)).astype(np.uint8)
    assert already_seen(of(*tiles), of(*tiles[:10])).tolist() == 10 * [True] + 10 * [False]
    plain = [np.full((2, 64, 64, 3), level, np.uint8) for level in (0, 32, 64)]
    assert already_seen(of(*plain), of(plain[0])).tolist() == [True, False, False]


def test_pixels_without_data_do_not_count(pairs):
    before, after = pairs[0]
    valid = np.indices(before.shape[:2])[1] > 20
    first, second = (fingerprint(Frame(photo, valid), Frame(after)) for photo in (before, before * valid[..., None]))
    np.testing.assert_array_equal(first, second)


def test_a_stored_fingerprint_keeps_its_meaning():
    y, x = np.indices((90, 120))
    photo = np.dstack([x * 2, y * y // 32, (x // 9 + y // 7) % 2 * 200]).astype(np.uint8)
    now = of((photo, photo))[0]
    assert now.shape == (LENGTH,) == (1008,)
    stored = np.uint8([90, 109, 237, 81, 109, 210, 245, 134, 243, 135, 102, 137, 80, 244])
    assert np.abs((now[:504:36] - stored).view(np.int8)).max() <= 1


def test_nothing_seen(pairs):
    assert already_seen(of(*pairs), np.empty((0, LENGTH), np.uint8)).tolist() == 4 * [False]
