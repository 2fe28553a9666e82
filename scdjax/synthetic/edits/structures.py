"""Sprites of what lines a street: buildings, trees and heaps, as float32 RGBA."""

import cv2
import numpy as np

from scdjax.synthetic.edits.fields import (
    Rng,
    blend,
    channels,
    fractal_noise,
    grey,
    grid,
    paint_colour,
    pick,
    resize,
    rgb,
    smooth_noise,
)
from scdjax.synthetic.edits.material import Material
from scdjax.synthetic.edits.objects import box, line, polygon, sprite

STRUCTURES = {"building": 0.58, "tree": 0.2, "heap": 0.22}
PHOTOGRAPHED_CHANCE = 0.75


def _windows(rng: Rng, wall: np.ndarray) -> None:
    height, width = wall.shape[:2]
    across, down = max(width / rng.uniform(2, 10), 4), max(height / rng.uniform(2, 7), 5)
    wide, tall = across * rng.uniform(0.35, 0.9), down * rng.uniform(0.3, 0.65)
    glass, frame, missing = 0.45 * paint_colour(rng, 0.2), paint_colour(rng, 0.1), rng.uniform(0, 0.5)
    for y in np.arange(0.25 * down, height, down):
        if missing < 0.2:
            line(wall, [(0, y - 0.2 * down), (width, y - 0.2 * down)], frame, down / 12)
        for x in np.arange(0.2 * across, width, across):
            if rng.random() > missing:
                left, top, right, bottom = int(x), int(y), int(x + wide), int(y + tall)
                wall[top : bottom + 1, left : right + 1] = frame
                wall[top + 1 : bottom, left + 1 : right] = glass * rng.uniform(0.3, 1.8)


def facade(rng: Rng, material: Material, shape: tuple[int, int]) -> np.ndarray:
    """A wall, photographed or with drawn windows."""
    if rng.random() < PHOTOGRAPHED_CHANCE:
        wall = material.crop(rng, shape, closest=0.6, among=material.facades)
        wall = blend(wall, channels(grey(wall)), np.full(shape, rng.random(), np.float32))
        return wall * (rng.uniform(0.3, 0.7) / (float(wall.mean()) + 0.05))
    wall = material.texture(rng, shape, 0.25 + 0.7 * paint_colour(rng, 0.2), rng.uniform(0.04, 0.25))
    _windows(rng, wall)
    return wall * material.texture(rng, shape, rgb(1, 1, 1), rng.uniform(0.05, 0.25))


def building(rng: Rng, material: Material, shape: tuple[int, int]) -> np.ndarray:
    """Two walls in perspective, under a flat or gabled roof."""
    (height, width), wall = shape, facade(rng, material, shape)
    corner = int(width * rng.uniform(0.15, 0.85))
    wall[:, slice(corner) if rng.random() < 0.5 else slice(corner, None)] *= rng.uniform(0.5, 0.9)
    inside, eaves = np.ones(shape, np.uint8), height * rng.uniform(0.02, 0.3)
    roof = [(0, eaves), (width * rng.uniform(0.1, 0.5), 0), (width * rng.uniform(0.5, 0.9), 0), (width, eaves)]
    inside[: int(eaves)] = 0
    polygon(inside, roof, 1)
    polygon(wall, roof, 0.6 * paint_colour(rng))
    x, y = grid(shape)
    recession = np.interp(np.arange(width), [0, corner, width], [rng.uniform(1, 1.5), 1, rng.uniform(1, 1.5)])
    return cv2.remap(sprite(wall, inside), x, height - 1 - (height - 1 - y) * recession.astype("f4"), cv2.INTER_LINEAR)


def tree(rng: Rng, material: Material, shape: tuple[int, int]) -> np.ndarray:
    height, width = shape
    if material.trees and rng.random() < PHOTOGRAPHED_CHANCE:
        return resize(material.cutout(rng, max(shape), material.trees), shape)
    x, y = grid(shape)
    leaves = smooth_noise(rng, shape, rng.uniform(1.5, 4))
    radius = np.hypot(2 * x / width - 1, 2.2 * y / height - 1)
    crown = radius + 0.15 * fractal_noise(rng, shape, height / 4) + 0.08 * leaves < 0.8
    green = rgb(rng.uniform(0.5, 0.85), 1, rng.uniform(0.3, 0.6)) * rng.uniform(0.15, 0.45)
    colours = material.texture(rng, shape, green, 0.3) * channels(np.exp(0.3 * leaves))
    inside = cv2.morphologyEx(crown.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    line(inside, [(width / 2, height / 2), (width / 2, height)], 1, width / 18)
    return sprite(colours, inside)


def heap(rng: Rng, material: Material, shape: tuple[int, int]) -> np.ndarray:
    """A pile of planks, boxes and rubble."""
    height, width = shape
    base = paint_colour(rng, 0.15)
    colours = material.texture(rng, shape, base, 0.45)
    profile = np.sin(np.linspace(0.15, np.pi - 0.15, width)) * (0.7 + 0.15 * fractal_noise(rng, (1, width), width / 4))
    inside = (grid(shape)[1] > height * (1 - profile)).astype(np.uint8)
    for _ in range(rng.integers(5, 45)):
        start = rng.uniform((0.1, 0.4), (0.9, 1)) * (width, height)
        end, colour = start + rng.normal(0, 0.08, 2) * (width, height), 0.5 * (base + paint_colour(rng, 0.6))
        if rng.random() < 0.5:
            polygon(colours, box(*start, *end), colour)
        else:
            line(colours, [start, end], colour * rng.uniform(0.2, 1.5), 1 + width / 90)
            line(inside, [start, end], 1, 1 + width / 90)
    return sprite(colours, inside)


def structure(rng: Rng, material: Material, side: int) -> np.ndarray:
    kind = pick(rng, STRUCTURES)
    if kind == "heap":
        return heap(rng, material, (max(int(side * rng.uniform(0.3, 0.7)), 6), max(int(side * 1.3), 6)))
    shape = (max(side, 6), max(int(side * rng.uniform(0.55, 1.4)), 6))
    return (building if kind == "building" else tree)(rng, material, shape)
