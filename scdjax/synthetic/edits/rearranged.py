"""Things that moved before a fixed camera. Each has its match elsewhere in the other photo, yet is change."""

import numpy as np

from scdjax.synthetic.edits import layouts, objects
from scdjax.synthetic.edits.fields import Rng, log_uniform, paint_colour
from scdjax.synthetic.edits.material import Material
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.synthetic.edits.world import SOLID, Thing, World

PLAIN_CHANCE = 0.45
PANEL_CHANCE = 0.5  # a box, a book or a poster


def rearranged(rng: Rng, material: Material, recipe: Recipe, size: int) -> World:
    if rng.random() < PLAIN_CHANCE:
        ground = material.texture(rng, (size, size), 0.2 + 0.7 * paint_colour(rng, 0.15), log_uniform(rng, 0.002, 0.08))
        world = World((ground, ground), np.full((size, size), SOLID))
    else:
        world = (layouts.photo if rng.random() < 0.6 else layouts.collage)(
            rng, material, recipe._replace(changes=0), size
        )
    for side in layouts.change_sides(rng, recipe, size):
        if rng.random() < PANEL_CHANCE:
            shape = objects.oblong(rng, side)
            sprite = np.dstack([material.crop(rng, shape, closest=0.6), np.ones(shape, np.float32)])
        else:
            sprite = objects.loose_object(rng, material, side)
        for time in (0, 1):
            top, left = (int(rng.integers(size - length + 1)) for length in sprite.shape[:2])
            world.things.append(Thing(sprite, left, top, (time,)))
    return world
