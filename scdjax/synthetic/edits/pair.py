"""From a recipe to a pair: a world, its light and weather at each time, the camera's motion, and the sensor."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scdjax.errors import UserError
from scdjax.images.masks import IGNORE
from scdjax.synthetic.edits import layouts, light, likeness, motion, sensor, surfaces, weather
from scdjax.synthetic.edits.fields import Rng, blend, blur
from scdjax.synthetic.edits.filming import ORBITS, film
from scdjax.synthetic.edits.material import Material
from scdjax.synthetic.edits.rearranged import rearranged
from scdjax.synthetic.edits.recipe import BROAD, Mix, Recipe, draw_recipe
from scdjax.synthetic.edits.stages import STAGES
from scdjax.synthetic.edits.town import resampled, town
from scdjax.synthetic.edits.world import SKY, View, change_mask, draw_sun, view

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
FINE_SCENES = {"land": 0.6, "town": 0.1, "mural": 0.6, "worn": 0.6, "resampled": 0.4, "drawing": 0.5}
RELIGHTING = FINE_SCENES | {"table": 0.6, "avenue": 0.65}
RESTLESS_CHANCE = 0.3  # some of the scene is water or grass in the wind, whatever the light


class EditedPair(NamedTuple):
    """Two uint8 RGB photos, the mask in the frame of `before` (1 change, 0 none, 255 ignored), and what was drawn."""

    before: np.ndarray
    after: np.ndarray
    mask: np.ndarray
    kind: str
    arrived: np.ndarray | None = None
    """If the camera went far: what only the second photo has, in its own frame. `mask` then lacks it."""


def edited_pair(photos: Sequence[Path], seed: int, size: int = 384, mix: Mix = BROAD) -> EditedPair:
    """A training pair from a mix of regimes in `recipe.py`.

    Args:
        photos: the source pictures. A PNG with transparency is used as a cut-out object.
        seed: with the same photos in the same order, it decides the pair.
        size: the side of the square photos, in pixels.
        mix: the chances of each kind of scene, change, light and motion.

    Example:
        >>> pair = edited_pair(sorted(Path("photos").iterdir()), seed=0)
    """
    return render_pair(photos, draw_recipe(np.random.default_rng([seed, 1]), mix), seed, size)


class _Scene(NamedTuple):
    """Both times before light and weather."""

    views: list[View]
    mask: np.ndarray
    outdoors: bool
    horizon: int | None
    step_direction: np.ndarray | None = None
    arrived: np.ndarray | None = None


def _painted(rng: Rng, material: Material, recipe: Recipe, size: int) -> _Scene:
    layout, lighting, moving = rng.spawn(3)
    world, direction = WORLDS[recipe.scene](layout, material, recipe, size), None
    if recipe.motion == "parallax":
        motion.add_parallax(moving, world)
    elif recipe.motion in motion.STEPS:
        direction = motion.add_parallax(moving, world, motion.STEPS[recipe.motion])
    sun = draw_sun(lighting)
    suns = (sun, draw_sun(lighting) if recipe.light > 0.25 else sun) if recipe.shadows else (None, None)
    views = [view(world, time, suns[time], parallax=time == 1) for time in (0, 1)]
    return _Scene(views, change_mask(world, *views), world.outdoors, world.horizon, direction)


def _traced(rng: Rng, material: Material, recipe: Recipe, size: int) -> _Scene:
    stage = STAGES[recipe.scene](rng, material, recipe, size)
    first, second = film(rng, stage, recipe, size)
    far = recipe.motion in ORBITS and recipe.motion != "parallax"
    mask = first.changed if far else first.changed | second.changed
    horizon, arrived = first.horizon if stage.outdoors else None, second.changed if far else None
    return _Scene([first.view, second.view], mask.astype(np.uint8), stage.outdoors, horizon, arrived=arrived)


def render_pair(photos: Sequence[Path], recipe: Recipe, seed: int, size: int = 384) -> EditedPair:
    """Like `edited_pair`, for a chosen recipe."""
    if size < SMALLEST_SIZE:
        raise UserError(f"An edited pair needs a size of at least {SMALLEST_SIZE}, not {size}.")
    layout, lighting, moving, recording = np.random.default_rng(seed).spawn(4)
    enlargement = sensor.draw_enlargement(recording)
    if recipe.scene == "drawing" and layout.random() < BINARY_SCAN_CHANCE:
        recipe = recipe._replace(light=0.0)
    if recipe.scene in FINE_SCENES:
        enlargement = enlargement**0.45 if recipe.scene in ("land", "town") else 1.0
    strength, effects = recipe.light * RELIGHTING.get(recipe.scene, 1), set()
    scene = (_traced if recipe.scene in STAGES else _painted)(layout, Material(photos), recipe, size)
    views, mask = scene.views, scene.mask
    if recipe.likeness:
        views = likeness.made_alike(layout, views, mask == 1, recipe.likeness)

    images = []
    for seen in views:
        drawn = weather.draw_effects(lighting, recipe.light) if scene.outdoors else []
        drawn = [effect for effect in drawn if effect != "wet" or scene.horizon is not None]
        images.append(_lit(lighting, scene, seen, drawn, strength) if strength else seen.image)
        effects.update(drawn)
    if scene.outdoors and recipe.noise and lighting.random() < RESTLESS_CHANCE:
        images[1] = weather.restless(lighting, images[1])
    if recipe.noise and recipe.scene not in ("drawing", "town") and lighting.random() < SHARED_GRADE_CHANCE:
        grade = lighting.integers(2**31)
        images = [light.graded(np.random.default_rng(grade), image, 0.8 - 0.6 * strength) for image in images]
    for seen, image in zip(views, images, strict=True):
        mask[(mask == 1) & (seen.owners != SKY) & light.washed_out(seen.image, image)] = IGNORE
    if scene.arrived is None:
        images[1], in_view = motion.moved(moving, images[1], recipe.motion, scene.step_direction)
        mask[~in_view] = IGNORE
    noise = recipe.noise * (0.15 if recipe.scene == "drawing" and not strength else 1)
    before, after = sensor.recorded_pair(recording, images, noise, enlargement, zooms=recipe.scene not in FINE_SCENES)
    return EditedPair(before, after, mask, " ".join([recipe.describe(), *sorted(effects)]), scene.arrived)


def _lit(rng: Rng, scene: _Scene, seen: View, effects: list[str], strength: float) -> np.ndarray:
    image, owners = seen
    if scene.outdoors:
        image = weather.on_surfaces(rng, image, owners, scene.horizon, effects, strength)
    image = light.relit(rng, image, owners, strength)
    if (owners == SKY).any():
        other_sky = scene.outdoors and rng.random() < 3 * strength
        sky = weather.sky(rng, owners.shape) if other_sky else seen.image
        image = blend(image, sky, blur((owners == SKY).astype(np.float32), 0.6))
    return light.graded(rng, weather.in_the_air(rng, image, owners, effects, strength), strength)
