"""Flat worlds whose changes are small: line drawings, land seen from above, and painted walls."""

import cv2
import numpy as np

from scdjax.synthetic.edits import fields
from scdjax.synthetic.edits.fields import Rng, blend, blur, channels, log_uniform, paint_colour, rgb, smooth_noise
from scdjax.synthetic.edits.material import Material
from scdjax.synthetic.edits.objects import box, line, outline, polygon
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.synthetic.edits.world import SOLID, World

CROP_COLOURS = np.array(
    [(0.2, 0.3, 0.14), (0.32, 0.4, 0.2), (0.5, 0.44, 0.3), (0.66, 0.6, 0.44), (0.34, 0.27, 0.2), (0.13, 0.2, 0.12)],
    "f4",
)
FAINTEST_FLAW = 0.025


def _flaw(rng: Rng, size: int, centre: np.ndarray, side: float) -> np.ndarray:
    """A speck or a short crooked stroke."""
    inside = np.zeros((size, size), np.uint8)
    if rng.random() < 0.35:
        steps = rng.normal(0, side / 4, 2) + rng.normal(0, side / 7, (4, 2))
        line(inside, centre + np.cumsum(steps, 0) - steps.sum(0) / 2, 1, rng.uniform(1, 2 + side / 8))
    else:
        window = inside[max(int(centre[1] - side / 2), 0) :, max(int(centre[0] - side / 2), 0) :]
        window = window[: int(side * rng.uniform(0.6, 1)) + 2, : int(side * rng.uniform(0.6, 1)) + 2]
        window[:] = outline(rng, window.shape)
    return inside > 0


def _flaw_side(rng: Rng, recipe: Recipe) -> float:
    return (6 + 28 * recipe.change_size**0.7) * rng.uniform(0.55, 1.2)


def _world(first: np.ndarray, second: np.ndarray, changed: np.ndarray, outdoors: bool = False) -> World:
    return World((first, second), np.full(changed.shape, SOLID), changed=changed, outdoors=outdoors)


def drawing(rng: Rng, material: Material, recipe: Recipe, size: int) -> World:
    """Tracks, pads and planes in black and white. Noise makes each scan's edges ragged in its own way."""
    copper, gauge = np.zeros((size, size), np.uint8), log_uniform(rng, 3, 20)
    for _ in range(rng.integers(3)):
        polygon(copper, box(*rng.uniform(-0.3, 1.3, 4) * size), 1)
    for _ in range(int(rng.uniform(0.15, 0.5) * size / gauge) + 1):
        angles = (2 * rng.integers(4) + np.cumsum(rng.integers(-1, 2, 4))) * np.pi / 4
        steps = np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(0.05, 0.35, (4, 1)) * size
        track, pad = rng.uniform(0, size, 2) + np.cumsum(steps, 0) - steps.sum(0) / 2, gauge * rng.uniform(2, 4)
        for ink, margin in ((0, 2 * gauge), (1, 0)):
            line(copper, track, ink, gauge * rng.uniform(0.6, 1.2) + margin)
            line(copper, [track[0]] * 2, ink, pad + margin)
            polygon(copper, box(*(track[-1] - (pad + margin) / 2), *(track[-1] + (pad + margin) / 2)), ink)
        line(copper, [track[0]] * 2, 0, pad * rng.uniform(0.3, 0.6))
    edges = np.argwhere(cv2.morphologyEx(copper, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))[:, ::-1]
    times = [copper, copper.copy()]
    for _ in range(recipe.changes):
        centre = edges[rng.integers(len(edges))] if len(edges) and rng.random() < 0.65 else rng.integers(size, size=2)
        flaw = _flaw(rng, size, centre, _flaw_side(rng, recipe))
        times[rng.integers(2)][flaw] = copper[flaw].sum() < flaw.sum() * rng.uniform(0.3, 0.7)
    scans, inverted = [], rng.random() < 0.7
    for board in times:
        scan = board.astype(np.float32)
        if recipe.noise:
            ragged = smooth_noise(rng, scan.shape, rng.uniform(1.5, 4)) * (0.03 + 0.1 * recipe.noise)
            level = (rng.uniform(0.3, 0.7) + ragged + 0.07 * smooth_noise(rng, scan.shape, 60)).clip(0.12, 0.85)
            scan = (blur(scan, 1.1) > level).astype(np.float32)
        scans.append(channels(1 - scan if inverted else scan))
    return _world(scans[0], scans[1], times[0] != times[1])


def _settlement(rng: Rng, image: np.ndarray, side: float, house: float) -> None:
    """Draws a road, or a group of buildings on perhaps cleared ground."""
    centre, angle = rng.uniform(0, len(image), 2), rng.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    square, pale = np.array(box(-0.5, -0.5, 0.5, 0.5)), rng.uniform(0.45, 0.85) * rgb(1, 0.96, 0.88)
    if rng.random() < 0.25:
        line(image, centre + np.cumsum(side * (turn[0] + rng.normal(0, 0.3, (4, 2))) / 2, 0), pale, house / 3)
        return
    if rng.random() < 0.35:
        polygon(image, centre + (square * side * rng.uniform(0.6, 1.1, (4, 2))) @ turn, pale)
    for _ in range(int(np.clip(0.35 * (side / house) ** 2, 1, 30))):
        place = np.round(rng.uniform(-0.5, 0.5, 2) * side / (1.4 * house)) * 1.4 * house
        roof = centre + (place + square * house * rng.uniform(0.6, 1.4, 2)) @ turn
        polygon(image, roof + max(house / 7, 1), rgb(0.08, 0.09, 0.1))
        polygon(image, roof, 0.15 + 0.85 * paint_colour(rng))


def land(rng: Rng, material: Material, recipe: Recipe, size: int) -> World:
    """Fields, woods and towns. With the light, each field takes another colour, which is no change."""
    shape, house = (size, size), log_uniform(rng, 3, 16)
    plots, count, angle = np.zeros(shape, np.uint8), int(rng.integers(20, 200)), rng.uniform(0, 90)
    for plot in range(1, count):
        sides = (rng.uniform(0.5, 2.5, 2) * size / count**0.5).tolist()
        polygon(plots, cv2.boxPoints((rng.uniform(0, size, 2).tolist(), sides, angle + rng.normal(0, 8))), plot)
    crops = CROP_COLOURS[rng.integers(len(CROP_COLOURS), size=count)]
    grain = material.texture(rng, shape, rgb(1, 1, 1), rng.uniform(0.08, 0.3))
    grain *= channels(1 + 0.1 * smooth_noise(rng, shape, 2))
    cover = fields.fractal_noise(rng, shape, 70) + smooth_noise(rng, shape, 1 + house / 2)
    woods = fields.step(cover, rng.uniform(0, 2), 0.5)
    old = np.zeros((size, size, 3), np.float32)
    for _ in range(int(log_uniform(rng, 6, 70))):
        _settlement(rng, old, size * log_uniform(rng, 0.03, 0.4), house)
    new = [np.zeros_like(old), np.zeros_like(old)]
    for _ in range(recipe.changes):
        _settlement(rng, new[rng.integers(2)], max(0.5 * size * recipe.change_size * rng.uniform(0.3, 1), house), house)
    images, softness = [], rng.uniform(0.5, 1.1)
    for built in new:
        season = CROP_COLOURS[rng.integers(len(CROP_COLOURS), size=count)]
        colours = crops + (season - crops) * (recipe.light**0.5 * rng.random((count, 1))).astype(np.float32)
        image = colours[plots] * channels(1 + 0.08 * recipe.light * fields.fractal_noise(rng, shape, 12))
        image = blend(image, rgb(0.08, 0.16, 0.08), woods)
        for layer in (old, built):
            image = blend(image, layer, (layer[..., 1] > 0).astype(np.float32))
        images.append(blur(image * grain, softness) if recipe.noise else image * grain)
    return _world(images[0], images[1], (new[0][..., 1] > 0) | (new[1][..., 1] > 0))


def mural(rng: Rng, material: Material, recipe: Recipe, size: int, depth: tuple[float, float] = (0.3, 0.9)) -> World:
    """Rough paint with old flaws, and new flakes, pits and cracks, which go a share `depth` of the way to bare wall."""
    shape = (size, size)
    image = material.crop(rng, shape)
    if rng.random() < 0.6:
        palette = np.array([0.1 + 0.9 * paint_colour(rng, 0.8) for _ in range(12)], np.float32)
        image = blend(image, blur(palette[fields.segments(rng, blur(image, 8), 12)], 0.8), np.full(shape, 0.88, "f4"))
    relief = smooth_noise(rng, shape, rng.uniform(1.5, 4), log_uniform(rng, 1, 10)) + fields.fractal_noise(
        rng, shape, 9
    )
    image = image * channels(1 + log_uniform(rng, 0.015, 0.09) * (relief.T if rng.random() < 0.5 else relief))
    plaster = rng.uniform(0.55, 0.9) * rgb(1, 0.96, 0.88)

    def damage(wall: np.ndarray) -> None:
        flaw = _flaw(rng, size, rng.integers(size, size=2), _flaw_side(rng, recipe) * rng.uniform(0.5, 1.2))
        paint = wall[flaw]
        beneath = plaster if rng.random() < 0.5 else 0.25 * paint
        wall[flaw] = paint + (beneath - paint) * (rng.uniform(*depth) * rng.uniform(0.6, 1.1, (len(paint), 1)))
        rim = flaw & ~np.roll(flaw, 1, 0)
        wall[rim] *= 0.7

    for _ in range(rng.integers(25)):
        damage(image)
    times = [image, image.copy()]
    for _ in range(2 * recipe.changes):
        damage(times[rng.integers(2)])
    return _world(times[0], times[1], cv2.absdiff(*times).sum(2) > FAINTEST_FLAW)


def worn(rng: Rng, material: Material, recipe: Recipe, size: int) -> World:
    """A mural whose new flaws are faint, and outlined with a pixel to spare, as people outline them."""
    world = mural(rng, material, recipe, size, depth=(0.12, 0.6))
    assert world.changed is not None
    return _world(*world.backgrounds, cv2.dilate(world.changed.view(np.uint8), np.ones((3, 3), np.uint8)) > 0)
