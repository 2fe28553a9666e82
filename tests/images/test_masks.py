"""Masks as users draw and save them."""

import cv2
import numpy as np
import pytest
from affine import Affine
from image_files import GRID, PHOTO, orientation, write_raster
from PIL import Image
from support import save

from scdjax.errors import UserError
from scdjax.images.exif import turn_upright
from scdjax.images.masks import IGNORE, read_mask

BLOB = cv2.circle(np.zeros((48, 64), np.uint8), (30, 24), 14, 1, -1)
STRIP = np.broadcast_to(np.arange(64) < 8, BLOB.shape)

MASKS = {
    "white.png": BLOB * 255,
    "ones.png": BLOB,
    "grey.png": BLOB * 100,
    "bits.png": BLOB > 0,
    "deep.png": BLOB.astype(np.uint16) * 65535,
    "classes.png": BLOB * (1 + np.arange(64) // 11).astype(np.uint8),
    "grey classes.png": BLOB * np.where(np.arange(64) < 30, 60, 255).astype(np.uint8),
    "red.png": BLOB[..., None] * np.uint8([128, 0, 0]),
    "opaque.png": BLOB[..., None] * np.uint8([255, 255, 255, 0]) + np.uint8([0, 0, 0, 255]),
    "layer.png": BLOB[..., None] * np.uint8([0, 0, 0, 255]),
    "float.tif": np.maximum(BLOB, 0.3 * cv2.dilate(BLOB, np.ones((3, 3)))).astype(np.float32),
    "lossy.jpg": BLOB * 255,
    "soft.png": np.maximum(BLOB * 255, cv2.dilate(BLOB, np.ones((3, 3))) * 70),
}


@pytest.mark.parametrize("name", MASKS)
def test_every_way_of_drawing_a_mask_reads_alike(tmp_path, name):
    np.testing.assert_array_equal(read_mask(save(tmp_path / name, MASKS[name]), "white"), BLOB)


def test_palette_black_empty_and_colour_coded_masks(tmp_path):
    image = Image.fromarray(1 - BLOB)
    image.putpalette([255, 255, 255, 0, 0, 0])
    image.save(tmp_path / "palette.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "palette.png", "white"), BLOB)
    for top in (1, 255):
        np.testing.assert_array_equal(read_mask(save(tmp_path / "black.png", (1 - BLOB) * top), "black"), BLOB)
    assert not read_mask(save(tmp_path / "empty.jpg", 0 * BLOB), "white").any()
    assert not read_mask(save(tmp_path / "blank.bmp", 0 * BLOB + 255), "black").any()
    np.testing.assert_array_equal(read_mask(save(tmp_path / "layer.png", MASKS["layer.png"]), "black"), BLOB)
    with pytest.raises(UserError, match="change or ignored"):
        read_mask(save(tmp_path / "void.png", np.where(np.arange(64) < 8, np.uint8(255), BLOB)), "white")
    colours = np.uint8([[[255, 255, 255], [0, 0, 0], [136, 0, 21], [255, 242, 0]]])
    assert read_mask(save(tmp_path / "gt.png", colours), "vl-cmu-cd").tolist() == [[0, IGNORE, 1, 1]]


@pytest.mark.parametrize("top", [1, 255, 65535])
def test_sixteen_bit_colour_masks(tmp_path, top):
    colour = np.dstack([BLOB.astype(np.uint16) * top] * 3)
    for name in ("mask.png", "mask.tif"):
        cv2.imwrite(str(tmp_path / name), colour)
        np.testing.assert_array_equal(read_mask(tmp_path / name, "white"), BLOB)
        np.testing.assert_array_equal(read_mask(tmp_path / name, "black"), 1 - BLOB)


@pytest.mark.parametrize(("polarity", "ground"), [("white", 0), ("black", 255)])
@pytest.mark.parametrize("change", [0 * BLOB, BLOB])
def test_a_transparent_part_of_a_painted_ground_is_no_change(tmp_path, polarity, ground, change):
    grey = np.where(change, 255 - ground, ground)
    layer = np.dstack([grey, grey, grey, 255 * ~STRIP]).astype(np.uint8)
    np.testing.assert_array_equal(read_mask(save(tmp_path / "mask.png", layer), polarity), change)


@pytest.mark.parametrize(
    ("dtype", "fill", "nodata"),
    [
        ("float32", np.nan, None),
        ("float32", -9999, None),
        ("float64", np.inf, None),
        ("int16", -1, None),
        ("uint8", 255, 255),
        ("uint16", 9, 9),
    ],
)
def test_nodata_in_a_mask_is_ignored(tmp_path, dtype, fill, nodata):
    path = write_raster(tmp_path / "mask.tif", np.where(STRIP, fill, BLOB.astype(dtype)), None, nodata=nodata)
    np.testing.assert_array_equal(read_mask(path, "white"), np.where(STRIP, IGNORE, BLOB))


def test_a_georeferenced_mask_is_laid_on_the_photo_and_its_zeros_are_no_change(tmp_path):
    photo = write_raster(tmp_path / "photo.tif", PHOTO[:48, :64])
    same = write_raster(tmp_path / "same.tif", BLOB, nodata=0)
    np.testing.assert_array_equal(read_mask(same, "white", photo=photo), BLOB)
    finer = BLOB[:, 8:].repeat(2, 0).repeat(2, 1)
    part = write_raster(tmp_path / "part.tif", finer, GRID @ Affine.translation(8, 0) @ Affine.scale(0.5), nodata=0)
    np.testing.assert_array_equal(read_mask(part, "white", photo=photo), np.where(STRIP, IGNORE, BLOB))
    with pytest.raises(UserError, match="none of the ground"):
        read_mask(write_raster(tmp_path / "far.tif", BLOB, GRID @ Affine.translation(99, 0)), "white", photo=photo)


def test_only_scored_pixels_count(tmp_path):
    mask, scored = save(tmp_path / "mask.png", 255 - 255 * BLOB), save(tmp_path / "scored.png", ~STRIP)
    np.testing.assert_array_equal(read_mask(mask, "black", scored=scored), np.where(STRIP, IGNORE, BLOB))
    everywhere = save(tmp_path / "white.png", 0 * BLOB + 255)
    np.testing.assert_array_equal(read_mask(mask, "black", scored=everywhere), BLOB)
    with pytest.raises(UserError, match=r"small\.png is 64x9"):
        read_mask(mask, "black", scored=save(tmp_path / "small.png", BLOB[:9]))


@pytest.mark.parametrize("width", [48, 64])
@pytest.mark.parametrize("tag", range(2, 9))
def test_a_mask_of_a_rotated_photo_may_be_drawn_upright_or_as_stored(tmp_path, tag, width):
    stored, drawn = PHOTO[:48, :width], np.zeros((48, width), np.uint8)
    drawn[2:12, 14:22] = 1
    photo = save(tmp_path / "before.jpg", stored, exif=orientation(tag))
    after = save(tmp_path / "after.jpg", stored + 128 * drawn[..., None], exif=orientation(tag))
    upright = turn_upright(drawn, tag)
    for mask in (save(tmp_path / "stored.png", drawn), save(tmp_path / "upright.png", upright)):
        np.testing.assert_array_equal(read_mask(mask, "white", photo=photo, after=after), upright)
        if upright.shape != drawn.shape:
            np.testing.assert_array_equal(read_mask(mask, "white", photo=photo), upright)
            continue
        for unhelpful in (None, photo):
            with pytest.raises(UserError, match="EXIF orientation"):
                read_mask(mask, "white", photo=photo, after=unhelpful)
    tagged = save(tmp_path / "tagged.png", drawn, exif=orientation(tag))
    np.testing.assert_array_equal(read_mask(tagged, "white", photo=photo), upright)
    assert not read_mask(save(tmp_path / "empty.png", 0 * upright), "white", photo=photo).any()
