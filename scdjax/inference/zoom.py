"""A closer look at a photo that the network saw shrunk, where that can pay: at small doubtful spots, and at outlines.

Lengths are pixels at the scale of the first look. The constants were chosen on synthetic pairs.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np

from scdjax.alignment.registration import Registered
from scdjax.geometry.window import Shape, Window

LEAST_ZOOM = 2.0  # a photo that was shrunk by less has little more to show
_DOUBTFUL = (0.1, 0.9)  # the highest probability of a spot that is worth a second look
_LARGEST_SPOT = 32  # two coarse cells, from where on the first look sees a thing well
_BESIDE = 16  # a spot within one coarse cell of something larger is taken for a scrap of that
_SPOT_MARGIN = 2
_SLOT = 192  # pixels of the closer look, for a spot with its surroundings
_SPECK_SIGMA, _SURROUND_SIGMA = 1.2, 6.0
_SPECK_RATIO, _SURROUND_RATIO = 6.0, 2.5  # of a speck's difference to the pair's usual one, and to that around it
_SLACK = 0.2  # of the step at an edge that both photos have: about what half a pixel of misalignment gives
_LEAST_DIFFERENCE = 12.0  # grey levels
_SOFTNESS = 2.0  # the sigma of the blur of the first look's outlines
_FIT_SIGMA = 4.0
_FIT_DAMPING = 0.02  # against the variance of a guide that runs from 0 to 1


def _blurred(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values, None, sigma)


def _difference(pair: Registered) -> tuple[np.ndarray, float]:
    """That of the worst channel, once the second photo has the first's mean and contrast; and its median."""
    (mean, spread), (other_mean, other_spread) = (cv2.meanStdDev(image) for image in (pair.before, pair.after))
    gain = (spread + 1) / (other_spread + 1)
    relit = cv2.transform(pair.after, np.hstack([np.diag(gain.ravel()), mean - gain * other_mean]))
    red, green, blue = cv2.split(cv2.absdiff(pair.before, relit))
    difference = cv2.medianBlur(cv2.max(cv2.max(red, green), blue), 3) * pair.valid
    sample = difference[::4, ::4][pair.valid[::4, ::4]]
    return difference.astype(np.float32), float(np.median(sample)) if sample.size else 0.0


def doubtful_spots(probability: np.ndarray, pair: Registered) -> list[Window]:
    """Small places that the first look is unsure of, or whose pixels stand out; the most doubtful first."""
    difference, usual = _difference(pair)
    edges = (cv2.morphologyEx(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, None) for x in pair[:2])
    difference = np.maximum(difference - np.float32(_SLACK) * cv2.min(*edges), 0)
    least = np.maximum(_SURROUND_RATIO * _blurred(difference, _SURROUND_SIGMA), _SPECK_RATIO * usual)
    specks = _blurred(difference, _SPECK_SIGMA) > np.maximum(least, _LEAST_DIFFERENCE)
    suspected = ((probability > _DOUBTFUL[0]) | specks) & pair.valid
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(suspected.view(np.uint8))
    is_large = statistics[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) > _LARGEST_SPOT
    seen_well, peaks = suspected & is_large[patches], {}
    for left, top, width, height, _ in statistics[1:][~is_large[1:]].tolist():
        spot = Window(top, left, height, width)
        if not seen_well[spot.grown(_BESIDE).within(probability.shape).slices].any():
            peaks[spot] = probability[spot.slices].max()
    doubtful = sorted((spot for spot in peaks if peaks[spot] < _DOUBTFUL[1]), key=lambda spot: abs(peaks[spot] - 0.5))
    return [spot.grown(_SPOT_MARGIN).within(probability.shape) for spot in doubtful]


def _with_sharp_outlines(probability: np.ndarray, close: Registered) -> np.ndarray:
    """Enlarged, with the detail of the photos' difference added as far as that explains the probability nearby.

    This is the detail injection of pansharpening (Aiazzi et al. 2006).
    """

    def enlarged(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, close.valid.shape[::-1])

    difference, usual = _difference(close)
    guide = np.minimum(difference / np.float32(2 * _LEAST_DIFFERENCE + 3 * usual), 1)
    soft = _blurred(cv2.resize(guide, probability.shape[::-1], interpolation=cv2.INTER_AREA), _SOFTNESS)
    mean = _blurred(soft, _FIT_SIGMA)
    covariance, variance = (
        _blurred(soft * other, _FIT_SIGMA) - mean * _blurred(other, _FIT_SIGMA) for other in (probability, soft)
    )
    gain = np.maximum(covariance, 0) / (variance + _FIT_DAMPING)
    twice = enlarged(2 * probability)  # so only what the first look put between 0.25 and 0.75 can change sides
    return (enlarged(probability - gain * soft) + enlarged(gain) * guide).clip(twice - 1, twice).clip(0, 1)


def _slots(tile: Shape, shape: Shape) -> list[Window]:
    rows, columns = (max(round(length / _SLOT), 1) for length in tile)
    height, width = min(tile[0] // rows, shape[0]), min(tile[1] // columns, shape[1])
    return [Window(row * height, column * width, height, width) for row in range(rows) for column in range(columns)]


def look_closer(
    probability: np.ndarray,
    spots: list[Window],
    close: Registered,
    tile: Shape,
    network: Callable[[Registered], np.ndarray],
) -> np.ndarray:
    """The probability at the size of `close`.

    The spots' surroundings are packed side by side into tiles, so that one pass of the shape that is compiled already
    serves many. There are no more passes than the first look needed, and the spots that are left keep what it found.
    """
    shape, slots = close.valid.shape, _slots(tile, close.valid.shape)
    passes, factors = max(round(probability.size / math.prod(tile)), 1), np.divide(shape, probability.shape)
    sharp = _with_sharp_outlines(probability, close)
    for start in range(0, min(len(spots), passes * len(slots)), len(slots)):
        group = [spot.scaled(factors) for spot in spots[start : start + len(slots)]]
        packed, cells = Registered(*(np.zeros((*tile, *part.shape[2:]), part.dtype) for part in close)), []
        for index, slot in enumerate(slots):
            # A spare slot shows some other part of the photo, since the network weighs each place against the rest.
            room = np.subtract(shape, slot.shape)
            corner = room * np.divide(slot[:2], tile)
            if index < len(group):
                corner = np.clip(group[index][:2] + np.subtract(group[index].shape, slot.shape) / 2, 0, room)
            cells.append(slot._replace(top=int(corner[0]), left=int(corner[1])))
            for target, source in zip(packed, close, strict=True):
                target[slot.slices] = source[cells[-1].slices]
        found = network(packed)
        for spot, cell, slot in zip(group, cells, slots, strict=False):
            inside = spot.moved(-cell.top, -cell.left).within(cell.shape)
            sharp[cell.slices][inside.slices] = found[slot.slices][inside.slices]
    return sharp
