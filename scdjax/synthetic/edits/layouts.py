"""Worlds of photos and things: one photo, a cluttered collage, or a street."""

import cv2
import numpy as np

from scdjax.synthetic.edits import objects
from scdjax.synthetic.edits.fields import Rng, blur, grey, grid, log_uniform, paint_colour, pick, resize, rgb
from scdjax.synthetic.edits.material import Material
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.synthetic.edits.structures import structure
from scdjax.synthetic.edits.weather import sky
from scdjax.synthetic.edits.world import BOTH, GROUND, SKY, SOLID, Thing, World

EDITS = {"object": 0.6, "moved": 0.11, "replaced": 0.11, "cloned": 0.11, "inpainted": 0.07}
SMALLEST_CHANGE = 4  # pixels
STREET_CHANGE_SCALE = 1.8  # whole buildings come and go
HARMONISED_CHANCE = 0.65  # the same for things that stay and things that change


def _sky_of(photo: np.ndarray) -> np.ndarray:
    """Smooth, bright or blue areas that reach the top of the photo."""
    light = grey(photo)
    smooth = blur(np.abs(light - blur(light, 1.5)), 1.0) < 0.012
    skylike = smooth & (photo[..., 2] > 0.45) & (photo[..., 2] > photo[..., 0] - 0.03)
    _, labels = cv2.connectedComponents(skylike.astype(np.uint8))
    at_top = np.bincount(labels[0], minlength=labels.max() + 1) > photo.shape[1] / 8
    at_top[0] = False
    found = cv2.morphologyEx(at_top[labels].astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    _, rest = cv2.connectedComponents(1 - found)
    sky = ~np.isin(rest, rest[-1][rest[-1] > 0])  # what does not stand on the ground is a cloud
    return sky & (sky.mean() < 0.65)


def _thing(rng: Rng, world: World, sprite: np.ndarray, centre: np.ndarray, times: tuple[int, ...] = BOTH) -> Thing:
    height, width = sprite.shape[:2]
    left, top = int(centre[0] - width / 2), int(centre[1] - height / 2)
    surroundings = world.backgrounds[0][max(top, 0) : max(top + height, 1), max(left, 0) : max(left + width, 1)]
    if surroundings.size and rng.random() < HARMONISED_CHANCE:
        sprite = objects.harmonised(rng, sprite, surroundings)
    return Thing(sprite, left, top, times)


def _scatter(rng: Rng, material: Material, world: World, count: int) -> None:
    size = len(world.regions)
    for _ in range(count):
        sprite = objects.loose_object(rng, material, max(int(size * log_uniform(rng, 0.06, 0.6)), SMALLEST_CHANGE))
        world.things.append(_thing(rng, world, sprite, rng.uniform(0, size, 2)))


def change_sides(rng: Rng, recipe: Recipe, size: int) -> list[int]:
    """The side of each change in pixels: the recipe's for the first, and smaller for the rest."""
    shares = [rng.uniform(0.2, 1) if index else 1 for index in range(recipe.changes)]
    return [max(int(share * recipe.change_size * size), SMALLEST_CHANGE) for share in shares]


def _own_patch(rng: Rng, background: np.ndarray, side: int, inpaint: bool) -> tuple[np.ndarray, np.ndarray]:
    """A sprite cut from the background, or one that paints a part of it out; and the centre of that part."""
    height, width = objects.oblong(rng, min(side, len(background)))
    top, left = rng.integers(len(background) - height + 1), rng.integers(len(background) - width + 1)
    patch = objects.segment(rng, background[top : top + height, left : left + width])
    if inpaint:
        small = resize(patch, (min(height, 32), min(width, 32)))
        hole = (small[..., 3] > 0.1).astype(np.uint8)
        filled = cv2.inpaint((255 * small[..., :3].clip(0, 1)).astype(np.uint8), hole, 3, cv2.INPAINT_TELEA)
        patch[..., :3] = resize(filled, patch.shape) / 255
    return patch, np.array([left + width / 2, top + height / 2])


def _add_changes(rng: Rng, material: Material, world: World, recipe: Recipe) -> None:
    size = len(world.regions)
    for side in change_sides(rng, recipe, size):
        edit, time, centre = pick(rng, EDITS), int(rng.integers(2)), rng.uniform(0.05, 0.95, 2) * size
        if edit in ("cloned", "inpainted"):
            sprite, source = _own_patch(rng, world.backgrounds[0], side, edit == "inpainted")
            left, top = (source if edit == "inpainted" else centre) - np.array(sprite.shape[1::-1]) / 2
            world.things.append(Thing(sprite, int(left), int(top), (time,)))
            continue
        added = [_thing(rng, world, objects.loose_object(rng, material, side), centre, (time,))]
        if edit == "moved":
            angle, distance = rng.uniform(0, 2 * np.pi), rng.uniform(0.8, 2) * side + 20
            left, top = added[0].left + distance * np.cos(angle), added[0].top + distance * np.sin(angle)
            added.append(Thing(added[0].sprite, int(left), int(top), (1 - time,)))
        if edit == "replaced":
            added.append(_thing(rng, world, objects.loose_object(rng, material, side), centre, (1 - time,)))
        depth = len(world.things) if rng.random() < 0.7 else rng.integers(len(world.things) + 1)
        world.things[depth:depth] = added


def photo(rng: Rng, material: Material, recipe: Recipe, size: int) -> World:
    crops = [material.crop(rng, (size, size), closest=0.4) for _ in range(2)]
    image = max(crops, key=lambda crop: cv2.norm(cv2.Laplacian(grey(crop), -1), cv2.NORM_L1))  # the more detailed
    world = World((image, image), np.where(_sky_of(image), SKY, SOLID), outdoors=rng.random() < 0.75)
    _scatter(
        rng,
        material,
        world,
        int(rng.integers(3, 8) if recipe.motion in ("parallax", "step", "stride") else rng.integers(3)),
    )
    _add_changes(rng, material, world, recipe)
    return world


def paving(rng: Rng, material: Material, shape: tuple[int, int], colour: np.ndarray) -> np.ndarray:
    """A textured ground with stripes, from above."""
    if material.grounds and rng.random() < 0.5:
        flat = material.crop(rng, shape, closest=0.8, among=material.grounds)
    else:
        flat = material.texture(rng, shape, colour, log_uniform(rng, 0.04, 0.35))
    for _ in range(rng.integers(6)):
        ends = np.c_[rng.uniform(0, shape[1]) + rng.normal(0, shape[1] / 8, 2), [0, shape[0]]]
        objects.line(flat, ends, paint_colour(rng, 0.2), log_uniform(rng, 1, 12))
    return flat


def _floor(rng: Rng, material: Material, shape: tuple[int, int], colour: np.ndarray) -> np.ndarray:
    """Paving in perspective."""
    flat, (x, y) = paving(rng, material, shape, colour), grid(shape)
    depth = 1 / (y / shape[0] + rng.uniform(0.15, 0.8))
    across = (x - shape[1] * rng.random()) * depth + shape[1] / 2
    return cv2.remap(flat, across, depth * shape[0], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def collage(rng: Rng, material: Material, recipe: Recipe, size: int) -> World:
    """A room or a desk: a back wall with panels, a floor, and clutter."""
    image, regions = material.crop(rng, (size, size)), np.full((size, size), SOLID)
    for _ in range(rng.integers(5)):
        top, left = rng.integers(size - 8, size=2)
        panel = image[top : top + int(rng.integers(8, size)), left : left + int(rng.integers(8, size // 2))]
        panel[:] = material.texture(rng, panel.shape, paint_colour(rng), log_uniform(rng, 0.02, 0.3))
    edge = int(size * rng.uniform(0, 0.7))
    image[edge:], regions[edge:] = _floor(rng, material, (size - edge, size), 0.15 + 0.8 * paint_colour(rng)), GROUND
    world = World((image, image), regions)
    _scatter(rng, material, world, int(rng.integers(5, 18)))
    _add_changes(rng, material, world, recipe)
    return world


def street(rng: Rng, material: Material, recipe: Recipe, size: int) -> World:
    """A skyline between sky and ground. What changes is of the same kinds as what stays."""
    horizon = int(size * rng.uniform(0.35, 0.75))
    image, regions = sky(rng, (size, size)), np.full((size, size), SKY)
    earth = rng.uniform(0.28, 0.6) * (rgb(1, 1, 1) if rng.random() < 0.65 else rgb(rng.uniform(0.7, 1.1), 1, 0.6))
    image[horizon:], regions[horizon:] = _floor(rng, material, (size - horizon, size), earth), GROUND
    ridge = np.interp(np.arange(size), np.linspace(0, size, 5), rng.uniform(0, log_uniform(rng, 0.03, 0.5), 5) * size)
    hills = (grid((size, size))[1] > horizon - ridge - rng.normal(0, 0.7, size)) & (regions == SKY)
    image[hills], regions[hills] = material.texture(rng, (size, size), 0.8 * earth, 0.3)[hills], SOLID
    world = World((image, image), regions, outdoors=True, horizon=horizon)
    spread = log_uniform(rng, 0.1, 1) * (size - horizon)  # how far down the frame structures stand

    def stand(side: int, x: float, times: tuple[int, ...]) -> None:
        built = rng.random() < (0.85 if side > size / 6 else 0.4)
        sprite = (structure if built else objects.loose_object)(rng, material, side)
        foot = horizon + 2 + 0.12 * side + rng.random() * (spread if built else 0.7 * (size - horizon))
        world.things.append(Thing(sprite, int(x - sprite.shape[1] / 2), int(foot - len(sprite)), times))

    tallest = log_uniform(rng, 0.18, 0.7) * size
    for _ in range(int(rng.uniform(2, 6) * size / tallest)):
        stand(max(int(tallest * log_uniform(rng, 0.25, 1)), SMALLEST_CHANGE), rng.uniform(0, size), BOTH)
    larger = recipe._replace(change_size=min(STREET_CHANGE_SCALE * recipe.change_size, 0.8))
    for side in change_sides(rng, larger, size):
        x, time = rng.uniform(0, size), int(rng.integers(2))
        stand(side, x, (time,))
        if rng.random() < 0.45:
            stand(max(int(side * rng.uniform(0.5, 1)), SMALLEST_CHANGE), x + rng.normal(0, side / 5), (1 - time,))
    world.things.sort(key=lambda thing: thing.top + len(thing.sprite))
    return world
