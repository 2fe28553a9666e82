"""Scenes of solids at two times, with the spot from which they are seen: a cluttered table, and a street."""

from typing import NamedTuple

import cv2
import numpy as np

from scdjax.geometry.camera import rotation
from scdjax.synthetic.edits import layouts, objects, structures
from scdjax.synthetic.edits.fields import Rng, log_uniform, paint_colour, pick, resize, rgb
from scdjax.synthetic.edits.material import Material
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.synthetic.edits.solids import Form, Solid

TABLE_THINGS = {"box": 0.27, "book": 0.12, "ball": 0.1, "assembly": 0.21, "cutout": 0.3}
TABLE_EDITS = {"added": 0.76, "moved": 0.12, "replaced": 0.12}
STREET_THINGS = {"car": 0.25, "person": 0.15, "pole": 0.17, "tree": 0.13, "heap": 0.15, "fence": 0.08, "cutout": 0.07}


class Stage(NamedTuple):
    solids: list[Solid]
    floor: np.ndarray
    floor_side: float
    """The length that the floor's picture covers."""
    eye: np.ndarray
    target: np.ndarray
    """The point that the camera looks at, and around which it moves."""
    field_of_view: float
    outdoors: bool


def _standing(form: Form, place: np.ndarray, size: np.ndarray, yaw: float, picture: np.ndarray) -> Solid:
    """A solid of this width, height and depth, whose foot is at `place`."""
    return Solid(form, place - [0, size[1] / 2, 0], size / 2, yaw, picture)


def _card(place: np.ndarray, height: float, yaw: float, sprite: np.ndarray) -> Solid:
    return _standing(Form.CARD, place, height * np.array([sprite.shape[1] / len(sprite), 1, 0.01]), yaw, sprite)


def _at(times: tuple[int, ...], solids: list[Solid]) -> list[Solid]:
    return [solid._replace(times=times) for solid in solids]


def _skin(rng: Rng, material: Material, side: int) -> np.ndarray:
    """Printed, or nearly plain."""
    if rng.random() < 0.5:
        return material.crop(rng, (side, side), closest=0.3)
    return material.texture(rng, (side, side), 0.1 + 0.9 * paint_colour(rng, 0.7), log_uniform(rng, 0.02, 0.25))


def _table_thing(rng: Rng, material: Material, place: np.ndarray, length: float, pixels: int) -> list[Solid]:
    kind, yaw, side = pick(rng, TABLE_THINGS), rng.uniform(0, 180), int(np.clip(2 * length * pixels, 16, pixels))
    size = length * rng.uniform(0.3, 1, 3)
    if kind == "cutout":
        return [
            _card(place, length * rng.uniform(0.6, 1), rng.normal(0, 15), objects.loose_object(rng, material, side))
        ]
    if kind != "assembly":
        size *= [1.3, 0.15, 1.3] if kind == "book" else 1
        return [_standing(Form.BALL if kind == "ball" else Form.BOX, place, size, yaw, _skin(rng, material, side))]
    parts: list[Solid] = []
    skin = _skin(rng, material, side)
    for _ in range(rng.integers(3, 7)):  # such as a lamp, a tool or a toy
        size = length * rng.permutation([log_uniform(rng, 0.04, 0.5), log_uniform(rng, 0.04, 0.5), rng.uniform(0.3, 1)])
        foot = place + length * rng.uniform([-0.2, -0.5, -0.2], [0.2, 0, 0.2]) * bool(parts)
        skin = skin if rng.random() < 0.6 else _skin(rng, material, side)
        parts.append(_standing(Form.BALL if rng.random() < 0.5 else Form.BOX, foot, size, yaw, skin))
    return parts


def table(rng: Rng, material: Material, recipe: Recipe, size: int) -> Stage:
    """The view is about one unit wide where the camera looks."""
    field_of_view, pitch = rng.uniform(35, 75), rng.uniform(8, 60)
    target = np.array([0, -0.08, 0])
    eye = target - rotation(0, -pitch)[:, 2] * 0.5 / np.tan(np.radians(field_of_view / 2))

    def spot(reach: float) -> np.ndarray:
        return reach * rng.uniform([-1, 0, -0.7], [1, 0, 1])

    def thing(place: np.ndarray, length: float) -> list[Solid]:
        return _table_thing(rng, material, place, length, size)

    solids = [part for _ in range(rng.integers(5, 22)) for part in thing(spot(0.62), log_uniform(rng, 0.15, 0.5))]
    if pitch < 45 or rng.random() < 0.5:
        wall = np.hstack([_skin(rng, material, size) for _ in range(3)])
        place = np.array([0, 0, rng.uniform(0.6, 1.6)])
        solids.append(_standing(Form.BOX, place, np.array([6, 2, 0.05]), rng.normal(0, 15), wall))
    for side in layouts.change_sides(rng, recipe, size):
        edit, time, place = pick(rng, TABLE_EDITS), int(rng.integers(2)), spot(0.42)
        length = (side + size / 12) / size
        parts = thing(place, length)
        solids += _at((time,), parts)
        if edit == "moved":
            way = spot(0.42) - place
            solids += _at((1 - time,), [part._replace(centre=part.centre + way) for part in parts])
        elif edit == "replaced":
            solids += _at((1 - time,), thing(place, length))
    shape, colour = (2 * size, 2 * size), 0.15 + 0.8 * paint_colour(rng)
    floor = _skin(rng, material, 2 * size) if rng.random() < 0.45 else layouts.paving(rng, material, shape, colour)
    return Stage(solids, floor, rng.uniform(1.2, 2.5), eye, target, field_of_view, outdoors=False)


def _building(rng: Rng, material: Material, place: np.ndarray, height: float, size: int) -> list[Solid]:
    parts, wall = [], structures.facade(rng, material, (size * 2 // 3,) * 2)
    for index in range(rng.integers(1, 4)):  # the house, and its wings and balconies
        extent = height * rng.uniform([0.7, 0.9, 0.7], [1.5, 1.1, 1.5]) * (rng.uniform(0.15, 1, 3) if index else 1)
        foot = place + height * rng.uniform([-0.5, -0.3, -0.5], [0.5, 0, 0.5]) * (index > 0) * [1, index > 1, 1]
        parts.append(_standing(Form.BOX, foot, extent, 0, wall))
        wall = wall if rng.random() < 0.5 else structures.facade(rng, material, (size // 3,) * 2)
    return parts


def _street_thing(rng: Rng, material: Material, kind: str, place: np.ndarray, yaw: float, size: int) -> list[Solid]:
    side = max(size // 2, 16)
    if kind == "tree":
        sprite = structures.tree(rng, material, (side, int(side * rng.uniform(0.6, 1.2))))
        return [_card(place, log_uniform(rng, 3, 12), yaw, sprite)._replace(is_plant=True)]
    if kind == "heap":
        height = log_uniform(rng, 0.8, 4)
        feet = place + height * rng.normal(0, [1.3, 0, 1.3], (rng.integers(1, 5), 3))
        return [
            _card(foot, height, yaw, structures.heap(rng, material, (side // 2, side + side // 3))) for foot in feet
        ]
    if kind == "fence":
        extent = np.array([0.2, rng.uniform(0.8, 2.5), rng.uniform(3, 12)])
        turn = 90 * int(rng.integers(2))
        return [_standing(Form.BOX, place, extent, turn, structures.facade(rng, material, (32, side)))]
    draw, height = {
        "car": (objects.car, 1.7),
        "person": (objects.person, 1.7),
        "pole": (objects.pole, 6.0),
        "cutout": (objects.loose_object, 1.8),
    }[kind]
    sprite = draw(rng, material, side if kind == "pole" else 2 * side // 3)
    return [_card(place, height * rng.uniform(0.8, 1.4) * min(1, 2.5 * len(sprite) / sprite.shape[1]), yaw, sprite)]


def _skyline(rng: Rng, material: Material, size: int, yaw: float) -> Solid:
    """Far hills, woods or a town."""
    shape = (size // 2, 3 * size)
    picture = np.hstack([material.crop(rng, (shape[0], size), closest=0.8) for _ in range(2)])
    picture = 0.5 * resize(picture, shape) + 0.5 * material.texture(
        rng, shape, rng.uniform(0.1, 0.5) * rgb(0.8, 1, 0.9), 0.3
    )
    ridge = cv2.resize(rng.random((1, 9), np.float32), (shape[1], 1), interpolation=cv2.INTER_CUBIC).clip(0.02, 0.9)
    outline = np.linspace(0, 1, shape[0])[:, None] > ridge + rng.normal(0, 0.008, shape[1])
    extent = np.array([700, log_uniform(rng, 10, 110), 1])
    return _standing(Form.CARD, 200 * rotation(yaw)[:, 2], extent, yaw, objects.sprite(picture, outline))


def avenue(rng: Rng, material: Material, recipe: Recipe, size: int) -> Stage:
    """In metres. The street runs along z, and the camera looks along or across it, from eye level or a roof."""
    yaw, half_width, tallest = rng.uniform(-80, 80), rng.uniform(5, 16), log_uniform(rng, 5, 18)
    raised = recipe.motion in ("still", "jitter") and rng.random() < 0.5
    eye = np.array([0, -(rng.uniform(5, 25) if raised else rng.uniform(1.5, 2.5)), 0])
    target = eye + 20 * rotation(yaw, rng.uniform(-20, -3) if raised else rng.uniform(-5, 10))[:, 2]
    field_of_view = rng.uniform(55, 100)

    def ahead(nearest: float, farthest: float) -> np.ndarray:
        return rotation(yaw + rng.uniform(-0.5, 0.5) * field_of_view)[:, 2] * log_uniform(rng, nearest, farthest)

    def building() -> list[Solid]:
        height, place = tallest * log_uniform(rng, 0.4, 1.2), ahead(14, 70)
        place[0] = np.copysign(max(abs(place[0]), half_width + 0.7 * height), place[0])
        return _building(rng, material, place, height, size)

    def thing(nearest: float) -> list[Solid]:
        return _street_thing(rng, material, pick(rng, STREET_THINGS), ahead(nearest - eye[1], 45), yaw, size)

    solids = [_skyline(rng, material, size, yaw)]
    solids += [part for _ in range(rng.integers(2, 9)) for part in building()]
    solids += [part for _ in range(rng.integers(2, 10)) for part in thing(4)]
    solids += [
        part for _ in range(rng.integers(6)) for part in _street_thing(rng, material, "tree", ahead(12, 60), yaw, size)
    ]
    for _ in range(round(recipe.changes * (1 + 2 * recipe.change_size))):
        time, is_building = int(rng.integers(2)), rng.random() < recipe.change_size - 0.05
        solids += _at((time,), building() if is_building else thing(3))
    floor = layouts.paving(rng, material, (2 * size, 2 * size), rng.uniform(0.28, 0.6) * rgb(1, 1, 1))
    return Stage(solids, floor, log_uniform(rng, 8, 30), eye, target, field_of_view, outdoors=True)


STAGES = {"table": table, "avenue": avenue}
