"""Sky, seasons, water, fog and night. None of it is change. `strength` runs from 0 to 1."""

import cv2
import numpy as np

from scdjax.synthetic.edits import fields
from scdjax.synthetic.edits.fields import (
    Rng,
    blend,
    blur,
    channels,
    fractal_noise,
    grey,
    log_uniform,
    rgb,
    smooth_noise,
    step,
    tinted,
)
from scdjax.synthetic.edits.world import GROUND, SKY

# Each effect's chance in one photo, at full strength.
CHANCES = {
    "season": 0.6,
    "snow": 0.14,
    "wet": 0.25,
    "fog": 0.3,
    "night": 0.13,
    "glare": 0.18,
    "bank": 0.2,
    "burnt": 0.15,
}
SKY_COLOURS = np.array([(0.25, 0.47, 0.85), (0.45, 0.62, 0.85), (0.3, 0.4, 0.56), (0.7, 0.72, 0.78), (1, 1, 1)], "f4")
LEAF_COLOURS = np.array([(1.5, 0.9, 0.4), (1.3, 1.1, 0.5), (1.1, 0.95, 0.85), (0.8, 1.25, 0.5), (1, 1, 1.05)], "f4")


def sky(rng: Rng, shape: tuple[int, ...]) -> np.ndarray:
    height = fields.grid(shape)[1] / shape[0]
    horizon = rgb(0.9, 0.92, 0.96) if rng.random() < 0.8 else rgb(1, 0.8, 0.6)
    image = blend(tinted(np.ones_like(height), SKY_COLOURS[rng.integers(len(SKY_COLOURS))]), horizon, height)
    clouds = fractal_noise(rng, shape, log_uniform(rng, 25, 110), rng.uniform(1.3, 4))
    shade = rng.uniform(0.7, 1) + rng.uniform(0.04, 0.2) * (fields.shifted(clouds, 2, 6) - 1.3 * clouds)
    return blend(image, tinted(shade, rgb(0.96, 0.98, 1.03)), step(clouds, rng.uniform(-1.2, 1.8), rng.uniform(0.4, 2)))


def foliage(image: np.ndarray) -> np.ndarray:
    """How much each pixel looks like plants, from 0 to 1."""
    red, green, blue = cv2.split(blur(image, 1.5))
    return step((green - np.maximum(0.92 * red, 1.1 * blue)) / (green + 0.05), 0.07, 0.08)


def stirred(rng: Rng, image: np.ndarray, where: np.ndarray, strength: float) -> np.ndarray:
    """Leaves or waves in other places: the same kind of texture, and other detail."""
    cell, reach = rng.uniform(2.5, 8), blur(where, 2) * (0.5 + strength * rng.uniform(0.5, 4))
    return fields.displaced(image, *(reach * smooth_noise(rng, where.shape, cell) for _ in range(2)))


def restless(rng: Rng, image: np.ndarray) -> np.ndarray:
    """Stirs the regions with the finest texture, whatever their colour."""
    light, regions = grey(image), fields.segments(rng, image, 8)
    fine, coarse = (np.bincount(regions.ravel(), np.abs(light - blur(light, s)).ravel(), 8) for s in (1, 3.9))
    chosen = np.argsort(fine / (coarse + 1e-6))[-rng.integers(1, 4) :]
    return stirred(rng, image, np.isin(regions, chosen).astype(np.float32), rng.random())


def season(rng: Rng, image: np.ndarray, plants: np.ndarray, strength: float) -> np.ndarray:
    leaves = grey(image) * np.exp(
        0.2 * fractal_noise(rng, plants.shape, log_uniform(rng, 4, 40)) + rng.normal(0.1, 0.2)
    )
    return blend(image, tinted(leaves, LEAF_COLOURS[rng.integers(len(LEAF_COLOURS))]), plants * strength**0.5)


def snow(rng: Rng, image: np.ndarray, lying: np.ndarray) -> np.ndarray:
    """Snow in patches where it can lie, and on ledges."""
    light = blur(grey(image), 0.8)
    detail = light - blur(light, 6)
    ledges = step(light - fields.shifted(light, 0, 3), 0.08, 0.06)
    drifts = fractal_noise(rng, light.shape, log_uniform(rng, 15, 90), 3) + 12 * detail
    cover = np.maximum(lying * step(drifts, rng.uniform(-1.2, 0.4), 0.6), 0.7 * ledges)
    return blend(image, tinted(rng.uniform(0.7, 0.92) + 0.7 * detail, rgb(0.96, 0.98, 1.03)), cover)


def wet(rng: Rng, image: np.ndarray, ground: np.ndarray, horizon: int) -> np.ndarray:
    """Darker ground with rippled reflections."""
    shape = ground.shape
    ripples = smooth_noise(rng, shape, rng.uniform(1.5, 4), 5)
    mirrored = fields.displaced(image, 2 * ripples, 2 * (horizon + 10 - fields.grid(shape)[1]) + 4 * ripples)
    puddles = step(fractal_noise(rng, shape, 40, 4), rng.uniform(-2, 0.6), 0.7) * rng.uniform(0.2, 0.6)
    darker = image * channels(1 - ground * (rng.uniform(0.1, 0.4) + rng.uniform(0, 0.1) * ripples))
    return blend(darker, blur(mirrored, rng.uniform(0.7, 3)), ground * puddles)


def fog(rng: Rng, image: np.ndarray, strength: float) -> np.ndarray:
    shape = image.shape[:2]
    distance = 1.15 - fields.grid(shape)[1] / shape[0] + rng.uniform(0, 0.25) * smooth_noise(rng, shape, 70, 2)
    veil = (strength * rng.uniform(0.4, 1) * distance).clip(0, 0.8)
    return blend(blend(image, blur(image, 2), veil), rng.uniform(0.5, 0.9) * rgb(0.97, 0.99, 1.03), veil)


def bank(rng: Rng, image: np.ndarray, open_sky: np.ndarray) -> np.ndarray:
    """Low cloud, in which hills and towers fade out altogether."""
    shape = image.shape[:2]
    skyline = float(open_sky.mean())
    height = skyline + rng.uniform(-0.05, 0.25) - fields.grid(shape)[1] / shape[0]
    height += rng.uniform(0.03, 0.15) * fractal_noise(rng, shape, log_uniform(rng, 60, 250), 2)
    veil = step(height, 0, rng.uniform(0.08, 0.35)) * min(rng.uniform(0.85, 1.2), 1)
    cloud = rng.uniform(0.55, 1.05) + rng.uniform(0, 0.06) * fractal_noise(rng, shape, 70, 2)
    return blend(image, tinted(cloud, rgb(0.98, 0.99, 1.02)), veil)


def burnt(rng: Rng, image: np.ndarray) -> np.ndarray:
    """Exposed for the shade, so that what is sunlit clips."""
    sunlit = step(blur(grey(image), log_uniform(rng, 2, 30)), float(image.mean()) * rng.uniform(0.8, 1.3), 0.25)
    return image * channels(1 + rng.uniform(0.4, 1.5) * sunlit)


def night(rng: Rng, image: np.ndarray, solid: np.ndarray) -> np.ndarray:
    """Dusk or darkness, with lamps and the pools of light around them."""
    lamps, count = np.zeros(solid.shape, np.float32), int(log_uniform(rng, 5, 120))
    edges = np.abs(cv2.Laplacian(grey(image), -1)) * solid
    places = rng.integers(solid.size, size=4 * count)
    lamps.flat[places[np.argsort(edges.flat[places])[-count:]]] = rng.lognormal(0, 0.7, count)
    pools = blur(lamps, rng.uniform(10, 30))
    pools *= solid * rng.uniform(0.5, 1.3) / (pools.max() + 1e-9)
    colour = rgb(1, rng.uniform(0.65, 0.95), rng.uniform(0.3, 0.9))
    ambient = tinted(rng.uniform(0.18, 0.5) * (0.6 + 0.4 * solid), rgb(rng.uniform(0.7, 1.1), 0.9, 1.05))
    return image * (ambient + tinted(pools, colour)) + tinted(9 * blur(lamps, 1.2) + 20 * blur(lamps, 4), colour)


def glare(rng: Rng, image: np.ndarray, strength: float) -> np.ndarray:
    size, (x, y) = len(image), fields.grid(image.shape)
    distance = np.hypot(x - size * rng.random(), y - size * rng.uniform(-0.1, 0.4)) / (size * rng.uniform(0.06, 0.25))
    return image + tinted(strength / (1 + distance**2), rgb(1, rng.uniform(0.85, 1), rng.uniform(0.7, 1.1)))


def draw_effects(rng: Rng, strength: float) -> list[str]:
    return [name for name, chance in CHANCES.items() if rng.random() < chance * strength]


def on_surfaces(
    rng: Rng, image: np.ndarray, owners: np.ndarray, horizon: int | None, effects: list[str], strength: float
) -> np.ndarray:
    """The weather that lies on things, before they are lit."""
    plants, ground = foliage(image) * (owners != SKY), (owners == GROUND).astype(np.float32)
    image = stirred(rng, image, plants, strength)
    if "season" in effects:
        image = season(rng, image, plants, strength)
    if "snow" in effects:
        image = snow(rng, image, np.maximum(ground, 0.8 * plants))
    if "wet" in effects and horizon is not None:
        image = wet(rng, stirred(rng, image, ground * rng.random() ** 2, strength), ground, horizon)
    return image


def in_the_air(rng: Rng, image: np.ndarray, owners: np.ndarray, effects: list[str], strength: float) -> np.ndarray:
    """The weather between lit things and the camera."""
    if "fog" in effects:
        image = fog(rng, image, strength)
    if "bank" in effects:
        image = bank(rng, image, owners == SKY)
    if "burnt" in effects:
        image = burnt(rng, image)
    if "night" in effects:
        image = night(rng, image, (owners != SKY).astype(np.float32))
    return glare(rng, image, strength) if "glare" in effects else image
