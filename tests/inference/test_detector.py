import itertools
import math
import threading

import cv2
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import Difference, save

import scdjax
from scdjax.cli.main import main
from scdjax.evaluation.scores import Counts, count, summarize
from scdjax.geometry.camera import pixel_grid
from scdjax.images.photos import read_image
from scdjax.images.sizing import Sizing
from scdjax.inference import tiling
from scdjax.inference.detector import Detector
from scdjax.models.prediction import Blend, Map, Prediction
from scdjax.synthetic.scenes import CAMERAS, Motion, scene
from scdjax.weights.model import Model


@given(st.integers(1, 150), st.integers(1, 150))
def test_tiles_blend_back_into_the_image(height, width):
    image = np.random.default_rng(0).random((height, width, 2), np.float32)
    mosaic = tiling.Mosaic((height, width), (32, 64), 0.25)
    for tile in mosaic.tiles:
        part = tiling.cut(image, tile)
        mosaic.add(tile, Prediction(part[..., 0], part, kind=Map((9 * part[..., 1]).astype(int), Blend.NEAREST)))
    np.testing.assert_allclose(mosaic.prediction.flow, image, atol=1e-5)
    np.testing.assert_array_equal(mosaic.prediction["kind"].values, (9 * image[..., 1]).astype(int))


def test_tiles_that_disagree_leave_no_seam_and_no_mixed_class():
    mosaic = tiling.Mosaic((64, 400), (64, 64), 0.25)
    for index, tile in enumerate(mosaic.tiles):
        values = np.full(tile.shape, index % 2)
        mosaic.add(tile, Prediction(values, kind=Map(3 + 4 * values, Blend.NEAREST)))
    assert np.abs(np.diff(mosaic.prediction.probability, axis=1)).max() < 0.11
    assert set(np.unique(mosaic.prediction["kind"].values)) == {3, 7}


def test_pairs_of_any_size_share_batches_and_one_compilation(caplog):
    detector = Detector(Model(Difference(), {}, Sizing("crop", 64)), align=False, batch_size=3)
    pairs = [
        np.random.default_rng(0).integers(0, 256, (2, *size, 3), np.uint8)
        for size in ((1, 1), (70, 333), (200, 31), (64, 64))
    ]
    with jax.log_compiles():
        results = list(detector.detect_many(pairs))
    assert caplog.text.count("Compiling ") == 1
    for (before, after), result in zip(pairs, results, strict=True):
        np.testing.assert_allclose(result.probability, np.abs(before / 255 - after / 255).mean(-1), atol=1e-5)


def test_the_next_pair_is_aligned_before_a_result_is_taken_and_nothing_is_lost_to_reading_ahead():
    second_is_aligned, calls = threading.Event(), itertools.count(1)

    def aligner(before, after):
        if next(calls) == 2:
            second_is_aligned.set()
        return scdjax.Warp.in_place(before.shape, after.shape)

    def video():
        first, frame = np.full((2, 64, 64, 3), 100, np.uint8)
        for grey in (151, 202, 253):
            frame[:] = grey
            yield first, frame
        yield first, "missing.png"

    results = Detector(Model(Difference(), {}, Sizing("crop", 64)), aligner=aligner).detect_many(video())
    found = [next(results)]
    assert second_is_aligned.wait(30)
    found += [next(results), next(results)]
    assert [result.probability.mean() for result in found] == pytest.approx([0.2, 0.4, 0.6], abs=1e-3)
    assert [result.aligned.max() for result in found] == [151, 202, 253]
    with pytest.raises(scdjax.UserError, match=r"missing\.png"):
        next(results)


def test_photos_fall_into_a_few_shapes_and_rasters_into_tiles():
    sizing, sizes = Sizing("area", 544), np.random.default_rng(0).integers(300, 3500, (300, 2))
    assert len({sizing.tile(sizing.shape(h, w)) for h, w in sizes if max(h, w) < 2 * min(h, w)}) == 5
    assert sizing.tile(shape := sizing.shape(10_000, 10_000)) == (544, 544) and math.prod(shape) > 7 * 544**2


def test_scores_of_empty_masks():
    empty, full = np.zeros((2, 2), bool), np.ones((2, 2), np.uint8)
    assert summarize([count(empty, 0 * full), count(empty, full)])["f1"] == 0.5
    assert summarize([count(empty, full)])["precision"] == 0
    assert count(~empty, np.uint8([[1, 0], [255, 255]])) == Counts(1, 1, 0, 0)


def test_the_untrained_detector_finds_change_and_only_change(untrained):
    scenes = [scene(seed, 256) for seed in range(100, 106)]
    assert summarize([count(untrained.detect(*s[:2]).mask, s.mask) for s in scenes])["f1"] > 0.7
    small = [scene(seed, 64, CAMERAS["generated-still"]) for seed in range(100, 106)]
    assert summarize([count(untrained.detect(*s[:2]).mask, s.mask) for s in small])["f1_pooled"] > 0.3
    image = scenes[0].before
    for other in (image, (0.6 * image).astype(np.uint8)):
        assert not untrained.detect(image, other).mask.any()
    for level in (0, 255):
        assert not untrained.detect(*np.full((2, 40, 40, 3), level, np.uint8)).mask.any()


def test_paths_pil_images_and_arrays_give_one_result(untrained, tmp_path):
    arrays = scene(1, 128, CAMERAS["generated-still"])[:2]
    paths = [save(tmp_path / f"{i}.png", array) for i, array in enumerate(arrays)]
    for inputs in (paths, map(str, paths), map(Image.fromarray, arrays)):
        np.testing.assert_array_equal(untrained.detect(*inputs).probability, untrained.detect(*arrays).probability)


def test_detect_writes_every_file_in_the_first_photos_frame(tmp_path):
    truth = scene(2, 256, Motion((10, 20), 5, 0))
    before, after = (
        save(tmp_path / "a.png", truth.before[:251]),
        save(tmp_path / "b.png", cv2.resize(truth.after, (512, 512))),
    )
    assert main(["detect", str(before), str(after), "-o", str(out := tmp_path / "out")]) == 0
    pictures = {
        name: read_image(out / f"{name}.png") for name in ("mask", "probability", "overlay", "aligned", "valid")
    }
    assert {picture.shape for picture in pictures.values()} == {(251, 256, 3)}
    places = 2 * (truth.flow + pixel_grid((256, 256)))[:251] + 0.5
    assert np.nanmean(np.abs(np.load(out / "flow.npy") + pixel_grid((251, 256)) - places)) < 2
    assert np.mean((pictures["valid"][..., 0] > 0) == np.isfinite(places[..., 0])) > 0.98
    assert set(np.unique(pictures["mask"])) == {0, 255} and not pictures["mask"][pictures["valid"] == 0].any()
    assert main(["detect", str(before), str(before), "-o", str(out)]) == 0
    assert not (out / "flow.npy").exists()


def test_a_dsp_run_serves_as_a_detector(pretrained):
    detector, s = scdjax.load(pretrained, align=False), scene(1, 128)
    probability = detector.detect(*s[:2]).probability
    assert probability[s.mask == 1].mean() > probability[s.mask == 0].mean()
    assert not detector.detect(s.before, s.before).mask.any()


def test_weights_that_cannot_be_downloaded_get_a_clear_message(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", refuse)
    with pytest.raises(scdjax.UserError, match=r"facebook/dinov2-small"):
        scdjax.load()
