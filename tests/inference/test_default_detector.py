"""The detector that comes with the package, and the way that it is made. Every pair here is seen at 256 x 256."""

import dataclasses
import importlib
from pathlib import Path

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from support import GENERAL, Difference, save

import scdjax
from scdjax.evaluation.scores import count
from scdjax.images.sizing import Sizing
from scdjax.synthetic.scenes import CAMERAS, scene
from scdjax.tasks.registry import make_task
from scdjax.training.logs import read_metrics
from scdjax.training.step import adopt, initial_state
from scdjax.weights import model_file, shipped
from scdjax.weights.model import Model
from scdjax.weights.state import tensors, variables

STILL = [scene(seed, 256, CAMERAS["generated-still"]) for seed in range(100, 104)]
PHOTO = STILL[0].before


@pytest.fixture(scope="module")
def detector():
    model = shipped.default_model()
    model.sizing = dataclasses.replace(model.sizing, size=256)
    return scdjax.load(model)


def noisy(image, gain=1.0, seed=0):
    return np.random.default_rng(seed).normal(gain * image, 2).clip(0, 255).astype(np.uint8)


def test_it_finds_change_under_another_sun_whichever_photo_is_first(detector):
    results = [detector.detect(s.before, s.after) for s in STILL]
    assert np.mean([count(result.mask, s.mask).f1 for result, s in zip(results, STILL, strict=True)]) > 0.75
    np.testing.assert_allclose(detector.detect(STILL[0].after, PHOTO).probability, results[0].probability, atol=1e-3)


def test_it_outlines_a_thing_of_eight_pixels_and_nothing_else(detector):
    thing = cv2.circle(np.zeros((256, 256), np.uint8), (150, 200), 4, 1, -1)
    result = detector.detect(noisy(PHOTO), noisy(np.where(thing[..., None], np.uint8([200, 30, 30]), PHOTO), 0.8, 1))
    assert count(result.mask, thing).f1 > 0.7


@pytest.mark.parametrize("side", [8, 16, 32])
def test_it_sees_change_in_a_tiny_photo(detector, side):
    before = cv2.resize(PHOTO, (side, side), interpolation=cv2.INTER_AREA)
    thing = np.zeros((side, side), np.uint8)
    thing[side // 2 : 3 * side // 4, side // 4 : side // 2] = 1
    result = detector.detect(before, np.where(thing[..., None], np.uint8([255, 0, 0]), before))
    assert count(result.mask, thing).f1 > 0.7


def test_a_thing_that_moved_on_a_plain_ground_is_marked_in_both_places(detector):
    before, after = np.full((2, 256, 256, 3), 180, np.uint8)
    before[90:160, 20:90] = after[90:160, 150:220] = PHOTO[60:130, 100:170]
    result = detector.detect(noisy(before), noisy(after, seed=1))
    assert result.alignment.status == "in_place" and count(result.mask, (before != after).any(-1)).false_alarms < 100
    assert result.mask[90:160, 20:90].mean() > 0.7 < result.mask[90:160, 150:220].mean()


def test_one_photo_twice_in_any_light_or_with_holes_has_no_change(detector):
    holes = np.ones((256, 256), bool)
    holes[:, :70] = holes[100:130, 120:200] = False
    for other in (PHOTO, noisy(PHOTO, 0.6), scdjax.Frame(noisy(PHOTO, 0.8) * holes[..., None], holes)):
        assert not detector.detect(PHOTO, other).mask.any()


def test_the_shipped_file_is_small_and_holds_no_backbone():
    assert Path(shipped.FILE).stat().st_size < 2_000_000
    assert all(name.startswith(("head.", "fingerprints/")) for name in model_file.read_tensors(Path(shipped.FILE)))


def test_photos_become_pairs_a_run_and_a_shipped_head(tmp_path, monkeypatch):
    edited_pairs = importlib.import_module("scdjax.data_prep.edited_pairs")
    for seed in range(3):
        save(tmp_path / f"photos/{seed}.jpg", scene(seed, 256).before)
    monkeypatch.setattr(edited_pairs, "SIZE", 128)
    edited_pairs.write_pairs(tmp_path / "photos", tmp_path / "pairs", share=0.008)
    settings = GENERAL | {"data.path": tmp_path / "pairs", "data.size": 128, "steps": 80, "log_every": 1}
    model = scdjax.train("general", tmp_path / "run", settings | {"data.crop": 64})
    losses = [row["loss"] for row in read_metrics(tmp_path / "run")]
    assert np.mean(losses[-20:]) < 0.7 * np.mean(losses[:5]) and model.sizing.size == 64

    shipped.ship(tmp_path / "run", tmp_path / "head.safetensors")
    monkeypatch.setattr(shipped, "FILE", tmp_path / "head.safetensors")
    found, expected = (tensors(each.network) for each in (shipped.default_model(), model))
    assert found.keys() == expected.keys() and all(np.array_equal(found[name], expected[name]) for name in expected)


def test_a_function_or_a_warp_run_can_be_the_aligner(tmp_path):
    model, moved = Model(Difference(), {}, Sizing("crop", 64), threshold=0.02), np.roll(PHOTO, 9, 1)
    flow = np.broadcast_to(np.float32([9, 0]), (256, 256, 2))
    result = scdjax.load(model, aligner=lambda a, b: scdjax.Warp.from_flow(flow, b.shape)).detect(PHOTO, moved)
    assert not result.mask.any() and result.compared == 247 / 256 and result.alignment.status == "aligned"

    settings = {"data.size": 32, "data.scenes": 5, "init": "random", "model.residual": True, "model.width": 0.125}
    warp = make_task(scdjax.config.load("warp", settings)).model
    variables(warp.network)["decoders.level1.final.bias"].set_value(np.float32([0, 0.5, 0]))  # a 32nd of the side down
    model_file.save(warp, tmp_path / "model.safetensors")
    result = scdjax.load(model, aligner=tmp_path).detect(PHOTO, moved)
    np.testing.assert_allclose(result.flow[128, 128], [9, 8], atol=0.2)


def test_fewshot_starts_as_the_default_detector_and_guesses_with_it(photos):
    settings = {"data.path": photos, "data.size": 128, "data.align": False, "data.label_fraction": 0.1}
    task = make_task(scdjax.config.load("fewshot", settings | {"data.unlabelled": 1}))
    pair = task.examples.pairs[1]
    default = dataclasses.replace(shipped.default_model(), sizing=task.model.sizing)
    expected = scdjax.load(default, align=False).detect(pair.before, pair.after).mask
    assert expected.any() and count(pair.guess > 0, expected.view(np.uint8)).f1 > 0.95


@pytest.mark.parametrize(("ample", "share"), [(0, 1), (32, 1 / 2), (128, 1 / 4)])
def test_fewshot_moves_only_as_far_as_its_labels_correct_the_default_detector(ample, share, tmp_path):
    mask = np.zeros((128, 128), np.uint8)
    mask[:32, :64] = 255  # eight cells, which no detector marks in one photo given twice
    for name, image in (("before", PHOTO[:128, :128]), ("after", PHOTO[:128, :128]), ("mask", mask)):
        save(tmp_path / name / "a.png", image)
    settings = {"data.path": tmp_path, "data.split": "all", "data.size": 128, "data.align": False}
    task = make_task(scdjax.config.load("fewshot", settings | {"optimizer.ample_cells": ample}))
    state, start = initial_state(task, optax.identity()), np.array(task.learner.rough.kernel[...])
    for _ in range(2):  # as each validation does
        adopt(task, state | {"params": jax.tree.map(lambda x: x + 1, state["params"])})
        np.testing.assert_allclose(task.learner.rough.kernel[...], start + share, atol=1e-6)


def test_beside_labels_a_guess_counts_a_tenth(photos):
    settings = {"data.path": photos, "data.size": 128, "data.align": False, "data.label_fraction": 0.1}
    settings |= {"data.unlabelled": 1, "augment.flip": False, "augment.dropout": 0, "loss.self_training": 0}
    task = make_task(scdjax.config.load("fewshot", settings))
    batch = jax.tree.map(lambda *x: np.stack(x), *(task.examples.pairs[index]._asdict() for index in (0, 1)))
    batch["guess"] = np.full_like(batch["guess"], 9)

    class MarksTheSecond:
        coarse = task.learner.coarse

        def __call__(self, *_):
            return jnp.ones(batch["mask"].shape) * jnp.array([-9.0, 9.0])[:, None, None]

    _, metrics = task.loss(MarksTheSecond(), batch, jax.random.split(jax.random.key(0)))
    assert metrics["marked"] == pytest.approx(0.1 / 1.1, rel=0.01)
