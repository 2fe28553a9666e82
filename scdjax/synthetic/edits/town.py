"""A town from orbit, where a house is a pixel or two and a change is a patch of brighter or darker ground."""

import cv2
import numpy as np

from scdjax.images.stretch import Survey, stretches_of
from scdjax.synthetic.edits import fields
from scdjax.synthetic.edits.fields import Rng, blend, blur, channels, log_uniform, pick, rgb, smooth_noise, step
from scdjax.synthetic.edits.material import Material
from scdjax.synthetic.edits.objects import line
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.synthetic.edits.world import SOLID, World

LARGEST_ENLARGEMENT = 2.3
SITES_A_CHANGE = 7
LEAST_CHANGE = 0.075  # of reflectance, over a site. Ground differs by less all the time, and nobody would mark it
# Reflectances, of which the haze is taken off.
FIELD_COLOURS = np.array(
    [
        (0.04, 0.09, 0.03),
        (0.08, 0.13, 0.05),
        (0.2, 0.16, 0.1),
        (0.3, 0.24, 0.15),
        (0.14, 0.09, 0.06),
        (0.02, 0.04, 0.02),
    ],
    "f4",
)
TREE_COLOURS = (0, 1, 4, 5)  # in leaf or bare
WATER_COLOURS = np.array([(0.01, 0.02, 0.02), (0.05, 0.12, 0.09), (0.2, 0.22, 0.14), (0.5, 0.4, 0.25)], "f4")
SURFACES = {"roof": 0.34, "soil": 0.26, "houses": 0.22, "dark": 0.18}
ROAD_CHANCE, RAGGED_CHANCE, RIVER_CHANCE, CLOUD_CHANCE = 0.12, 0.65, 0.55, 0.22


def _roofs(rng: Rng, shape: tuple[int, int], house: float) -> np.ndarray:
    light = rng.uniform(0.2, 0.55) * smooth_noise(rng, shape, house) + 0.22 * smooth_noise(rng, shape, 4 * house)
    warmth = rng.uniform(0.05, 0.25) * smooth_noise(rng, shape, house) + rng.uniform(-0.05, 0.3)
    return 0.17 * channels(np.exp(light)) * (1 + fields.tinted(warmth, rgb(1, 0, -0.7))).clip(0.2)


def _site(rng: Rng, size: int, centre: np.ndarray, side: float) -> np.ndarray:
    """The flat indices of a road's ground, or a block's."""
    site = np.zeros((size, size), np.uint8)
    if rng.random() < ROAD_CHANCE:
        steps = rng.normal(0, side, 2) + rng.normal(0, side / 3, (4, 2))
        line(site, centre + np.cumsum(steps, 0), 1, rng.uniform(1.5, 4))
    else:
        corners = cv2.boxPoints((centre.tolist(), (side, max(side * rng.uniform(0.25, 1), 2.5)), rng.uniform(0, 180)))
        cv2.fillPoly(site, [np.round(corners + rng.normal(0, side / 8, (4, 2))).astype(np.int32)], 1)
    return np.flatnonzero(site)


def _cover(rng: Rng, patches: np.ndarray) -> np.ndarray:
    """How much of each of a site's pixels is covered, given noise there. A building site is dug up in patches."""
    ragged = step(patches, rng.uniform(-1.2, 0.2), 1.0) if rng.random() < RAGGED_CHANCE else np.ones_like(patches)
    return rng.uniform(0.15, 0.95) * ragged[:, None]


def _surface(rng: Rng, houses: np.ndarray) -> np.ndarray:
    """What covers a site, given the roofs that houses there would have."""
    kind, mottle = pick(rng, SURFACES), (houses / 0.17) ** rng.uniform(0.1, 0.7)
    if kind == "houses":
        return houses * rng.uniform(1, 2.5)
    if kind == "soil":
        return mottle * rng.uniform(0.3, 0.7) * rgb(1, rng.uniform(0.7, 0.95), rng.uniform(0.5, 0.8))
    level = log_uniform(rng, 0.35, 1.2) if kind == "roof" else rng.uniform(0.03, 0.12)
    return mottle * level * np.exp(rng.normal(0, 0.08, 3))


def _land(rng: Rng, material: Material, recipe: Recipe, size: int, house: float) -> tuple[list[np.ndarray], np.ndarray]:
    """Fields, houses and streets at both times, and the height of each place. Crops and glints differ."""
    shape = (size, size)
    built = step(fields.fractal_noise(rng, shape, log_uniform(rng, 25, 90)), rng.uniform(-2.2, 0.4), 0.5)
    plots, streets = fields.segments(rng, material.crop(rng, shape), 90), np.zeros(shape, np.float32)
    for _ in range(int(log_uniform(rng, 10, 200))):
        way = rng.normal(0, size * log_uniform(rng, 0.03, 0.3), 2)
        line(streets, rng.uniform(0, size, 2) + np.outer([-1, 1], way), 1, log_uniform(rng, 1, 3))
    crops, roofs = FIELD_COLOURS[rng.integers(len(FIELD_COLOURS), size=256)], _roofs(rng, shape, house)
    roofs = roofs * material.texture(rng, shape, rgb(1, 1, 1), rng.uniform(0.15, 0.5)).clip(0.2)
    grain, glint = material.texture(rng, shape, rgb(1, 1, 1), 0.3), log_uniform(rng, 0.15, 0.5)
    parks = 0.8 * step(fields.fractal_noise(rng, shape, log_uniform(rng, 5, 20)), rng.uniform(0.9, 2), 0.6)
    images, asphalt = [], rng.uniform(0.06, 0.25) * rgb(1, 1, 1)
    for _ in range(2):
        season = FIELD_COLOURS[rng.integers(len(FIELD_COLOURS), size=256)]
        colours = crops + (season - crops) * (recipe.light**0.5 * rng.random((256, 1)) ** 2).astype(np.float32)
        ground = colours[plots] * grain * channels(1 + 0.1 * smooth_noise(rng, shape, 3))
        town = blend(ground, roofs * channels(np.exp(glint * smooth_noise(rng, shape, house))), built)
        town = blend(town, FIELD_COLOURS[rng.choice(TREE_COLOURS)] * grain, parks)
        images.append(blend(town, asphalt, 0.8 * streets))
    return images, built * (1 - streets) * np.exp(0.6 * smooth_noise(rng, shape, 1.5 * house))


def _river(rng: Rng, size: int) -> np.ndarray:
    water, heading = np.zeros((size, size), np.float32), rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.25, 24))
    course = np.cumsum(np.c_[np.cos(heading), np.sin(heading)], 0) * size / 12
    line(water, course - course[12] + rng.uniform(0, size, 2), 1, size * log_uniform(rng, 0.015, 0.09))
    return water


def _long_shadows(towers: np.ndarray, way: np.ndarray, size: int) -> np.ndarray:
    shadows = np.zeros((size, size), np.float32)
    for index, foot in enumerate(towers):
        line(shadows, foot + np.outer([0, 1], way), 1, 3 + index % 5)
    return shadows


def _clouded(rng: Rng, image: np.ndarray) -> np.ndarray:
    shape = image.shape[:2]
    cloud = step(fields.fractal_noise(rng, shape, log_uniform(rng, 25, 70)), rng.uniform(1.5, 2.2), rng.uniform(0.5, 1))
    shadow = blur(fields.shifted(cloud, *rng.normal(0, len(image) / 5, 2)), 1.5)
    return blend(image * channels(1 - 0.85 * shadow), rng.uniform(0.6, 1.5) * rgb(1, 1, 1), cloud**1.5)


def town(rng: Rng, material: Material, recipe: Recipe, size: int) -> World:
    """Crops, water, shadows and clouds differ between the times, which is no change. It is stretched as a raster is."""
    shape, house = (size, size), rng.uniform(1.3, 3.2)
    images, heights = _land(rng, material, recipe, size, house)
    new_roofs, changed, later = _roofs(rng, shape, house).reshape(-1, 3), np.zeros(shape, bool), rng.integers(2)
    estates, lasting = rng.uniform(0, size, (rng.integers(2, 8), 2)), int(log_uniform(rng, 60, 600))
    patches, glint = smooth_noise(rng, shape, 1.5 * house).ravel(), rng.uniform(0.05, 0.2)
    for index in range(lasting + SITES_A_CHANGE * recipe.changes):
        centre = rng.normal(rng.choice(estates), size / 12) if rng.random() < 0.7 else rng.uniform(0, size, 2)
        site = _site(rng, size, centre, log_uniform(rng, 4, 14 + 30 * recipe.change_size))
        surface, cover = _surface(rng, new_roofs[site]), _cover(rng, patches[site])
        for image in images if index < lasting else [images[later if rng.random() < 0.75 else 1 - later]]:
            pixels = image.reshape(-1, 3)
            added = cover * (surface * np.exp(rng.normal(0, glint)) - pixels[site])
            pixels[site] += added
        if index >= lasting and site.size and abs(added.mean()) > LEAST_CHANGE:
            changed.flat[site] = True
    water = _river(rng, size) if rng.random() < RIVER_CHANCE else np.zeros(shape, np.float32)
    seen: list[np.ndarray] = []
    softness, towers = rng.uniform(0.55, 0.95), rng.uniform(0, size, (rng.integers(25), 2))
    for image in images:
        way = np.array([rng.normal(-0.3, 0.2), -1]) * log_uniform(rng, 1, 1 + 5 * recipe.light)
        shade = np.maximum.reduce([fields.shifted(heights, *(part * way)) - 0.6 * part for part in (0.5, 1)]) - heights
        image = image * channels(1 - min(3 * recipe.light, 1) * rng.uniform(0.3, 0.8) * step(shade, 0.2, 0.4))
        image = image * channels(1 - 0.8 * _long_shadows(towers, 4 * way, size)) if recipe.light else image
        if recipe.light or not seen:
            colour = rng.dirichlet(np.full(len(WATER_COLOURS), 0.4)).astype(np.float32) @ WATER_COLOURS
        image = blend(image, colour, water)
        image = _clouded(rng, image) if recipe.light and rng.random() < CLOUD_CHANCE else image
        seen.append(blur(image, softness))
    # People outline a site generously.
    changed = cv2.dilate((changed & (water == 0)).view(np.uint8), np.ones((2, 2), np.uint8)) > 0
    stretches = stretches_of(*(Survey(x[::3, ::3].reshape(-1, 3).T, x.dtype, is_map=True) for x in seen))
    before, after = (
        stretch.apply(np.moveaxis(x, -1, 0)) / np.float32(255) for stretch, x in zip(stretches, seen, strict=True)
    )
    return World((before, after), np.full(shape, SOLID), changed=changed)


def resampled(rng: Rng, material: Material, recipe: Recipe, size: int) -> World:
    """One acquisition on two grids. A glint far above white spreads when it is resampled, which is no change."""
    side = round(size / rng.uniform(1, LARGEST_ENLARGEMENT))
    world = town(rng, material, recipe._replace(light=0.0), side)
    assert world.changed is not None
    first = rng.uniform(1, 1.8) * world.backgrounds[0]
    second = np.where(
        world.changed[..., None], first.mean() / world.backgrounds[0].mean() * world.backgrounds[1], first
    )
    glints = np.zeros((side, side), np.float32)
    places = rng.integers(glints.size, size=int(log_uniform(rng, 5, 150)))
    glints.flat[places] = rng.lognormal(0.8, 0.9, len(places))
    images = [(image + channels(blur(glints, 0.35))).astype(np.float32) for image in (first, second)]
    time, shift = rng.integers(2), rng.uniform(-0.5, 0.5, 2)
    images[time] = blur(fields.shifted(images[time], *shift), rng.uniform(0.3, 0.9))
    before, after = (cv2.resize(image.clip(0, 1), (size, size)) for image in images)
    changed = cv2.resize(world.changed.astype(np.float32), (size, size)) > 0.5
    return World((before, after), np.full((size, size), SOLID), changed=changed)
