"""Changes that look like what they replace, as real ones mostly do: one drab wall for another, a heap for a hedge."""

import numpy as np

from scdjax.synthetic.edits import layouts, objects
from scdjax.synthetic.edits.fields import Rng, blend, blur, channels, grey, log_uniform
from scdjax.synthetic.edits.material import Material
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.synthetic.edits.world import BOTH, SKY, Thing, View, World

STREET_CHANCE = 0.65
REPLACED_CHANCE = 0.6  # a changed patch shows one part of its photo before, and another after


def made_alike(rng: Rng, views: list[View], changed: np.ndarray, likeness: float) -> list[View]:
    """Both times are dulled, and where they differ, each takes on some of the other's colour and loses contrast."""
    dullness, sigma, flattening = likeness * rng.uniform(0.3, 0.9), log_uniform(rng, 5, 30), rng.uniform(0, 0.4)
    solid = [(seen.owners != SKY).astype(np.float32) for seen in views]
    images = [blend(v.image, channels(grey(v.image)), dullness * part) for v, part in zip(views, solid, strict=True)]
    where = changed * solid[0] * solid[1]
    weight = channels(blur(where, sigma) + 1e-3)
    levels = [blur(image * channels(where), sigma) / weight for image in images]
    common = (levels[0] + levels[1]) / 2
    return [
        View(blend(image, (common + (1 - flattening) * (image - level)).clip(0, 1), likeness * where), seen.owners)
        for image, level, seen in zip(images, levels, views, strict=True)
    ]


def rebuilt(rng: Rng, material: Material, recipe: Recipe, size: int) -> World:
    """A street or a photo with wide patches of real clutter. Some stay; others give way to more of the same."""
    kept = recipe._replace(changes=recipe.changes // 3, change_size=0.4 * recipe.change_size)
    world = (layouts.street if rng.random() < STREET_CHANCE else layouts.photo)(rng, material, kept, size)
    sources = [material.crop(rng, (size, 2 * size), closest=0.7) for _ in range(4)]
    sources = sorted(sources, key=lambda image: -np.abs(np.diff(grey(image), axis=1)).mean())[:2]

    def add(side: int, times: list[tuple[int, ...]]) -> None:
        source, width = sources[rng.integers(len(sources))], int(np.clip(1.5 * side, 8, size))
        x = rng.uniform(0, size)
        y = rng.uniform(0, size) if world.horizon is None else world.horizon + rng.uniform(-0.05, 0.25) * size
        for each in times:
            height = int(np.clip(side * rng.uniform(0.4, 1), 8, size))
            top, left = rng.integers(size - height + 1), rng.integers(2 * size - width + 1)
            patch = objects.segment(rng, source[top : top + height, left : left + width])
            world.things.append(Thing(patch, int(x - width / 2), int(y - 0.6 * height), each))

    for _ in range(rng.integers(1, 5)):
        add(int(size * log_uniform(rng, 0.15, 0.7)), [BOTH])
    for side in layouts.change_sides(rng, recipe, size)[:4]:
        add(side, [(0,), (1,)] if rng.random() < REPLACED_CHANCE else [(int(rng.integers(2)),)])
    return world
