"""Generated scenes: seeded pairs of street photos with true masks, flow and semantic classes."""

import functools
from typing import NamedTuple

import numpy as np

from scdjax.geometry import camera
from scdjax.images.masks import IGNORE
from scdjax.synthetic import render
from scdjax.synthetic.street import street

FIELD_OF_VIEW = 90.0
LARGEST = 256


class Motion(NamedTuple):
    """How far the second camera is from the first: in degrees, and in metres sideways."""

    yaw: tuple[float, float]
    tilt: float
    shift: float


CAMERAS = {
    "generated": Motion((0, 1), 0.5, 0.1),
    "generated-still": Motion((0, 0), 0, 0),
    "generated-moving": Motion((0, 30), 5, 1),
    # The bins of SACD-Net's Table III. Scene i is the same street in each.
    **{f"generated-yaw{low}-{low + 10}": Motion((low, low + 10), 5, 1) for low in (0, 10, 20)},
}


class Scene(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    mask: np.ndarray
    flow: np.ndarray
    classes: np.ndarray


@functools.lru_cache(maxsize=64)  # a pair's parts are asked for one by one
def scene(seed: int, size: int, motion: Motion = CAMERAS["generated"]) -> Scene:
    layout, first_light, second_light, move = np.random.default_rng(seed).spawn(4)
    shape = (size, size)
    heading, pitch = layout.uniform(-40, 40), layout.uniform(-6, 2)
    stays, leaving, arriving = street(layout, heading)
    pose, origin = camera.rotation(heading, pitch), np.array([[layout.uniform(-1, 1)], [-1.7], [0]], np.float32)
    turn = move.choice([-1, 1]) * move.uniform(*motion.yaw)
    new_pose = pose @ camera.rotation(turn, *move.uniform(-motion.tilt, motion.tilt, 2))
    new_origin = (origin + pose[:, :1] * move.uniform(-motion.shift, motion.shift)).astype(np.float32)

    rays, new_rays = (
        np.ascontiguousarray(camera.rays(shape, FIELD_OF_VIEW, p).reshape(-1, 3).T) for p in (pose, new_pose)
    )
    old_world, new_world = stays + leaving, stays + arriving
    hits = render.trace(old_world, origin, rays)
    arrivals = render.trace(arriving, origin, rays) if arriving else hits
    changed = (hits.solid >= len(stays)) | ((arrivals.solid >= 0) & (arrivals.distance < hits.distance))

    seen = camera.intrinsics(shape, FIELD_OF_VIEW) @ new_pose.T @ (hits.points - new_origin)
    places = (seen[:2] / np.maximum(seen[2], 1e-6)).T.reshape(*shape, 2)
    shared = camera.in_frame(places, shape)
    return Scene(
        render.photograph(old_world, hits, rays, shape, first_light),
        render.photograph(new_world, render.trace(new_world, new_origin, new_rays), new_rays, shape, second_light),
        np.where(shared, changed.reshape(shape), IGNORE).astype(np.uint8),
        np.where(shared[..., None], places - camera.pixel_grid(shape), np.nan).astype(np.float32),
        render.classes(old_world, hits).reshape(shape),
    )
