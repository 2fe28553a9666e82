"""Sprites of loose objects, as float32 RGBA."""

import cv2
import numpy as np

from scdjax.synthetic.edits.fields import (
    Rng,
    blend,
    blur,
    fractal_noise,
    grid,
    log_uniform,
    paint_colour,
    pick,
    resize,
    rgb,
    segments,
)
from scdjax.synthetic.edits.material import Material

OBJECTS = {"cutout": 0.36, "segment": 0.2, "person": 0.22, "car": 0.12, "pole": 0.1}
_DRAWING_SIDE = 128  # silhouettes are drawn at this size, and then resized


def sprite(colours: np.ndarray, outline: np.ndarray) -> np.ndarray:
    return np.dstack([colours, blur(outline.astype(np.float32), 0.5)]).astype(np.float32, copy=False)


def polygon(image: np.ndarray, corners: list | np.ndarray, colour: np.ndarray | float) -> None:
    cv2.fillPoly(image, [np.round(corners).astype(np.int32)], np.atleast_1d(colour).tolist())


def line(image: np.ndarray, points: list | np.ndarray, colour: np.ndarray | float, width: float) -> None:
    path = [np.round(points).astype(np.int32)]
    cv2.polylines(image, path, False, np.atleast_1d(colour).tolist(), max(round(width), 1))


def box(left: float, top: float, right: float, bottom: float) -> list:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def oblong(rng: Rng, side: int) -> tuple[int, int]:
    short = max(int(side * rng.uniform(0.35, 1)), 4)
    return (side, short) if rng.random() < 0.5 else (short, side)


def outline(rng: Rng, shape: tuple[int, ...]) -> np.ndarray:
    """A ragged blob or a polygon that about fills the shape."""
    if rng.random() < 0.5:
        x, y = grid(shape)
        radius = np.hypot(2 * (x + 0.5) / shape[1] - 1, 2 * (y + 0.5) / shape[0] - 1)
        return radius + rng.uniform(0.04, 0.22) * fractal_noise(rng, shape, max(shape[:2]) / 3) < 0.8
    count = rng.integers(4, 8)
    angles = (np.arange(count) + rng.uniform(-0.3, 0.3, count) + rng.random()) * 2 * np.pi / count
    corners = (0.5 + rng.uniform(0.45, 0.65, (count, 1)) * np.c_[np.cos(angles), np.sin(angles)]) * (shape[1], shape[0])
    inside = np.zeros(shape[:2], np.uint8)
    polygon(inside, corners, 1)
    return inside > 0


def segment(rng: Rng, crop: np.ndarray) -> np.ndarray:
    """A part of a crop, cut along the crop's own edges where it can be."""
    inside = outline(rng, crop.shape)
    if min(crop.shape[:2]) > 24 and rng.random() < 0.6:
        labels = segments(rng, crop, 24)
        kept = np.bincount(labels.ravel(), inside.ravel()) > 0.6 * np.bincount(labels.ravel())
        snapped = blur(kept[labels].astype(np.float32), 1.5) > 0.5
        inside = snapped if snapped.mean() > 0.2 else inside
    return sprite(crop, inside)


def _textured(rng: Rng, material: Material, drawing: np.ndarray, side: int) -> np.ndarray:
    shape = tuple(max(round(length * side / _DRAWING_SIDE), 3) for length in drawing.shape[:2])
    drawing = resize(drawing[:, ::-1] if rng.random() < 0.5 else drawing, shape)
    grain = material.texture(rng, shape, rgb(1, 1, 1), rng.uniform(0.08, 0.35))
    return np.dstack([drawing[..., :3] / drawing[..., 3:].clip(0.01) * grain, drawing[..., 3]])


def _opaque(colour: np.ndarray) -> np.ndarray:
    return np.append(colour, np.float64(1))


def person(rng: Rng, material: Material, side: int) -> np.ndarray:
    drawing = np.zeros((_DRAWING_SIDE, 60, 4), np.float32)
    shirt, trousers = _opaque(paint_colour(rng, 0.8)), _opaque(0.6 * paint_colour(rng))
    skin, girth = _opaque(rng.uniform(0.4, 1) * rgb(0.85, 0.65, 0.55)), rng.uniform(0.8, 1.25)
    for way in (-1, 1):
        stride, swing = way * rng.uniform(1, 16), way * rng.uniform(10, 23)
        line(drawing, [(30 + 4 * way, 66), (30 + stride + 3 * way, 95), (30 + 1.2 * stride, 122)], trousers, 10 * girth)
        hand = (30 + swing + rng.uniform(-6, 3) * way, rng.uniform(45, 70))
        line(drawing, [(30 + 10 * way, 27), (30 + swing, 47), hand], shirt * [0.8, 0.8, 0.8, 1], 7 * girth)
        line(drawing, [hand, hand], skin, 6)
    line(drawing, [(30, 32), (30, 58)], shirt, 22 * girth)
    line(drawing, [(30, 8), (30, 10)], _opaque(0.3 * paint_colour(rng)), 15)
    line(drawing, [(31, 11), (31, 17)], skin, 11)
    return _textured(rng, material, drawing, side)


def car(rng: Rng, material: Material, side: int) -> np.ndarray:
    height = int(rng.uniform(45, 100))
    drawing = np.zeros((height, _DRAWING_SIDE, 4), np.float32)
    body, dark = _opaque(paint_colour(rng, 0.7)), _opaque(rgb(0.05, 0.05, 0.06))
    front, back, waist = rng.uniform(8, 35), rng.uniform(100, 124), height * rng.uniform(0.35, 0.5)
    cabin = np.array([(front, waist), (front + 14, 1), (back - 10, 1), (back, waist)])
    polygon(drawing, cabin, body)
    polygon(drawing, cabin.mean(0) + 0.8 * (cabin - cabin.mean(0)), _opaque(rng.uniform(0.1, 0.5) * rgb(0.7, 0.9, 1)))
    line(drawing, [(66, 2), (66, waist)], body, 3)
    polygon(drawing, [(1, 0.85 * height), (3, waist + 5), (front, waist), (125, waist), (127, 0.85 * height)], body)
    line(drawing, [(6, 0.83 * height), (122, 0.83 * height)], dark, 4)
    for wheel, lamp in ((26, 8), (102, 120)):
        line(drawing, [(wheel, height - 11)] * 2, dark, 20)
        line(drawing, [(wheel, height - 11)] * 2, _opaque(paint_colour(rng, 0.05)), 8)
        line(drawing, [(lamp, waist + 8)] * 2, _opaque(paint_colour(rng, 1)), 7)
    return _textured(rng, material, drawing, side)


def pole(rng: Rng, material: Material, side: int) -> np.ndarray:
    """A post with crossbars and perhaps a sign, or a loose cable."""
    shape, width = (side, max(side // 3, 4)), log_uniform(rng, 1.5, 2 + side / 25)
    inside, middle = np.zeros(shape, np.uint8), shape[1] / 2
    if rng.random() < 0.3:
        line(inside, np.c_[middle + np.cumsum(rng.normal(0, middle / 5, 8)), np.linspace(0, side, 8)], 1, width)
    else:
        line(inside, [(middle + rng.normal(0, side / 40), 0), (middle, side)], 1, width)
        for y in rng.uniform(0.03, 0.3, rng.integers(3)) * side:
            line(inside, [(0.3 * middle, y), (1.7 * middle, y)], 1, width * log_uniform(rng, 0.4, 3))
    pasted = sprite(material.texture(rng, shape, paint_colour(rng), 0.2), inside)
    return np.ascontiguousarray(pasted.swapaxes(0, 1)) if rng.random() < 0.2 else pasted


def loose_object(rng: Rng, material: Material, side: int) -> np.ndarray:
    kind = pick(rng, OBJECTS)
    if kind == "cutout" and material.cutouts:
        return material.cutout(rng, side)
    if kind in ("cutout", "segment"):
        return segment(rng, material.crop(rng, oblong(rng, side), closest=0.15))
    return {"person": person, "car": car, "pole": pole}[kind](rng, material, side)


def harmonised(rng: Rng, pasted: np.ndarray, surroundings: np.ndarray) -> np.ndarray:
    """The sprite, taken part of the way to its surroundings' colour. Near the whole way, it has low contrast."""
    colours, alpha = pasted[..., :3], pasted[..., 3]
    own = np.array(cv2.mean(pasted, (alpha > 0.3).astype(np.uint8))[:3]) + 0.03
    gains = ((np.array(cv2.mean(surroundings)[:3]) + 0.03) / own) ** rng.uniform(0, 0.95)
    faded = blend(colours, own.astype(np.float32), np.full_like(alpha, rng.uniform(0, 0.3)))
    return np.dstack([(faded * gains.astype(np.float32)).clip(0, 1), alpha])
