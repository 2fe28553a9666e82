"""Two ray-traced views of a stage, with parallax, occlusion and shadows that are true in three dimensions."""

from typing import NamedTuple

import cv2
import numpy as np

from scdjax.geometry import camera
from scdjax.synthetic.edits import weather
from scdjax.synthetic.edits.fields import Rng, blend, blur, grey, log_uniform, resize, rgb, smooth_noise, tinted
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.synthetic.edits.solids import FLOOR, MISS, Form, Solid, sample_smoothly, surface, trace
from scdjax.synthetic.edits.stages import Stage
from scdjax.synthetic.edits.world import BOTH, GROUND, SKY, SOLID, View

ORBITS = {"parallax": (0.3, 3.5), "step": (1.5, 9.0), "stride": (9.0, 35.0), "leap": (35.0, 75.0)}
"""By how many degrees the camera goes around what it looks at."""
BARE_CHANCE = 0.3  # at full strength of light, that the trees of one photo have shed their leaves
_SHADOW_STEP = 2  # pixels between the rays towards the sun


class Shot(NamedTuple):
    view: View
    changed: np.ndarray
    """Where it shows something that the other time lacks."""
    horizon: int


class _Sun(NamedTuple):
    direction: np.ndarray
    strength: float
    softness: float


def _draw_sun(rng: Rng, outdoors: bool) -> _Sun:
    direction = camera.rotation(rng.uniform(0, 360), rng.uniform(15, 70))[:, 2:].astype(np.float32)
    if outdoors:
        return _Sun(direction, rng.uniform(0.5, 0.85) if rng.random() < 0.55 else rng.uniform(0, 0.3), 0.7)
    return _Sun(direction, rng.uniform(0.1, 0.65), log_uniform(rng, 0.7, 5))


def _bare(rng: Rng, plant: Solid) -> Solid:
    picture, shape = plant.picture, plant.picture.shape[:2]
    light = grey(np.ascontiguousarray(picture[..., :3]))
    twigs = smooth_noise(rng, shape, 3, 0.5) - (light - light.mean()) / (light.std() + 0.01) > rng.uniform(-0.3, 0.8)
    return plant._replace(picture=np.dstack([tinted(0.6 * light + 0.1, rgb(1.1, 0.95, 0.85)), picture[..., 3] * twigs]))


def _pose(eye: np.ndarray, target: np.ndarray) -> np.ndarray:
    x, y, z = target - eye
    return camera.rotation(np.degrees(np.arctan2(x, z)), np.degrees(np.arctan2(-y, np.hypot(x, z))))


def _second_camera(rng: Rng, stage: Stage, motion: str) -> tuple[np.ndarray, np.ndarray]:
    if motion not in ORBITS:
        return stage.eye, _pose(stage.eye, stage.target)
    angle = log_uniform(rng, *ORBITS[motion])
    offset = stage.eye - stage.target
    turned = camera.rotation(rng.choice([-1, 1]) * angle * min(rng.uniform(0.2, 2), 1)) @ offset
    eye = stage.target + turned * np.exp(rng.normal(0, min(angle / 80, 0.12)))
    eye[1] *= np.exp(rng.normal(0, min(angle / 100, 0.2)))
    unsteady = camera.rotation(*rng.normal(0, 0.2 if motion == "parallax" else 2, 3))
    return eye, _pose(eye, stage.target) @ unsteady


def _shoot(stage: Stage, eye: np.ndarray, pose: np.ndarray, sun: _Sun, sky: np.ndarray) -> Shot:
    shape, solids = sky.shape[:2], stage.solids
    rays = np.ascontiguousarray(camera.rays(shape, stage.field_of_view, pose).reshape(-1, 3).T)
    origin, focal = eye[:, None].astype(np.float32), camera.intrinsics(shape, stage.field_of_view)[0, 0]
    met, distance = trace(solids, origin, rays)
    points = origin + distance * rays
    colours, normals = np.zeros((len(met), 3), np.float32), np.zeros_like(points)
    for index in np.unique(met[met != MISS]):
        where = np.flatnonzero(met == index)
        if index == FLOOR:
            picture, width = stage.floor, stage.floor_side
            places, normal = points[::2, where] * (2 / width), np.array([[0], [-1], [0]])
        else:
            picture, width = solids[index].picture, 2 * solids[index].half[0]
            places, normal = surface(solids[index], points[:, where])
        slant = np.sqrt(np.abs((normal * rays[:, where]).sum(0)) + 0.01)
        texels = distance[where] * picture.shape[1] / (width * focal * slant)
        colours[where], normals[:, where] = sample_smoothly(picture, places, texels), normal

    lifted = (points + 0.004 * distance * normals).reshape(3, *shape)[:, ::_SHADOW_STEP, ::_SHADOW_STEP]
    near = [solid for solid in solids if solid.form is not Form.CARD or solid.half[0] < stage.floor_side]
    open_to_sun = trace(near, lifted.reshape(3, -1), sun.direction)[0].reshape(lifted.shape[1:]) < 0
    direct = resize(blur(open_to_sun.astype(np.float32), sun.softness), shape).ravel()
    direct *= np.maximum(sun.direction[:, 0] @ normals, 0)
    light = (1 - sun.strength) * (1.05 - 0.2 * normals[1]) + 1.9 * sun.strength * direct
    image = (colours * light[:, None] ** 0.7).reshape(*shape, 3)
    haze = 1 - np.exp(-distance.reshape(shape) / np.float32(450))
    owners = np.select([met == MISS, met == FLOOR], [SKY, GROUND], SOLID + 1 + met).reshape(shape)
    changed = np.isin(met, [index for index, solid in enumerate(solids) if solid.times != BOTH]).reshape(shape)
    # People outline a tree with the gaps between its leaves.
    changed = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0
    horizon = int(np.count_nonzero(rays[1].reshape(shape)[:, shape[1] // 2] < 0))
    return Shot(View(blur(blend(image, sky, haze), 0.5), owners), changed, horizon)


def film(rng: Rng, stage: Stage, recipe: Recipe, size: int) -> list[Shot]:
    """The stage at each time, under one sun if the light hardly differs."""
    cameras = [(stage.eye, _pose(stage.eye, stage.target)), _second_camera(rng, stage, recipe.motion)]
    sun, shots = _draw_sun(rng, stage.outdoors), []
    sky = weather.sky(rng, (size, size)) if stage.outdoors else np.full((size, size, 3), rng.random(), np.float32)
    for time, (eye, pose) in enumerate(cameras):
        bare = rng.random() < BARE_CHANCE * recipe.light
        solids = [_bare(rng, each) if bare and each.is_plant else each for each in stage.solids if time in each.times]
        sun = _draw_sun(rng, stage.outdoors) if recipe.light > 0.25 else sun
        shots.append(_shoot(stage._replace(solids=solids), eye, pose, sun, sky))
    return shots
