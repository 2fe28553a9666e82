"""Object scores, the precision-recall curve and the suggested threshold."""

import json

import numpy as np
import pytest
from support import Difference, run, save

import scdjax
from scdjax.images.sizing import Sizing
from scdjax.weights.model import Model

MODEL = Model(Difference(), {}, Sizing("crop", 64), threshold=0.3)


def write_pair(root, name, squares):
    """A row of 8 x 8 squares: for each, the probability that the model gives it, and whether it is true change."""
    after, mask = np.zeros((64, 64, 3), np.uint8), np.zeros((64, 64), bool)
    for place, (probability, true) in enumerate(squares):
        square = slice(8, 16), slice(2 + 12 * place, 10 + 12 * place)
        after[square], mask[square] = round(255 * probability), true
    for folder, pixels in (("A", np.ones_like(after)), ("B", np.maximum(after, 1)), ("label", mask)):
        save(root / folder / f"{name}.png", pixels)
    return root


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setattr("scdjax.inference.loading.default_model", lambda: MODEL)
    write_pair(tmp_path / "data/test", "t", [(0.9, True), (0.7, False), (0.5, True), (0.4, False), (0.2, True)])
    write_pair(tmp_path / "data/val", "v", [(0.9, True), (0.81, True), (0.77, False)])
    return tmp_path / "data"


def scores_of(data, capsys, *options):
    assert run("evaluate", "--data", data, "--no-align", "--json", *options) == 0
    return json.loads(capsys.readouterr().out)


def test_objects_are_scored_and_each_point_of_the_curve_is_what_its_threshold_gives(data, capsys, tmp_path):
    scores = scores_of(data, capsys, "-o", tmp_path / "out")
    assert [scores[f"object_{key}"] for key in ("precision", "recall", "f1")] == pytest.approx([1 / 2, 2 / 3, 4 / 7])
    assert scores["average_precision"] == pytest.approx((1 + 2 / 3 + 3 / 5) / 3)
    curve = scores["pr_curve"]
    for threshold in (0.1, 0.45, 0.8):
        at, place = scores_of(data, capsys, "--threshold", threshold), curve["threshold"].index(threshold)
        assert (curve["precision"][place], curve["recall"][place]) == (at["precision"], at["recall"])
    assert "Precision and recall" in (tmp_path / "out/report.html").read_text()


def test_the_threshold_comes_from_validation_pairs_alone(data, capsys):
    for split in ("test", "val", "all"):
        scores = scores_of(data, capsys, "--split", split)
        assert (scores["suggested_threshold"], scores["suggested_val_f1"], scores["val_pairs"]) == (0.77, 1, 1)
        assert scores["threshold"] == 0.3
    assert scores_of(data / "test", capsys)["suggested_threshold"] is None
    assert run("evaluate", "--data", data / "test", "--no-align") == 0
    assert "needs validation pairs" in capsys.readouterr().out


def test_a_turned_camera_is_measured_against_the_same_pixels_when_some_are_ignored(data):
    """Ignoring must give what leaving those pixels out of the labels gives."""
    ignored = np.broadcast_to(np.arange(64) >= 36, (64, 64)).copy()
    by_option = scdjax.evaluate(scdjax.load(MODEL, align=False, ignore=ignored), data, viewpoint=True)["viewpoint"]
    save(data / "test/scored/t.png", ~ignored)
    assert by_option == scdjax.evaluate(scdjax.load(MODEL, align=False), data, viewpoint=True)["viewpoint"]
    assert by_option["0-10"]["kept"] > 0


def test_what_is_ignored_is_in_no_score_and_a_dropped_speck_is_a_miss(data, capsys, tmp_path):
    ignored = np.broadcast_to(np.arange(64) >= 36, (64, 64))  # a false positive and a miss
    scores = scores_of(data, capsys, "--ignore", save(tmp_path / "skip.png", ignored.copy()))
    assert [scores[key] for key in ("precision", "recall", "object_precision", "object_recall")] == [2 / 3, 1] * 2
    scores = scdjax.evaluate(scdjax.load(MODEL, align=False, min_area=65), data)
    assert scores["recall"] == scores["object_recall"] == scores["object_f1"] == 0 and scores["min_area"] == 65
