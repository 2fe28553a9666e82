"""What a moved camera does to the second photo."""

import cv2
import numpy as np

from scdjax.synthetic.edits.fields import Rng, displaced, grid, log_uniform, segments, smooth_noise
from scdjax.synthetic.edits.world import BOTH, SOLID, World, owners

# Ranges of displacement, in pixels.
SHAKES = {"tremor": (0.1, 1.0), "jitter": (0.2, 3.0)}
ELASTIC = (1.5, 15.0)
CORNER_SHIFT = (3.0, 25.0)
PARALLAX = (4.0, 40.0)
STEPS = {"step": (5.0, 30.0), "stride": (30.0, 110.0)}
"""The parallax of the nearest thing, for the motions in which the background has depth too."""
DEPTH_PARALLAX = (8.0, 40.0)


def add_parallax(rng: Rng, world: World, reach: tuple[float, float] = PARALLAX) -> np.ndarray:
    """Shifts each lasting thing by its nearness. A thing that comes or goes moves with what lies behind it.

    Returns the direction of the shifts.
    """
    angle = rng.normal(0, 0.25) + np.pi * rng.integers(2)
    nearest = log_uniform(rng, *reach) * np.array([np.cos(angle), np.sin(angle)])
    lasting = [index for index, thing in enumerate(world.things) if thing.times == BOTH]
    for index, nearness in zip(lasting, np.sort(rng.random(len(lasting))), strict=True):
        x, y = np.round(nearness * nearest)
        world.things[index] = world.things[index]._replace(shift=(int(x), int(y)))
    for index, thing in enumerate(world.things):
        if thing.times != BOTH:
            top, left = max(thing.top, 0), max(thing.left, 0)
            behind = owners(world, 1 - thing.times[0])[top:, left:][: len(thing.sprite), : thing.sprite.shape[1]]
            if behind.size and (owner := int(np.bincount(behind.ravel()).argmax())) > SOLID:
                world.things[index] = thing._replace(shift=world.things[owner - SOLID - 1].shift)
    return nearest / np.linalg.norm(nearest)


def _of_depth(rng: Rng, image: np.ndarray, direction: np.ndarray) -> list[np.ndarray]:
    """The offsets of a step sideways: all one way, more on the near ground, and with jumps along the image's edges."""
    shape, reach = image.shape[:2], log_uniform(rng, *DEPTH_PARALLAX)
    ground = np.maximum(grid(shape)[1] / len(image) - rng.uniform(0, 0.7), 0)
    surfaces = (rng.random(256) ** 3).astype(np.float32)[segments(rng, image, int(rng.integers(6, 30)))]
    nearness = rng.uniform(0.5, 2) * ground + rng.uniform(0, 0.7) * surfaces + 0.15 * smooth_noise(rng, shape, 150)
    turn = _offsets(rng, "homography", len(image))
    return [(each - reach * way * nearness).astype(np.float32) for each, way in zip(turn, direction, strict=True)]


def _offsets(rng: Rng, motion: str, size: int) -> list[np.ndarray]:
    """For each pixel of the second photo, the offset in x and in y to its place in the first."""
    shape = (size, size)
    if motion in SHAKES:
        reach = log_uniform(rng, *SHAKES[motion])
        return [reach * (rng.uniform(-0.7, 0.7) + 0.25 * smooth_noise(rng, shape, size / 2)) for _ in range(2)]
    if motion == "homography":
        corners = np.array([(0, 0), (size, 0), (size, size), (0, size)], np.float32)
        moved = corners + log_uniform(rng, *CORNER_SHIFT) * rng.uniform(-1, 1, (4, 2)).astype(np.float32)
        points = np.dstack(grid(shape))
        return list(cv2.split(cv2.perspectiveTransform(points, cv2.getPerspectiveTransform(corners, moved)) - points))
    reach = log_uniform(rng, *ELASTIC) / 2.5
    cell = max(size / rng.uniform(1.5, 7), 12 * reach)  # wide enough that the photo does not fold over
    return [reach * smooth_noise(rng, shape, cell) for _ in range(2)]


def moved(
    rng: Rng, image: np.ndarray, motion: str, direction: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The image from the moved camera, and which pixels of the unmoved frame it still shows.

    `direction` is that of a camera that stepped past things in depth.
    """
    size = len(image)
    if motion == "still":
        return image, np.ones((size, size), bool)
    dx, dy = _offsets(rng, motion, size) if direction is None else _of_depth(rng, image, direction)
    x, y = grid(image.shape)
    x, y = x - displaced(dx, -dx, -dy), y - displaced(dy, -dx, -dy)
    in_view = (np.minimum(x, y) > -1) & (np.maximum(x, y) < size)
    return displaced(image, dx, dy, cv2.INTER_CUBIC), in_view
