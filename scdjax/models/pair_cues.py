"""How two aligned photos differ, at four strides: all that the general head sees of them.

No cue is a feature or a pixel itself, so a head cannot learn what one set's changes look like. None depends on which
photo came first. Each is the logarithm of something that is 0 for one photo twice, but for a few that say what
kind of place it is: how bright, how contrasty, how unique, and how near to what is not compared.
"""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from scdjax.models.backbone import CELL
from scdjax.models.context_cues import ContextCues
from scdjax.models.cues import Pyramids, levels_at
from scdjax.ops.correlation import local_distances, wide_distances
from scdjax.ops.local import block_max, block_mean, block_variance, dilate, erode, local_variance
from scdjax.ops.resize import blur, resize

FINE, MIDDLE = 4, 8


class Strided(NamedTuple):
    """Something for each stride."""

    pixel: Any
    fine: Any
    middle: Any
    coarse: Any


STRIDES = (1, FINE, MIDDLE, CELL)


class PairCues(NamedTuple):
    maps: Strided
    """(n, y, x, cues)."""
    usual: Strided
    """(n, 1, 1, cues): each cue's mean over the common view."""
    low: Strided
    """Its mean where it is below that, which a large change hardly moves."""
    differs: Any
    """(n, y, x, 1): the largest difference, in grey levels, in or beside each coarse cell."""


def _mean(x: Array, weight: Array) -> Array:
    total = (x * weight).sum((1, 2), keepdims=True)
    return total / (jnp.broadcast_to(weight, x.shape).sum((1, 2), keepdims=True) + 1e-3)


class _Range(NamedTuple):
    """A photo with the lowest and the highest value near each pixel."""

    value: Array
    low: Array
    high: Array

    def lit(self, mean: Array, deviation: Array) -> "_Range":
        return _Range(*((x - mean) / deviation for x in self))

    def distance(self, other: "_Range") -> Array:
        """How far either photo lies outside the other's range, in the worst channel (Birchfield and Tomasi 1998)."""
        beyond = (jnp.maximum(a.low - b.value, b.value - a.high) for a, b in ((self, other), (other, self)))
        return jnp.maximum(jnp.maximum(*beyond).max(-1, keepdims=True), 0)


@dataclasses.dataclass(frozen=True)
class PairCueSettings:
    """The defaults were set by reasoning, with no search."""

    feature_floor: float = 0.005
    """Added to a cosine distance before its logarithm: about what recompression gives."""
    pixel_floor: float = 0.03
    """The same for a difference of pixels, in standard deviations of the photo."""
    typical_deviation: float = 60.0
    """Of a photo's grey levels. It puts plain differences on the scale of normalised ones."""
    least_deviation: float = 6.0
    """Added to a deviation before dividing by it, so that the noise of a flat area is not blown up."""
    light_sigma: float = 3.0
    """Light is taken to be even within this many fine cells."""
    correlation_sigmas: tuple[float, ...] = (1.5, 4.0)
    """Of the windows of local correlation, in pixels of the photo at half its size."""
    unseen_sigma: float = 1.5
    """In cells: how near a hidden pixel counts."""
    shadow_offset: float = 20.0
    """Grey levels added before a ratio is taken, so that the noise of shadows does not count."""
    wide_radius: int = 4
    """Coarse cells within which a match forgives parallax."""
    context: ContextCues = ContextCues()
    context_levels: tuple[int, ...] = (2, 3)
    """Which levels of stride `CELL` give `ContextCues` too: DINOv2's blocks 9 and 12."""

    def channels(self, strides: tuple[int, ...]) -> Strided:
        """How many cues `measure` gives at each stride. Tracing it to find that out would take half a second."""
        in_context = sum(index < strides.count(CELL) for index in self.context_levels)
        return Strided(
            pixel=2,
            fine=17 + 3 * len(self.correlation_sigmas) + 3 * strides.count(FINE),
            middle=6 * strides.count(MIDDLE),
            coarse=1 + 10 * strides.count(CELL) + 12 * in_context,
        )

    def measure(
        self, before: Array, after: Array, valid: Array, pyramids: Pyramids, strides: tuple[int, ...]
    ) -> PairCues:
        """`valid` is the common view, (n, height, width). The sides are multiples of `CELL`."""
        before, after, weight = (x.astype(jnp.float32) for x in (before, after, valid[..., None]))
        weights = Strided(*(block_mean(weight, stride) for stride in STRIDES))
        pixel, fine = self._of_pixels(before, after, weights.fine)

        def of_features(stride: int, weight: Array) -> list[Array]:
            levels = zip(*(levels_at(stride, pyramid, strides) for pyramid in pyramids), strict=True)
            distances = [x for index, (a, b) in enumerate(levels) for x in self._of_level(a, b, stride, index, weight)]
            return [jnp.log(jnp.maximum(x, 0) + self.feature_floor) for x in distances]

        groups = (
            pixel,
            [*fine, *of_features(FINE, weights.fine), self._unseen(weights.fine)],
            of_features(MIDDLE, weights.middle),
            [*of_features(CELL, weights.coarse), self._unseen(weights.coarse)],
        )
        maps = Strided(*(jnp.concatenate(group, -1) for group in groups))
        usual = Strided(*map(_mean, maps, weights))
        low = Strided(*(_mean(x, w * (x <= mean + 1e-3)) for x, w, mean in zip(maps, weights, usual, strict=True)))
        differs = dilate(block_max(jnp.abs(before - after).max(-1, keepdims=True), CELL), 1)
        return PairCues(maps, usual, low, differs)

    def _unseen(self, weight: Array) -> Array:
        """How much lies outside the common view nearby. Alignment errs beside what is hidden, which shows parallax."""
        return jnp.log(jnp.maximum(1 - blur(weight, self.unseen_sigma), 0) + self.feature_floor)

    def _of_level(self, a: Array, b: Array, stride: int, index: int, weight: Array) -> list[Array]:
        a, b = a.astype(jnp.float32), b.astype(jnp.float32)
        plain = local_distances(a, b)
        found = [plain.same_cell[..., None], plain.best_match]
        if stride > FINE:  # less each photo's mean feature, which holds much of its light and season
            a, b = a - _mean(a, weight), b - _mean(b, weight)
            centred = local_distances(a, b)
            found += [centred.same_cell[..., None], centred.best_match]
        if stride == CELL:  # the second finds a thing that the aligner could not follow
            found += [wide_distances(a, b, radius) for radius in (self.wide_radius, max(a.shape[1:3]))]
            if index in self.context_levels:
                found.append(self.context(a, b, jnp.concatenate([centred.best_match[..., 1:], found[-1]], -1)))
        return found

    def _of_pixels(self, before: Array, after: Array, weight: Array) -> tuple[list[Array], list[Array]]:
        """The cues of stride 1, and those of stride `FINE`."""

        def variants(image: Array) -> list[_Range]:
            """As it is, after a gain for the whole photo, and after a local one."""
            ranges = _Range(image, erode(image, 1), dilate(image, 1))
            cells, sigma = block_mean(image, FINE), self.light_sigma
            overall, within = _mean(cells, weight), block_variance(image, FINE)
            found = [ranges.lit(jnp.zeros(()), jnp.array(self.typical_deviation))]
            for mean, variance in (
                (overall, _mean(within + jnp.square(cells - overall), weight)),
                (blur(cells, sigma), blur(within, sigma) + local_variance(cells, sigma)),
            ):
                deviation = jnp.sqrt(variance.mean(-1, keepdims=True)) + self.least_deviation
                found.append(
                    ranges.lit(*(resize(x, image.shape[1:3]) if x.shape[1] > 1 else x for x in (mean, deviation)))
                )
            return found

        a, b = variants(before), variants(after)
        tolerant = [first.distance(second) for first, second in zip(a, b, strict=True)]
        exact = jnp.abs(a[1].value - b[1].value).max(-1, keepdims=True)
        wider = (_Range(x[1].value, erode(x[1].low, 1), dilate(x[1].high, 1)) for x in (a, b))
        lenient = _Range.distance(*wider)
        pooled = [pool(x, FINE) for x in (*tolerant, lenient) for pool in (block_max, block_mean)]
        # Summed before their sign is dropped, the differences of a slight shift cancel; those of a faint patch stay.
        ratio = jnp.log((before + self.shadow_offset) / (after + self.shadow_offset))
        for signed in (block_mean(a[1].value - b[1].value, FINE), block_mean(ratio, FINE)):
            levels = _mean(signed, weight), blur(signed, self.light_sigma)
            pooled += [jnp.abs(signed - level).mean(-1, keepdims=True) for level in levels]
        pooled += [block_mean(exact, FINE), *self._of_colour(before, after), *self._of_structure(before, after)]
        pixel, fine = ([jnp.log(x + self.pixel_floor) for x in group] for group in ([exact, tolerant[1]], pooled))
        return pixel, fine

    def _of_colour(self, before: Array, after: Array) -> list[Array]:
        """How far the darker photo is from black and the brighter from white, and how their hues differ."""
        a, b = (block_mean(x, FINE) for x in (before, after))
        greys = [x.mean(-1, keepdims=True) for x in (a, b)]
        hues = [x / (grey + self.shadow_offset) for x, grey in zip((a, b), greys, strict=True)]
        shift = hues[0] - hues[1]
        shift -= shift.mean(-1, keepdims=True)
        shift -= shift.mean((1, 2), keepdims=True)
        return [jnp.minimum(*greys) / 255, 1 - jnp.maximum(*greys) / 255, 2 * jnp.abs(shift).max(-1, keepdims=True)]

    def _of_structure(self, before: Array, after: Array) -> list[Array]:
        """In each window: the weaker and the stronger contrast, and how little the two photos correlate, either way."""
        a, b = (block_mean(x, 2).mean(-1, keepdims=True) / self.typical_deviation for x in (before, after))
        greys, found = jnp.concatenate([a, b, a - b], -1), []
        for sigma in self.correlation_sigmas:
            of_a, of_b, of_difference = jnp.split(local_variance(greys, sigma, FINE // 2), 3, -1)
            first, second = (jnp.sqrt(variance + 1e-6) for variance in (of_a, of_b))
            noise = self.pixel_floor**2
            correlation = ((of_a + of_b - of_difference) / 2 + noise) / (first * second + noise)
            found += [jnp.minimum(first, second), jnp.maximum(first, second), jnp.clip(1 - correlation, 0, 2)]
        return found
