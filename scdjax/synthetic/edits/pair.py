"""From a recipe to a pair: a world, its light and weather at each time, the camera's motion, and the sensor."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from scdjax.errors import UserError
from scdjax.images.masks import IGNORE
from scdjax.synthetic.edits import layouts, light, likeness, motion, sensor, surfaces, weather
from scdjax.synthetic.edits.fields import Rng, blend, blur, resize
from scdjax.synthetic.edits.material import Material
from scdjax.synthetic.edits.rearranged import rearranged
from scdjax.synthetic.edits.recipe import BROAD, Mix, Recipe, draw_recipe
from scdjax.synthetic.edits.town import resampled, town
from scdjax.synthetic.edits.traced import traced
from scdjax.synthetic.edits.world import SKY, SOLID, View, World, change_mask, draw_sun, view

WORLDS = {
    "photo": layouts.photo,
    "collage": layouts.collage,
    "street": layouts.street,
    "drawing": surfaces.drawing,
    "land": surfaces.land,
    "mural": surfaces.mural,
    "rebuilt": likeness.rebuilt,
    "town": town,
    "resampled": resampled,
    "rearranged": rearranged,
    "worn": surfaces.worn,
}
SMALLEST_SIZE = 64
BINARY_SCAN_CHANCE = 0.75  # a drawing that stays black and white, which no light can alter
SHARED_GRADE_CHANCE = 0.5  # both photos are dull, dark or tinted alike
# Scenes that bring light of their own, or whose changes are too fine to survive it, get this share of the strength.
RELIGHTING = {"traced": 0.4, "land": 0.6, "town": 0.4, "mural": 0.6, "worn": 0.6, "resampled": 0.4, "drawing": 0.5}


class EditedPair(NamedTuple):
    """Two uint8 RGB photos, the mask in the frame of `before` (1 change, 0 none, 255 ignored), and what was drawn."""

    before: np.ndarray
    after: np.ndarray
    mask: np.ndarray
    kind: str


def edited_pair(photos: Sequence[Path], seed: int, size: int = 384, mix: Mix = BROAD) -> EditedPair:
    """A training pair from a mix of regimes in `recipe.py`.

    Args:
        photos: the source pictures. A PNG with transparency is used as a cut-out object.
        seed: with the same photos in the same order, it decides the pair.
        size: the side of the square photos, in pixels.
        mix: the chances of each kind of scene, change, light and motion.

    Example:
        >>> before, after, mask, kind = edited_pair(sorted(Path("photos").iterdir()), seed=0)
    """
    return render_pair(photos, draw_recipe(np.random.default_rng([seed, 1]), mix), seed, size)


def render_pair(photos: Sequence[Path], recipe: Recipe, seed: int, size: int = 384) -> EditedPair:
    """Like `edited_pair`, for a chosen recipe."""
    if size < SMALLEST_SIZE:
        raise UserError(f"An edited pair needs a size of at least {SMALLEST_SIZE}, not {size}.")
    layout, lighting, moving, recording = np.random.default_rng(seed).spawn(4)
    enlargement = sensor.draw_enlargement(recording)
    if recipe.scene == "drawing" and layout.random() < BINARY_SCAN_CHANCE:
        recipe = recipe._replace(light=0.0)
    if recipe.scene in RELIGHTING:
        enlargement = enlargement**0.6 if recipe.scene in ("land", "town") else 1.0
    strength, effects = recipe.light * RELIGHTING.get(recipe.scene, 1), set()

    direction = None
    if recipe.scene == "traced":
        *frames, mask = traced(layout, recipe, size)
        mask = cv2.resize(mask, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
        images = [resize(frame, mask.shape).astype(np.float32) / 255 for frame in frames]
        world = World((images[0], images[1]), np.full(mask.shape, SOLID), outdoors=True)
        views = [view(world, time) for time in (0, 1)]
    else:
        world = WORLDS[recipe.scene](layout, Material(photos), recipe, size)
        if recipe.motion == "parallax":
            motion.add_parallax(moving, world)
        elif recipe.motion in motion.STEPS:
            direction = motion.add_parallax(moving, world, motion.STEPS[recipe.motion])
        sun = draw_sun(lighting)
        suns = (sun, draw_sun(lighting) if recipe.light > 0.25 else sun) if recipe.shadows else (None, None)
        views = [view(world, time, suns[time], parallax=time == 1) for time in (0, 1)]
        mask = change_mask(world, *views)
        if recipe.likeness:
            views = likeness.made_alike(layout, views, mask == 1, recipe.likeness)

    images = []
    for seen in views:
        drawn = weather.draw_effects(lighting, strength) if world.outdoors else []
        drawn = [effect for effect in drawn if effect != "wet" or world.horizon is not None]
        images.append(_lit(lighting, world, seen, drawn, strength) if strength else seen.image)
        effects.update(drawn)
    if recipe.noise and recipe.scene != "drawing" and lighting.random() < SHARED_GRADE_CHANCE:
        grade = lighting.integers(2**31)
        images = [light.graded(np.random.default_rng(grade), image, 0.8 - 0.6 * strength) for image in images]
    for seen, image in zip(views, images, strict=True):
        mask[(mask == 1) & (seen.owners != SKY) & light.washed_out(seen.image, image)] = IGNORE
    images[1], in_view = motion.moved(moving, images[1], recipe.motion, direction)
    mask[~in_view] = IGNORE
    noise = recipe.noise * (0.15 if recipe.scene == "drawing" and not strength else 1)
    before, after = (sensor.recorded(recording, image, noise, enlargement) for image in images)
    return EditedPair(before, after, mask, " ".join([recipe.describe(), *sorted(effects)]))


def _lit(rng: Rng, world: World, seen: View, effects: list[str], strength: float) -> np.ndarray:
    image, owners = seen
    if world.outdoors:
        image = weather.on_surfaces(rng, image, owners, world.horizon, effects, strength)
    image = light.relit(rng, image, owners, strength)
    if (owners == SKY).any():
        other_sky = world.outdoors and rng.random() < 3 * strength
        sky = weather.sky(rng, owners.shape) if other_sky else seen.image
        image = blend(image, sky, blur((owners == SKY).astype(np.float32), 0.6))
    return light.graded(rng, weather.in_the_air(rng, image, owners, effects, strength), strength)
