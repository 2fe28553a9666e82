"""The scene at each photo of a series: what differs there from how the place looked before."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from scdjax.inference.regions import Components, without_specks
from scdjax.inference.result import Result

_SAMPLES = 20_000  # pixels that tell the light and the noise of a photo
_MAX_GAIN = 4.0
# As shares of the side of a square as large as the frame:
_SMOOTHING = 0.008  # the box blur that keeps noise and a slight shift out of colour distances
_MASK_ERROR = 0.012  # how far an outline moves between two masks of one thing; seven of the default detector's pixels
_NOISE_FLOOR, _NOISE_FACTOR = 6.0, 3.0  # a colour distance is noise below the first plus the second times the median
_FOLLOWING = 0.25  # the share of each photo in the background, so that one odd photo does not become it
_MIN_DIFFERING = 0.25  # of a change's pixels. Masks overhang, and a thing may be coloured like its background in parts
_RESTORED = 0.3  # a pixel is back as it was if it is nearer to that than this share of its step since the last photo


class Scene(NamedTuple):
    """Maps in the first photo's frame. The images are in that photo's light."""

    mask: np.ndarray
    """What differs from the background."""
    probability: np.ndarray
    valid: np.ndarray
    photo: np.ndarray
    background: np.ndarray

    @property
    def mask_error(self) -> int:
        """In pixels."""
        return math.ceil(_MASK_ERROR * math.sqrt(self.mask.size))


def smoothed(image: np.ndarray) -> np.ndarray:
    side = 2 * round(_SMOOTHING * math.sqrt(image.size / 3) / 2) + 1
    return cv2.blur(image, (side, side))


def distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The mean difference of the channels, as uint8."""
    return cv2.transform(cv2.absdiff(one, other), np.full((1, 3), 1 / 3))


def widened(mask: np.ndarray, pixels: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)).view(bool)


def _where(mask: np.ndarray, image: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return cv2.copyTo(image, mask.view(np.uint8), otherwise.copy())


def _sample(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    step = max(1, round(math.sqrt(where.size / _SAMPLES)))
    return values[::step, ::step][where[::step, ::step]]


def _in_light_of(background: np.ndarray, photo: np.ndarray, unchanged: np.ndarray) -> np.ndarray:
    """The photo with each channel's mean and deviation matched to the background's, where nothing changed."""
    wanted, found = _sample(background, unchanged), _sample(photo, unchanged)
    if not len(found):
        return photo
    gain = np.clip((wanted.std(0) + 1) / (found.std(0) + 1), 1 / _MAX_GAIN, _MAX_GAIN)
    return cv2.transform(photo, np.column_stack([np.diag(gain), wanted.mean(0) - gain * found.mean(0)]))


def against_first(result: Result) -> Scene:
    """The first photo is the background."""
    photo = _in_light_of(result.before, result.aligned, result.valid & ~result.mask)
    return Scene(result.mask, result.probability, result.valid, photo, result.before)


def against_previous(result: Result, last: Scene | None) -> Scene:
    """The changes between neighbours, added up. Away from them, the background follows the photos.

    A change stays for as long as its place does not look as it did before.
    """
    if last is None:
        return against_first(result)
    error = last.mask_error
    followed = cv2.addWeighted(last.background, 1 - _FOLLOWING, last.photo, _FOLLOWING, 0)
    background = _where(last.valid & ~widened(last.mask, 2 * error), followed, last.background)
    marked = Components.of(last.mask | result.mask)
    unchanged = result.valid & (marked.labels == 0)
    photo = _where(result.valid, _in_light_of(background, result.aligned, unchanged), last.photo)

    smooth = smoothed(photo)
    step, away = distance(smooth, smoothed(last.photo)), distance(smooth, smoothed(background))
    usual = _sample(away, unchanged)
    restored = away < cv2.convertScaleAbs(step, alpha=_RESTORED)
    noise = _NOISE_FLOOR + _NOISE_FACTOR * (float(np.median(usual)) if len(usual) else 0)
    differs = ~restored & (away > noise)

    old, new = marked.shares(last.mask) > 0, marked.shares(result.mask) > 0
    # A speck's few pixels may flicker past the noise, as colour fringes do, so it must stand out more.
    lasting = np.where(marked.areas < error**2, marked.shares(differs & (away > 2 * noise)), marked.shares(differs))
    holds = np.where(old, lasting >= _MIN_DIFFERING, marked.shares(restored) < 1 - _MIN_DIFFERING)
    mask = marked.mask_of((old != new) & holds)
    if (old & new).any():  # something came or went at the place of an earlier change: the pixels must tell which
        kernel = np.ones((error | 1,) * 2, np.uint8)
        solid = cv2.morphologyEx(
            cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_CLOSE, kernel), cv2.MORPH_OPEN, kernel
        )
        mask |= without_specks(marked.mask_of(old & new) & (solid > 0), max(result.min_area, (2 * error) ** 2))
    return Scene(mask, np.maximum(last.probability, result.probability) * mask, result.valid, photo, background)
