import cv2
import numpy as np

from scdjax.evaluation.scores import count, summarize
from scdjax.geometry.camera import pixel_grid
from scdjax.geometry.homography import transform
from scdjax.synthetic.scenes import CAMERAS, Motion, scene
from scdjax.synthetic.street import Kind


def test_scenes_are_seeded_and_show_every_class():
    first = scene(3, 64)
    scene.cache_clear()
    np.testing.assert_array_equal(first.after, scene(3, 64).after)
    assert not np.array_equal(first.before, scene(4, 64).before)
    assert set(np.unique([scene(seed, 64).classes for seed in range(8)])) == set(Kind)


def test_pixel_differencing_does_badly_at_any_threshold():
    scenes = [scene(seed, 64) for seed in range(24)]
    assert 0.03 < np.mean([s.mask == 1 for s in scenes]) < 0.2
    gaps = [np.abs(s.before.astype(int) - s.after).mean(-1) for s in scenes]
    scores = [
        summarize([count(gap > t, s.mask) for gap, s in zip(gaps, scenes, strict=True)])["f1"]
        for t in range(0, 130, 10)
    ]
    assert max(scores) < 0.4


def test_true_flow_brings_edges_onto_edges():
    def edges(image):
        grey = np.log(image.mean(-1).astype(np.float32) + 8)
        return cv2.Sobel(grey, -1, 1, 0)

    for seed in range(3):
        s = scene(seed, 128, CAMERAS["generated-yaw10-20"])
        pulled = cv2.remap(s.after, np.nan_to_num(s.flow) + pixel_grid((128, 128)), None, cv2.INTER_LINEAR)
        same = cv2.erode((s.mask == 0).view(np.uint8), np.ones((5, 5))) > 0
        warped, plain = (np.corrcoef(edges(s.before)[same], edges(x)[same])[0, 1] for x in (pulled, s.after))
        assert warped > 0.3 > 0.15 > plain


def test_only_a_moving_camera_shows_parallax():
    def left_by_a_homography(motion):
        flow = scene(1, 64, motion).flow
        seen = np.isfinite(flow[..., 0])
        points, places = pixel_grid((64, 64))[seen], (flow + pixel_grid((64, 64)))[seen]
        return np.linalg.norm(transform(cv2.findHomography(points, places)[0], points) - places, axis=1).mean()

    assert left_by_a_homography(Motion((10, 20), 5, 0)) < 0.01 < 0.3 < left_by_a_homography(Motion((10, 20), 5, 1))
