"""Which photos the report copies, and which it encodes."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from scdjax.images.reading import read_frame
from scdjax.reports.browser_photos import browser_photo

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
(SIDEWAYS := Image.Exif())[ExifTags.Base.Orientation] = 6


@pytest.mark.parametrize(
    ("name", "mode", "options", "bands", "copied"),
    [
        ("a.jpg", "RGB", {"icc_profile": PROFILE, "progressive": True}, None, True),
        ("a.png", "L", {}, None, True),
        ("a.jpg", "CMYK", {}, None, False),
        ("a.jpg", "RGB", {}, (3, 2, 1), False),
        ("a.png", "RGB", {"icc_profile": PROFILE}, None, False),
        ("a.png", "RGB", {"exif": SIDEWAYS}, None, False),
        ("a.tif", "RGB", {}, None, False),
    ],
)
def test_a_browser_is_given_the_pixels_that_were_compared(name, mode, options, bands, copied, tmp_path):
    ramp = np.broadcast_to(np.arange(48)[:, None, None] * [4, 2, 1] + 30, (48, 64, 3)).astype(np.uint8)
    Image.fromarray(ramp).convert(mode).save(path := tmp_path / name, **options)
    frame = read_frame(path, bands=bands)
    content = browser_photo(frame, path).content
    shown = Image.open(io.BytesIO(content))
    assert (content[-100:] == path.read_bytes()[-100:]) == copied and "icc_profile" not in shown.info
    assert np.abs(np.asarray(shown.convert("RGB"), int) - frame.pixels).max() <= (0 if copied else 4)
