"""What is in a score: no pair that the model has trained on, and every pixel that it chose not to look at."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image
from support import FEWSHOT, Difference, run, save, write_pairs

import scdjax
from scdjax.alignment.aligner import Alignment
from scdjax.images.sizing import Sizing
from scdjax.synthetic.scenes import scene
from scdjax.tasks.registry import make_task
from scdjax.weights import model_file
from scdjax.weights.model import Model


def evaluate(model, data, **options):
    return scdjax.evaluate(scdjax.load(model, align=False), data, **options)


def test_renamed_and_recompressed_training_pairs_are_left_out_and_counted(fewshot, photos, tmp_path, caplog):
    for path in photos.glob("*/*.png"):  # the run has four labelled pairs, four without labels, and two held out
        suffix = ".png" if path.parent.name == "mask" else ".jpg"
        save(tmp_path / "test" / path.parent.name / f"x{path.stem}{suffix}", np.asarray(Image.open(path)), quality=85)
    for options in ({}, {"split": "all"}, {"limit": 2}):
        scores = evaluate(fewshot, tmp_path, **options)
        assert (scores["pairs"], scores["left_out_trained"]) == (2, 8)
    scores = evaluate(fewshot, photos, split="all")
    assert (scores["pairs"], scores["trained_pairs"]) == (10, 8) and "include 8 of 10 pairs" in caplog.text


def test_a_model_remembers_what_its_start_has_seen(pretrained, photos, tmp_path):
    settings = FEWSHOT | {"data.path": "generated-yaw20-30", "data.scenes": 5, "data.size": 32, "init": pretrained}
    model_file.save(make_task(scdjax.config.load("fewshot", settings)).model, tmp_path / "model.safetensors")
    assert evaluate(tmp_path, photos, fold=0)["left_out_trained"] == 0
    with pytest.raises(scdjax.UserError, match="trained on all 2 pairs"):
        evaluate(tmp_path, photos, fold=1)


def test_validation_and_the_totals_of_detect_leave_them_out_too(photos, tmp_path):
    shutil.copytree(photos, tmp_path / "data/train")
    write_pairs(tmp_path / "data/val", "abcdefghijkl")  # the first ten are the training pairs again
    model = scdjax.train("fewshot", tmp_path / "run", FEWSHOT | {"data.path": tmp_path / "data", "steps": 2})
    assert evaluate(model, tmp_path / "data", split="val")["pairs"] == 2
    val = tmp_path / "data/val"
    words = [val / "t0", val / "t1", "--labels", val / "mask", "--no-align", "-o", tmp_path / "out"]
    assert run("detect", *words, "--model", tmp_path / "run") == 0
    rows = csv.DictReader((tmp_path / "out/report.csv").read_text().splitlines())
    assert {row["name"] for row in rows if row["trained_on"] == "False"} == {"k", "l"}


@pytest.mark.parametrize(("flow", "nodata", "recall"), [(False, False, 0), (True, False, 1), (False, True, 1)])
def test_change_outside_the_found_view_is_missed_unless_the_set_says_that_it_cannot_be_seen(
    flow, nodata, recall, tmp_path
):
    photo, left = scene(0, 64).before, np.broadcast_to(np.arange(64) < 16, (64, 64))
    save(tmp_path / "t0/a.png", np.dstack([photo, np.where(left & nodata, 0, 255).astype(np.uint8)]))
    save(tmp_path / "t1/a.png", photo)
    save(tmp_path / "mask/a.png", left)
    if flow:
        (tmp_path / "flow").mkdir()
        np.save(tmp_path / "flow/a.npy", np.where(left[..., None], np.nan, [-16, 0]))
    detector = scdjax.load(Model(Difference(), {}, Sizing("resize", 64), threshold=1))
    shift = scdjax.Warp(np.array([[1.0, 0, -16], [0, 1, 0], [0, 0, 1]]), (64, 64), (64, 64))
    detector.aligner = lambda before, after: Alignment(shift, "aligned")
    scores = scdjax.evaluate(detector, tmp_path)
    assert (scores["recall"], scores["common_view"]) == (recall, 0.75)
