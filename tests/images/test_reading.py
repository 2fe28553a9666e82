"""Photos of every kind to frames."""

import datetime
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from image_files import PHOTO, orientation, write_raster
from PIL import ExifTags, Image, ImageOps
from support import save

from scdjax.errors import UserError
from scdjax.images.frame import Frame
from scdjax.images.reading import read_frame, read_frames

pytestmark = pytest.mark.filterwarnings("error")
LEFT = np.broadcast_to(np.arange(160) < 40, PHOTO.shape[:2])
TAKEN = datetime.datetime(2024, 5, 6, 7, 8, 9)


@pytest.mark.parametrize("mode", ["RGB", "CMYK", "P", "L", "1"])
@pytest.mark.parametrize("tag", [1, 3, 6])
def test_an_ordinary_tiff_is_read_as_a_viewer_shows_it(tmp_path, mode, tag):
    image = Image.fromarray(PHOTO // 4).convert(mode)
    image.save(path := tmp_path / "photo.tif", exif=orientation(tag))
    image.getexif()[ExifTags.Base.Orientation] = tag
    for frame in read_frames(path, path.read_bytes()):
        np.testing.assert_array_equal(frame.pixels, ImageOps.exif_transpose(image).convert("RGB"))
        assert frame.bands is None and frame.georeference is None


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
@pytest.mark.parametrize("step", [1, 8, 16, 256, 257])
def test_eight_bits_in_sixteen_give_the_photo_despite_hot_pixels(tmp_path, suffix, step):
    deep = PHOTO.astype(np.uint16) * step
    deep[::23, ::29] = 65535
    cv2.imwrite(str(path := tmp_path / f"deep.{suffix}"), deep[..., ::-1])
    for frame in (read_frame(path), *read_frames(path, path.read_bytes())):
        np.testing.assert_array_equal(frame.pixels, np.where(deep == 65535, 255, PHOTO))


def test_deep_grey_floats_and_dark_photos(tmp_path):
    grey = PHOTO[..., 1]
    dark = save(tmp_path / "dark.png", (grey // 8).astype(np.uint16) * 257)
    np.testing.assert_array_equal(read_frame(dark).pixels, np.dstack([grey // 8] * 3))
    turned = save(tmp_path / "turned.tif", grey.astype(np.uint16) * 257, exif=orientation(6))
    np.testing.assert_array_equal(read_frame(turned).pixels[..., 0], np.rot90(grey, -1))
    frame = read_frame(Image.fromarray(np.where(LEFT, np.nan, grey / 255).astype(np.float32)))
    np.testing.assert_array_equal(frame.valid, ~LEFT)
    np.testing.assert_array_equal(frame.pixels[~LEFT, 2], grey[~LEFT])
    night = read_frame(save(tmp_path / "night.png", PHOTO // 32))
    assert night.valid is None and night.pixels.max() < 8


def test_a_part_of_a_deep_photo_gets_the_greys_of_the_whole(tmp_path):
    deep = (PHOTO * 7.3 + 500).astype(np.uint16)
    files = (write_raster(tmp_path / f"{i}.tif", x, None) for i, x in enumerate([deep, deep[50:, 70:]]))
    whole, part = read_frames(*files)
    np.testing.assert_array_equal(whole.pixels[50:, 70:], part.pixels)


def test_transparent_pixels_hold_no_data(tmp_path):
    rgba = np.dstack([PHOTO, 255 * ~LEFT]).astype(np.uint8)
    cv2.imwrite(str(deep := tmp_path / "deep.png"), rgba[..., [2, 1, 0, 3]].astype(np.uint16) * 257)
    for source in (rgba, Image.fromarray(rgba), save(tmp_path / "a.png", rgba), save(tmp_path / "a.tif", rgba), deep):
        frame = read_frame(source)
        np.testing.assert_array_equal(frame.valid, ~LEFT)
        np.testing.assert_array_equal(frame.pixels, PHOTO)
    with pytest.raises(UserError, match="`after` holds no data"):
        read_frames(PHOTO, 0 * rgba)


def test_heic_with_rotation_ten_bits_and_alpha():
    """The file is `PHOTO[:48, :64]`, with its first 16 columns transparent, saved with the orientation 6."""
    path = Path(__file__).with_name("rotated_10bit_alpha.heic")
    for frame in read_frames(path, path.read_bytes()):
        assert frame.shape == (64, 48) and frame.time == TAKEN
        assert not frame.valid[:15].any() and frame.valid[18:].all()
        assert np.abs(frame.pixels - np.rot90(PHOTO[:48, :64], -1).astype(int))[frame.valid].mean() < 4
    assert "HEIF" not in Image.OPEN
    with pytest.raises(UserError, match="no readable image"):
        read_frame(path.read_bytes()[:-400])


def test_the_time_comes_from_the_tags(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = "2025:01:01 00:00:00"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:05:06 07:08:09"
    for suffix in ("jpg", "tif", "png"):
        assert read_frame(save(tmp_path / f"photo.{suffix}", PHOTO, exif=exif.tobytes())).time == TAKEN
    for text, time in (("2024:05:06 07:08:09", TAKEN), ("0000:00:00 00:00:00", None)):
        path = write_raster(tmp_path / "map.tif", PHOTO, edit=lambda d, text=text: d.update_tags(TIFFTAG_DATETIME=text))
        assert read_frame(path).time == time


def test_bad_sources_are_named(tmp_path):
    with pytest.raises(UserError, match="`before` is None"):
        read_frames(None, PHOTO)
    with pytest.raises(UserError, match="`after` is of the type int"):
        read_frames(PHOTO, 3)
    with pytest.raises(UserError, match="no readable image"):
        read_frame(tmp_path)
    whole = write_raster(tmp_path / "whole.tif", PHOTO).read_bytes()
    for length in (6, 100, len(whole) // 2):
        (tmp_path / "cut.tif").write_bytes(whole[:length])
        with pytest.raises(UserError, match=r"cut\.tif is no readable image"):
            read_frame(tmp_path / "cut.tif")


def test_photos_import_no_raster_library_and_set_no_warning_filter(tmp_path):
    files = [str(save(tmp_path / name, PHOTO)) for name in ("a.jpg", "b.png")]
    code = f"""
import sys, warnings, pathlib, numpy, cv2, jaxtyping
filters = list(warnings.filters)
from scdjax.images import masks, reading, writing
reading.read_frames(*{files})
masks.read_mask(pathlib.Path({files[1]!r}), "any", photo=pathlib.Path({files[0]!r}))
assert not {{"rasterio", "pi_heif"}} & set(sys.modules) and warnings.filters == filters
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("pixels", "valid", "message"),
    [
        (PHOTO / 255, None, "pixels of `after`"),
        (PHOTO[..., 0], None, "pixels of `after`"),
        (PHOTO, np.ones(PHOTO.shape[:2], np.uint8), "`valid` of `after`"),
        (PHOTO, np.ones((2, 2), bool), "`valid` of `after`"),
    ],
)
def test_a_frame_of_the_wrong_type_or_shape_is_named(pixels, valid, message):
    with pytest.raises(UserError, match=message):
        read_frames(PHOTO, Frame(pixels, valid))
