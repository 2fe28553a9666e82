"""A town from orbit, where a house is a pixel or two and a change is a patch of brighter or darker ground."""

import cv2
import numpy as np

from scdjax.synthetic.edits import fields
from scdjax.synthetic.edits.fields import Rng, blend, blur, channels, log_uniform, paint_colour, rgb, smooth_noise
from scdjax.synthetic.edits.material import Material
from scdjax.synthetic.edits.objects import line
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.synthetic.edits.surfaces import CROP_COLOURS
from scdjax.synthetic.edits.world import SOLID, World

LARGEST_ENLARGEMENT = 2.3
SITES_A_CHANGE = 5
ROAD_CHANCE = 0.15
BRIGHTER_CHANCE = 0.8
REPAINTED_CHANCE = 0.35


def _roofs(rng: Rng, shape: tuple[int, int], house: float) -> np.ndarray:
    light = np.exp(rng.uniform(0.3, 0.6) * smooth_noise(rng, shape, house) + 0.2 * smooth_noise(rng, shape, 4 * house))
    warmth = rng.uniform(0.05, 0.2) * smooth_noise(rng, shape, house) + rng.uniform(0, 0.2)
    return rng.uniform(0.25, 0.45) * channels(light) * (1 + fields.tinted(warmth, rgb(1, 0, -0.7)))


def _site(rng: Rng, size: int, side: float) -> np.ndarray:
    """The ground of a new road, or of a block."""
    site, centre = np.zeros((size, size), np.uint8), rng.uniform(0, size, 2)
    if rng.random() < ROAD_CHANCE:
        steps = rng.normal(0, side, 2) + rng.normal(0, side / 4, (4, 2))
        line(site, centre + np.cumsum(steps, 0), 1, rng.uniform(1.5, 4))
    else:
        corners = cv2.boxPoints((centre.tolist(), (side, max(side * rng.uniform(0.3, 1), 2.5)), rng.uniform(0, 180)))
        cv2.fillPoly(site, [np.round(corners + rng.normal(0, side / 10, (4, 2))).astype(np.int32)], 1)
    return site


def town(rng: Rng, material: Material, recipe: Recipe, size: int) -> World:
    """Between the times the fields change colour and each roof glints in its own way, which is no change."""
    shape, house = (size, size), rng.uniform(1.3, 3.5)
    built = fields.step(fields.fractal_noise(rng, shape, log_uniform(rng, 25, 90)), rng.uniform(-1.2, 0.6), 0.5)
    plots = fields.segments(rng, material.crop(rng, shape), 60)
    crops, roofs = CROP_COLOURS[rng.integers(len(CROP_COLOURS), size=256)], _roofs(rng, shape, house)
    grain, glint = material.texture(rng, shape, rgb(1, 1, 1), 0.25), rng.uniform(0.03, 0.16)
    images = []
    for _ in range(2):
        season = CROP_COLOURS[rng.integers(len(CROP_COLOURS), size=256)]
        colours = crops + (season - crops) * (recipe.light**0.5 * rng.random((256, 1)) ** 2).astype(np.float32)
        ground = colours[plots] * grain * channels(1 + 0.1 * smooth_noise(rng, shape, 3))
        images.append(blend(ground, roofs * channels(1 + glint * smooth_noise(rng, shape, house)), built))
    new_roofs, changed, later = _roofs(rng, shape, house), np.zeros(shape, bool), rng.integers(2)
    for index in range(SITES_A_CHANGE * recipe.changes + int(rng.integers(5, 40))):
        site, stays = (
            _site(rng, size, log_uniform(rng, 3, 10 + 60 * recipe.change_size)),
            index >= SITES_A_CHANGE * recipe.changes,
        )
        level = rng.uniform(0.55, 1) if rng.random() < BRIGHTER_CHANCE else rng.uniform(0.08, 0.2)
        colour = level * (0.7 * rgb(1, 0.95, 0.85) + 0.3 * paint_colour(rng))
        inside, cover, mottled = site > 0, rng.uniform(0.25, 1), rng.random()
        surface = colour * (1 - mottled) + mottled * level * new_roofs[inside] / new_roofs.mean()
        if rng.random() < REPAINTED_CHANCE:  # the same roofs, in another colour
            surface, cover = images[0][inside] * colour / colour.mean() * log_uniform(rng, 1.3, 2.2), 1.0
        for image in images if stays else [images[later if rng.random() < 0.85 else 1 - later]]:
            image[inside] += cover * (surface - image[inside])
        changed = changed & ~inside if stays else changed | inside
    # People outline a site generously.
    changed = cv2.dilate(changed.view(np.uint8), np.ones((2, 2), np.uint8)) > 0
    softness = rng.uniform(0.4, 0.8)
    return World((blur(images[0], softness), blur(images[1], softness)), np.full(shape, SOLID), changed=changed)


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
