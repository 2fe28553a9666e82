"""Files as users save them."""

import struct

import numpy as np
import pytest
from PIL import Image, ImageOps
from support import save

from scdjax.errors import UserError
from scdjax.images.photos import read_image
from scdjax.synthetic.scenes import scene

PHOTO = scene(0, 64).before[:48]


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGBA", "png"), ("CMYK", "tif"), ("P", "png"), ("L", "png"), ("LA", "png")]
)
def test_colour_modes_give_what_the_rgb_file_gives(tmp_path, mode, suffix):
    Image.fromarray(PHOTO).convert(mode).save(path := tmp_path / f"photo.{suffix}")
    expected = PHOTO if mode in ("RGBA", "CMYK") else np.asarray(Image.fromarray(PHOTO).convert(mode).convert("RGB"))
    np.testing.assert_array_equal(read_image(path), expected)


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
    with pytest.raises(UserError, match="uint8"):
        read_image(PHOTO / 255)
