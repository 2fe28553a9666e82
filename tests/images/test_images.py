"""Files as users save them."""

import struct

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from support import save

from scdjax.errors import UserError
from scdjax.images.masks import IGNORE, read_mask
from scdjax.images.photos import read_image
from scdjax.synthetic.scenes import scene

PHOTO = scene(0, 64).before[:48]
BLOB = cv2.circle(np.zeros((48, 64), np.uint8), (30, 24), 14, 1, -1)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGBA", "png"), ("CMYK", "tif"), ("P", "png"), ("L", "png"), ("LA", "png")]
)
def test_colour_modes_give_what_the_rgb_file_gives(tmp_path, mode, suffix):
    Image.fromarray(PHOTO).convert(mode).save(path := tmp_path / f"photo.{suffix}")
    expected = PHOTO if mode in ("RGBA", "CMYK") else np.asarray(Image.fromarray(PHOTO).convert(mode).convert("RGB"))
    np.testing.assert_array_equal(read_image(path), expected)


def test_sixteen_bits_are_scaled(tmp_path):
    cv2.imwrite(str(tmp_path / "colour.png"), PHOTO[..., ::-1].astype(np.uint16) * 257)
    np.testing.assert_array_equal(read_image(tmp_path / "colour.png"), PHOTO)
    grey = save(tmp_path / "grey.png", PHOTO[..., 1].astype(np.uint16) * 257)
    np.testing.assert_array_equal(read_image(grey), PHOTO[..., 1:2].repeat(3, 2))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_honoured_in_files_and_pil_images(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save(tmp_path / "turned.png", PHOTO, exif=exif)
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
        np.testing.assert_array_equal(read_image(image), expected)
    np.testing.assert_array_equal(read_image(path), expected)


def test_a_mistyped_exif_tag_does_no_harm(tmp_path):
    entries = [(0x0112, 3, 1, b"\x06\0\0\0"), (0x011A, 2, 3, b"72\0\0")]  # the resolution as text
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + b"".join(struct.pack("<HHI4s", *e) for e in entries) + bytes(4)
    assert read_image(save(tmp_path / "turned.jpg", np.rot90(PHOTO), exif=exif)).shape == PHOTO.shape


def test_bad_images_are_named(tmp_path):
    path = save(tmp_path / "cut.jpg", PHOTO)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(UserError, match=r"cut\.jpg is no readable image"):
        read_image(path)
    (tmp_path / "huge.ppm").write_bytes(b"P6 13000 13000 255\n")
    with pytest.raises(UserError, match="160 megapixels"):
        read_image(tmp_path / "huge.ppm")
    with pytest.raises(UserError, match="12-bit"):
        read_image(save(tmp_path / "twelve.png", PHOTO[..., 1].astype(np.uint16) * 16))
    with pytest.raises(UserError, match="uint8"):
        read_image(PHOTO / 255)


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
