"""A scene at two times: a background, and things painted over it from back to front."""

from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from scdjax.images.masks import IGNORE
from scdjax.synthetic.edits.fields import Rng, blend, blur, channels, displaced

SKY, GROUND, SOLID = 0, 1, 2  # what a pixel shows; the thing at index i is SOLID + 1 + i
BOTH = (0, 1)
FAINTEST_ALPHA = 0.3  # a thing ends here, in the picture as in the mask
OPAQUE_ALPHA = 0.9999
FAINTEST_CHANGE = 0.02  # a thing that differs less from what it hides, on average, is not scored


class Thing(NamedTuple):
    """An RGBA sprite, the times at which it is there, and how far parallax shifts it in the second photo."""

    sprite: np.ndarray
    left: int
    top: int
    times: tuple[int, ...] = BOTH
    shift: tuple[int, int] = (0, 0)


@dataclass
class World:
    backgrounds: tuple[np.ndarray, np.ndarray]
    regions: np.ndarray
    things: list[Thing] = field(default_factory=list)
    changed: np.ndarray | None = None  # where the backgrounds themselves differ by a change
    outdoors: bool = False
    horizon: int | None = None


class View(NamedTuple):
    image: np.ndarray
    owners: np.ndarray


def _overlap(shape: tuple[int, ...], patch: np.ndarray, left: int, top: int) -> tuple[tuple[slice, slice], np.ndarray]:
    """The window of the frame that a patch covers, and that part of the patch."""
    y0, y1 = (min(max(y, 0), shape[0]) for y in (top, top + patch.shape[0]))
    x0, x1 = (min(max(x, 0), shape[1]) for x in (left, left + patch.shape[1]))
    return (slice(y0, y1), slice(x0, x1)), patch[y0 - top : y1 - top, x0 - left : x1 - left]


def paste(image: np.ndarray, sprite: np.ndarray, left: int, top: int) -> None:
    window, part = _overlap(image.shape, sprite, left, top)
    if part.size:
        alpha = part[..., 3]
        image[window] = blend(image[window], cv2.cvtColor(part, cv2.COLOR_RGBA2RGB), alpha * (alpha > FAINTEST_ALPHA))


def _cast_shadow(image: np.ndarray, thing: Thing, sun: tuple[float, float, float, float]) -> None:
    lean, length, depth, softness = sun
    height, width = thing.sprite.shape[:2]
    foot = thing.top + height - 1
    # The silhouette, sheared and laid on the ground at the thing's foot.
    matrix = np.array([[1, -lean, thing.left + lean * height], [0, -length, foot + length * height]], np.float32)
    corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]) @ matrix.T
    low = (corners.min(0) - 8).clip(0, image.shape[1::-1]).astype(int)
    high = (corners.max(0) + 8).clip(0, image.shape[1::-1]).astype(int)
    if (high > low).all():
        matrix[:, 2] -= low
        shadow = cv2.warpAffine(np.ascontiguousarray(thing.sprite[..., 3]), matrix, tuple((high - low).tolist()))
        image[low[1] : high[1], low[0] : high[0]] *= channels(1 - depth * blur(shadow, softness))


def draw_sun(rng: Rng) -> tuple[float, float, float, float]:
    """The lean, length, depth and softness of shadows."""
    length = rng.uniform(0.08, 0.45) * (1 if rng.random() < 0.6 else -1)
    return rng.uniform(-1.2, 1.2), length, rng.uniform(0.15, 0.7), rng.uniform(0.6, 3.5)


def _placed(world: World, time: int, parallax: bool) -> list[tuple[int, Thing]]:
    return [
        (owner, t._replace(left=t.left + parallax * t.shift[0], top=t.top + parallax * t.shift[1]))
        for owner, t in enumerate(world.things, SOLID + 1)
        if time in t.times
    ]


def owners(world: World, time: int, parallax: bool = False) -> np.ndarray:
    """Which region or thing each pixel shows."""
    result = world.regions.astype(np.int32)
    for owner, thing in _placed(world, time, parallax):
        window, part = _overlap(result.shape, thing.sprite, thing.left, thing.top)
        if part.size:
            result[window][part[..., 3] > FAINTEST_ALPHA] = owner
    return result


def view(world: World, time: int, sun: tuple[float, float, float, float] | None = None, parallax: bool = False) -> View:
    image = world.backgrounds[time].copy()
    things = [thing for _, thing in _placed(world, time, parallax)]
    if sun is not None:
        for thing in things:
            _cast_shadow(image, thing, sun)
        sky = world.regions == SKY
        image[sky] = world.backgrounds[time][sky]
    for thing in things:
        paste(image, thing.sprite, thing.left, thing.top)
    return View(image, owners(world, time, parallax))


def change_mask(world: World, first: View, second: View) -> np.ndarray:
    """1 where the times show different things. A change too faint to see, or hidden by parallax, is ignored."""
    unshifted = owners(world, 1)
    changed = first.owners != unshifted
    shifts = np.array([(0, 0)] * (SOLID + 1) + [thing.shift for thing in world.things], np.float32)
    second_image, hidden = second.image, np.zeros_like(changed)
    if shifts.any():
        dx, dy = shifts[:, 0][unshifted], shifts[:, 1][unshifted]
        second_image = displaced(second_image, dx, dy, cv2.INTER_NEAREST)
        hidden = displaced(second.owners.astype(np.float32), dx, dy, cv2.INTER_NEAREST) != unshifted
    front = np.maximum(first.owners, unshifted)[changed]
    difference = np.abs(first.image[changed] - second_image[changed]).max(1, initial=0)
    faint = np.bincount(front, difference) < FAINTEST_CHANGE * np.bincount(front)
    hidden[changed] |= faint[front]
    if world.changed is not None:
        changed |= world.changed & (first.owners <= SOLID)
    return np.where(np.where(changed, hidden, _glimpsed(world)), IGNORE, changed).astype(np.uint8)


def _glimpsed(world: World) -> np.ndarray:
    """Where a thing that comes or goes shows at all, if only through the soft edge of a lasting one."""
    result = np.zeros(world.regions.shape, bool)
    for thing in world.things:
        window, part = _overlap(result.shape, thing.sprite, thing.left, thing.top)
        if part.size and thing.times == BOTH:
            result[window] &= part[..., 3] < OPAQUE_ALPHA
        elif part.size:
            result[window] |= part[..., 3] > FAINTEST_ALPHA
    return result
