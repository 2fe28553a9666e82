"""Bringing values of any type to 8 bits, so that the same ground gets the same grey in both files of a pair."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Shaped, UInt8

Values = Float[np.ndarray, "3 n"]

_PERCENTILES = (1, 99)  # hot pixels and glints lie beyond these
# Much urban change is among the brightest roofs, so the range goes on to this percentile, but to no more than twice its
# width. On the field suite's Sentinel-2 pairs, half of the changed pixels lie above the 99th.
_HIGHLIGHTS, _HEADROOM = 99.95, 2.0
_FAINT = 0.4  # of its type's range. An image that spans less is stretched; aerial photos span over 0.5
_MIN_COUNTS = 32  # the narrowest stretch of integers; a narrower one would turn their rounding into texture
_MIN_CONTRAST = 0.05  # the same as a share of the level, so that the noise of a flat sea stays faint
_STEPS = (257, 256, 128, 64, 32, 16, 8, 4, 2, 1, 1 / 255)  # by which software scales 8 bits into a deeper type
_ON_STEP = 0.99  # of the values; the rest may be hot pixels
_MIN_POINTS = 32
_FIT_POINTS, _FIT_ROUNDS = 8192, 8
_OUTLIER = 2.5  # times the median residual: change and clouds lie beyond
_RELATED = 0.6  # the residual of a fit that is trusted, as a share of that between unrelated points
_OVERLAP = 0.25  # of each file's values lie in the range of the other, if the two have one scale
_OPENCV_TYPES = ("uint8", "int8", "uint16", "int16", "int32")


class Stretch(NamedTuple):
    """The values that become 0 and 255, for each of three bands."""

    low: Float[np.ndarray, "3"]
    high: Float[np.ndarray, "3"]

    def apply(self, values: Shaped[np.ndarray, "band h w"]) -> UInt8[np.ndarray, "h w 3"]:
        """One band gives grey."""
        channels = []
        for band, low, high in zip(values, self.low, self.high, strict=False):
            if band.dtype.name not in _OPENCV_TYPES:
                band = np.fmin(np.fmax(band, low), high)  # also rids it of NaN
            gain = 255 / (high - low)
            channels.append(cv2.addWeighted(band, gain, band, 0, -low * gain, dtype=cv2.CV_8U))
        return cv2.merge(channels * (3 // len(channels)))

    @property
    def is_identity(self) -> bool:
        return not self.low.any() and bool((self.high == 255).all())

    def __str__(self) -> str:
        return f"stretched from {self.low.min():.5g} to {self.high.max():.5g}"


def _from_zero_to(top: float) -> Stretch:
    return Stretch(np.zeros(3), np.full(3, float(top)))


class Survey(NamedTuple):
    """A file's values at scattered points. Those of a pair's two files are taken at the same places."""

    values: Values
    """NaN where there is no data."""
    dtype: np.dtype
    is_map: bool
    """Whether the file is georeferenced. Then it is stretched even if it has 8 bits, should it be faint."""

    @property
    def known(self) -> np.ndarray:
        """Which points say something of the scale. Zero in all bands does not, as it may be a margin."""
        return np.isfinite(self.values).all(0) & self.values.any(0)


class _Relation(NamedTuple):
    """The first file's value is `gain * value + offset` of the second's."""

    gain: np.ndarray
    offset: np.ndarray

    def to_first(self, values: Values) -> Values:
        return self.gain[:, None] * values + self.offset[:, None]

    def stretch_of_second(self, first: Stretch) -> Stretch:
        return Stretch(*((end - self.offset) / self.gain for end in first))

    def stretch_of_first(self, second: Stretch) -> Stretch:
        return Stretch(*(self.gain * end + self.offset for end in second))


_SAME_SCALE = _Relation(np.ones(3), np.zeros(3))


def _widened(low: np.ndarray, high: np.ndarray, dtype: np.dtype) -> Stretch:
    least = np.maximum(_MIN_CONTRAST * np.abs(low + high) / 2, _MIN_COUNTS if dtype.kind in "ui" else 1e-12)
    lack = np.maximum(least - (high - low), 0) / 2
    return Stretch(low - lack, high + lack)


def _top(values: Values, low: np.ndarray) -> np.ndarray:
    usual, highlights = np.percentile(values, (_PERCENTILES[1], _HIGHLIGHTS), axis=1)
    return np.minimum(highlights, low + _HEADROOM * np.maximum(usual - low, 0))


def _robust(values: Values, dtype: np.dtype) -> Stretch:
    if not values.size:
        return _from_zero_to(1 if dtype.kind == "f" else 255)
    low = np.percentile(values, _PERCENTILES[0], axis=1)
    return _widened(low, _top(values, low), dtype)


def _as_picture(survey: Survey, robust: Stretch) -> Stretch | None:
    """The plain scaling that gives back a photo, if the values are those of one and need no stretch."""
    values = survey.values[:, survey.known]
    if survey.dtype == np.uint8 and not survey.is_map:
        return _from_zero_to(255)
    span = robust.high.max() - robust.low.min()
    for step in _STEPS if values.size else ():
        levels = values / step
        if np.mean((np.abs(levels - levels.round()) < 1e-3) & (np.abs(levels - 127.5) < 128)) >= _ON_STEP:
            is_photo = step == _STEPS[0] and not survey.is_map
            return _from_zero_to(255 * step) if is_photo or span >= _FAINT * 255 * step else None
    return _from_zero_to(65535) if survey.dtype == np.uint16 and span >= _FAINT * 65535 and not survey.is_map else None


def stretch_of(survey: Survey) -> Stretch:
    """The stretch of a file by itself."""
    robust = _robust(survey.values[:, survey.known], survey.dtype)
    return _as_picture(survey, robust) or robust


def _residuals(relation: _Relation, first: Values, second: Values) -> np.ndarray:
    return np.abs(first - relation.to_first(second)).sum(0)


def _refined(relation: _Relation, first: Values, second: Values) -> _Relation:
    """Matches the mean and the spread of the points that agree, over and over."""
    for _ in range(_FIT_ROUNDS):
        residuals = _residuals(relation, first, second)
        agree = residuals <= _OUTLIER * np.median(residuals)
        spreads = first[:, agree].std(1), second[:, agree].std(1)
        if not np.all(spreads):
            break
        gain = spreads[0] / spreads[1]
        relation = _Relation(gain, first[:, agree].mean(1) - gain * second[:, agree].mean(1))
    return relation


def _fitted(first: Values, second: Values) -> _Relation | None:
    """Relative radiometric normalisation on the points that did not change. None if too few agree."""
    step = -(-first.shape[1] // _FIT_POINTS) | 1  # odd, so as not to fall in step with the rows of the points
    first, second = first[:, ::step], second[:, ::step]
    relations = [_SAME_SCALE]
    for percentiles in ((5, 45), (25, 75), (55, 95)):  # a cloud or a flood spoils only some of these
        (low, high), (other_low, other_high) = (np.percentile(v, percentiles, axis=1) for v in (first, second))
        if (high > low).all() and (other_high > other_low).all():
            gain = (high - low) / (other_high - other_low)
            relations.append(_refined(_Relation(gain, low - gain * other_low), first, second))
    unrelated = np.random.default_rng(0).permutation(second, axis=1)
    errors = [
        (np.median(_residuals(relation, first, second)) + 1e-12)
        / (np.median(_residuals(relation, first, unrelated)) + 1e-12)
        for relation in relations
    ]
    return relations[int(np.argmin(errors))] if min(errors) < _RELATED else None


def _share_within(values: Values, stretch: Stretch) -> float:
    return float(np.mean((values >= stretch.low[:, None]) & (values <= stretch.high[:, None]))) if values.size else 0


def _pooled(first: Stretch, second: Stretch) -> Stretch:
    """Both ranges, but no further than half its width beyond the narrower, since the wider may hold a cloud."""
    room = np.minimum(first.high - first.low, second.high - second.low) / 2
    (lowest, low), (high, highest) = np.sort([first.low, second.low], 0), np.sort([first.high, second.high], 0)
    return Stretch(np.maximum(lowest, low - room), np.minimum(highest, high + room))


def _robust_pair(first: Survey, second: Survey) -> tuple[Stretch, Stretch, _Relation | None]:
    shared = first.known & second.known
    paired = np.count_nonzero(shared) >= _MIN_POINTS
    one, other = (survey.values[:, shared if paired else survey.known] for survey in (first, second))
    if paired and (relation := _fitted(one, other)):
        # What is bright or dark in one file alone is a cloud or a change, and may saturate.
        darker, brighter = np.sort([one, relation.to_first(other)], 0)
        low = np.percentile(brighter, _PERCENTILES[0], axis=1)
        stretch = _widened(low, _top(darker, low), first.dtype)
        return stretch, relation.stretch_of_second(stretch), relation
    own = _robust(one, first.dtype), _robust(other, second.dtype)
    if first.dtype == second.dtype and min(_share_within(one, own[1]), _share_within(other, own[0])) >= _OVERLAP:
        return _pooled(*own), _pooled(*own), _SAME_SCALE
    return *own, None


def stretches_of(first: Survey, second: Survey) -> tuple[Stretch, Stretch]:
    """The stretches of a pair. A file that is a plain picture stays as it is, and the other is brought to its greys."""
    one, other, relation = _robust_pair(first, second)
    picture, other_picture = _as_picture(first, one), _as_picture(second, other)
    if relation and picture:
        other = relation.stretch_of_second(picture)
    if relation and other_picture:
        one = relation.stretch_of_first(other_picture)
    return picture or one, other_picture or other
