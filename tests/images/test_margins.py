"""Black that is a margin, and black that is part of the picture."""

import cv2
import numpy as np
import pytest

from scdjax.images.reading import read_frame
from scdjax.synthetic.scenes import scene

PHOTO = scene(2, 256).before
Y, X = np.mgrid[:256, :256]
MARGINS = {
    "strip": X < 187,
    "letterbox": (Y > 36) & (Y < 219),
    "shift": (X > 20) & (Y > 11),
    "corner": 2 * X + 3 * Y > 300,
    "rotation": cv2.warpAffine(np.ones((256, 256)), cv2.getRotationMatrix2D((128, 128), 17, 0.9), (256, 256)) > 0.5,
    "small part": (abs(X - 150) < 50) & (abs(Y - 90) < 45),
    "fisheye": np.hypot(X - 128, Y - 128) < 126,
}
OBJECTS = {
    "in a corner": (X > 90) | (Y > 70),
    "round, in a corner": np.hypot(X - 10, Y - 10) > 70,
    "at an edge": (X > 90) | (abs(Y - 128) > 60),
    "a post across": abs(X - 100) > 20,
    "a skyline at night": 100 + 40 * (X // 32 % 3) < Y,
    "a black cloth": np.hypot(X - 128, Y - 128) < 60,
}


def read(pixels, suffix):
    return read_frame(cv2.imencode(suffix, pixels, [cv2.IMWRITE_JPEG_QUALITY, 75] * (suffix == ".jpg"))[1].tobytes())


@pytest.mark.parametrize(("suffix", "step"), [(".png", np.uint8(1)), (".jpg", np.uint8(1)), (".png", np.uint16(9))])
@pytest.mark.parametrize("name", MARGINS)
def test_a_margin_is_found_to_a_few_pixels(name, suffix, step):
    picture = MARGINS[name]
    valid = read(PHOTO * picture[..., None] * step, suffix).valid
    assert (valid & ~picture).mean() < 0.001
    assert valid[cv2.erode(picture.view(np.uint8), np.ones((11, 11))) > 0].all()


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("name", OBJECTS)
def test_a_black_object_is_data(name, suffix):
    assert read(PHOTO * OBJECTS[name][..., None], suffix).valid is None


def test_night_and_drawings_are_data():
    fading = (PHOTO * np.clip((Y[..., None] - 80) / 176, 0, 1) ** 2).astype(np.uint8)
    for pixels in (fading, 0 * PHOTO, np.uint8(255) * MARGINS["strip"]):
        assert read(pixels, ".jpg").valid is None


def test_an_object_beside_a_margin_stays():
    valid = read_frame(PHOTO * (MARGINS["strip"] & OBJECTS["in a corner"])[..., None]).valid
    assert valid[:, :180].all() and not valid[:, 187:].any()
