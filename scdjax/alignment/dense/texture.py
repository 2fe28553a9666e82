"""A photo's texture without its light, and how well two textures match."""

from typing import NamedTuple

import cv2
import numpy as np

from scdjax.alignment.dense.rectification import sample, sample_region
from scdjax.alignment.evidence import Grey, Region
from scdjax.alignment.settings import AlignmentSettings
from scdjax.geometry.camera import pixel_grid
from scdjax.geometry.warp import Warp
from scdjax.images.frame import Frame

_MID_GREY = 128


class Texture(NamedTuple):
    """Grey levels, less their local mean and over their local contrast."""

    values: Grey
    valid: Region

    def at(self, places: np.ndarray) -> "Texture":
        """The texture sampled at places (x, y)."""
        return Texture(sample(self.values, places), sample_region(self.valid, places))

    def warped(self, warp: Warp) -> "Texture":
        """The second photo's texture in the frame of the first."""
        return self.at(warp.flow + pixel_grid(warp.shape))


def texture(frame: Frame, settings: AlignmentSettings, scale: float = 1) -> Texture:
    """A frame's texture, as it shows at one sample in `scale` pixels."""
    grey = cv2.cvtColor(frame.pixels.astype(np.float32), cv2.COLOR_RGB2GRAY)
    if scale > 1:
        grey = cv2.GaussianBlur(grey, None, np.sqrt(scale**2 - 1) / 2)
    sigma = settings.texture_sigma * scale
    detail = grey - cv2.GaussianBlur(grey, None, sigma)
    values = detail / np.sqrt(cv2.GaussianBlur(detail**2, None, sigma) + (settings.noise_contrast / scale) ** 2)
    return Texture(values, np.ones(frame.shape, bool) if frame.valid is None else frame.valid)


def as_bytes(values: Grey, settings: AlignmentSettings) -> np.ndarray:
    """A texture as the uint8 image that OpenCV's matchers take."""
    return cv2.addWeighted(values, settings.texture_gain, values, 0, _MID_GREY, dtype=cv2.CV_8U)


def correlation(a: Grey, b: Grey, settings: AlignmentSettings) -> Grey:
    """The normalised cross-correlation of two textures around each pixel. It is 0 where either is plain."""
    first, second = (_covariance(each, each, settings) + settings.plain_texture**2 for each in (a, b))
    return _covariance(a, b, settings) / np.sqrt(first * second)


def is_textured(image: Texture, settings: AlignmentSettings) -> Region:
    """Where there is enough texture for a match to be verified."""
    return image.valid & (_covariance(image.values, image.values, settings) > settings.clear_texture**2)


def _covariance(a: Grey, b: Grey, settings: AlignmentSettings) -> Grey:
    window = (settings.flow_window,) * 2
    return cv2.blur(a * b, window) - cv2.blur(a, window) * cv2.blur(b, window)
