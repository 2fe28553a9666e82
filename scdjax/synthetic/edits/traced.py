"""Ray-traced streets, for sun and shadows that are true in three dimensions."""

import numpy as np

from scdjax.geometry import camera
from scdjax.synthetic import render, scenes
from scdjax.synthetic.edits.fields import Rng
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.synthetic.street import street

_CAMERAS = {"parallax": "generated", "step": "generated-yaw0-10", "stride": "generated-yaw0-10"}


def traced(rng: Rng, recipe: Recipe, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two uint8 photos and their mask, of at most `size` pixels. The ray tracer chooses the changes and the sun."""
    size = min(size, scenes.LARGEST)
    if recipe.changes:
        motion = scenes.CAMERAS[_CAMERAS.get(recipe.motion, "generated-still")]
        return scenes.scene(int(rng.integers(2**31)), size, motion)[:3]
    shape, heading = (size, size), rng.uniform(-40, 40)
    solids = street(rng, heading)[0]
    pose = camera.rotation(heading, rng.uniform(-6, 2))
    rays = np.ascontiguousarray(camera.rays(shape, scenes.FIELD_OF_VIEW, pose).reshape(-1, 3).T)
    hits = render.trace(solids, np.array([[0], [-1.7], [0]], np.float32), rays)
    before, after = (render.photograph(solids, hits, rays, shape, light) for light in rng.spawn(2))
    return before, after, np.zeros(shape, np.uint8)
