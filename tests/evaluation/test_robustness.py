import json
from pathlib import Path

import numpy as np
import pytest
from support import Difference, run

from scdjax import evaluate
from scdjax.images.sizing import Sizing
from scdjax.inference.detector import Detector
from scdjax.synthetic.corruptions import KINDS, SEVERITIES, corrupt
from scdjax.synthetic.scenes import scene
from scdjax.weights.model import Model

# Means of `strength` over many draws from imagecorruptions-imaug 1.1.5, on scene 3 at 128 pixels, by severity.
RECORDED = json.loads((Path(__file__).parents[1] / "parity/corruptions.json").read_text())
# Draws and tolerance, for the kinds that vary widely from draw to draw.
VARIED = {"frost": (60, 0.3), "fog": (60, 0.25), "snow": (8, 0.2), "motion_blur": (16, 0.15)}


def strength(clean, corrupted):
    """How far the pixels moved, and how rough the picture is."""
    values = corrupted.astype(np.float32)
    return np.sqrt(np.square(values - clean).mean()), np.abs(np.diff(values, axis=1)).mean()


@pytest.mark.parametrize("kind", RECORDED)
def test_corruptions_are_as_strong_as_the_reference_package(kind):
    image, rng, (draws, tolerance) = scene(3, 128).before, np.random.default_rng(0), VARIED.get(kind, (4, 0.1))
    ours = [[strength(image, corrupt(image, kind, level, rng)) for _ in range(draws)] for level in SEVERITIES]
    np.testing.assert_allclose(np.mean(ours, 1), RECORDED[kind], rtol=tolerance)


@pytest.mark.parametrize("shape", [(1, 1), (7, 45)])
def test_corruptions_are_seeded_and_take_any_size(shape):
    for image in (scene(3, 128).before[: shape[0], : shape[1]], np.zeros((*shape, 3), np.uint8)):
        for kind in KINDS:
            first, second = (corrupt(image, kind, 5, np.random.default_rng(1)) for _ in range(2))
            assert first.shape == image.shape and first.dtype == np.uint8 and np.array_equal(first, second)


def test_mpc_and_rpc_follow_their_equations(photos, tmp_path):
    detector = Detector(Model(Difference(), {}, Sizing("resize", 64), threshold=0.2), align=False)
    scores = evaluate(detector, photos, limit=3, corruptions=True, output=tmp_path)
    table = np.array([scores["corruptions"][kind]["f1"] for kind in RECORDED])
    assert table.shape == (15, 5) and scores["pairs"] == 3 and len(np.unique(table)) > 60
    assert (scores["mpc"], scores["rpc"]) == pytest.approx((table.mean(), table.mean() / scores["f1"]))
    assert scores["severities"]["5"]["mpc"] == pytest.approx(table[:, 4].mean())
    assert "F1 under corruptions" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("generated", [False, True])
def test_an_unaligned_detector_is_further_off_in_each_yaw_bin(generated, finetuned, photos, tmp_path, capsys):
    data = "generated" if generated else photos
    options = ["--viewpoint", "--no-align", "--limit=2", "--json", "-o", tmp_path]
    assert run("evaluate", finetuned, "--data", data, *options) == 0
    bins = json.loads(capsys.readouterr().out)["viewpoint"]
    assert list(bins) == ["0", "0-10", "10-20", "20-30"]
    assert (bins["0"]["epe"] or 0) < bins["0-10"]["epe"] < bins["10-20"]["epe"] < bins["20-30"]["epe"]
