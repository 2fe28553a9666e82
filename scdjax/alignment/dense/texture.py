"""A photo's texture without its light, and how well two textures match."""

import cv2
import numpy as np

from scdjax.alignment.evidence import Grey, Region
from scdjax.alignment.settings import AlignmentSettings

_MID_GREY = 128


def texture(image: np.ndarray, settings: AlignmentSettings) -> Grey:
    """An RGB image's grey levels, less their local mean and over their local contrast."""
    grey = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)
    detail = grey - cv2.GaussianBlur(grey, None, settings.texture_sigma)
    return detail / np.sqrt(cv2.GaussianBlur(detail**2, None, settings.texture_sigma) + settings.noise_contrast**2)


def as_bytes(values: Grey, settings: AlignmentSettings) -> np.ndarray:
    """A texture as the uint8 image that OpenCV's matchers take."""
    return cv2.addWeighted(values, settings.texture_gain, values, 0, _MID_GREY, dtype=cv2.CV_8U)


def correlation(a: Grey, b: Grey, window: int, settings: AlignmentSettings) -> Grey:
    """The normalised cross-correlation of two textures around each pixel. It is 0 where either is plain."""
    first, second = (_covariance(each, each, window) + settings.plain_texture**2 for each in (a, b))
    return _covariance(a, b, window) / np.sqrt(first * second)


def is_textured(values: Grey, window: int, settings: AlignmentSettings) -> Region:
    """Where there is enough texture for a match to be verified."""
    return _covariance(values, values, window) > settings.clear_texture**2


def large_patches(region: Region, area: float) -> Region:
    """The connected parts of a region that have at least this area."""
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(region.view(np.uint8), connectivity=4)
    return region & (statistics[:, cv2.CC_STAT_AREA] >= area)[patches]


def _covariance(a: Grey, b: Grey, window: int) -> Grey:
    size = (window, window)
    return cv2.blur(a * b, size) - cv2.blur(a, size) * cv2.blur(b, size)
