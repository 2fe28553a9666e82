"""A method, an encoder and a layout from outside the package, exactly as docs/architecture.md gives them."""

import csv
import json
import re
import tomllib
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx
from safetensors.numpy import load_file
from support import FEWSHOT, FINETUNE, finish, flags, launch, run

import scdjax
from scdjax.models.layers import constant
from scdjax.synthetic.scenes import scene
from scdjax.training.logs import read_metrics
from scdjax.weights.state import tensors

PAGE = (Path(__file__).parents[1] / "docs/architecture.md").read_text()
METHOD, ENCODER = re.findall(r"```python\n(.*?)```", PAGE, re.S)
(PROJECT,) = map(tomllib.loads, re.findall(r"```toml\n(.*?)```", PAGE, re.S))
SMALL = {"data.size": 64, "steps": 30, "batch_size": 4, "log_every": 1, "alignment.encoder": "own"}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    (folder / "siamese.py").write_text(METHOD)
    (folder / "small_cnn.py").write_text(ENCODER)
    return folder


@pytest.fixture(scope="module")
def siamese(package, photos):
    words = ["--config=siamese", f"--workdir={package / 'run'}", *flags(SMALL | {"data.path": photos})]
    assert run("--plugin", package / "siamese.py", "train", *words) == 0
    return package / "run"


def test_the_method_is_short_learns_and_is_scored(siamese, photos):
    losses = [row["loss"] for row in read_metrics(siamese)]
    assert len(METHOD.splitlines()) <= 42 and np.mean(losses[-5:]) < 0.6 * losses[0]
    assert scdjax.evaluate(scdjax.load(siamese, align=False), photos, split="train")["f1"] > 0.5


def test_its_model_names_the_missing_plugin_and_an_entry_point_supplies_it(siamese, package, photos, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(package))  # importable, but a model file must not cause that
    words = [
        "detect",
        photos / "t0/00000000.png",
        photos / "t1/00000000.png",
        "--model",
        siamese,
        "-o",
        package / "out",
    ]
    _, err = (process := launch(*words)).communicate()
    assert process.returncode == 1 and "--plugin siamese" in err and "Traceback" not in err

    installed = package / "siamese-1.0.dist-info"  # what pip writes
    installed.mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: siamese\nVersion: 1.0\n")
    ((group, entries),) = PROJECT["project"]["entry-points"].items()
    (installed / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in entries.items()))
    finish(launch(*words))
    assert (package / "out/mask.png").exists()


def test_it_exports(siamese, tmp_path):
    assert run("export", siamese, "-o", tmp_path / "all.safetensors") == 0
    assert load_file(tmp_path / "all.safetensors")["hidden.weight"].shape == (32, 128, 3, 3)
    onnxruntime = pytest.importorskip("onnxruntime")
    assert run("export", siamese, "-o", tmp_path / "net.onnx") == 0
    before, after = scene(0, 64)[:2]
    (found,) = onnxruntime.InferenceSession(tmp_path / "net.onnx").run(
        None, {"before": before[None], "after": after[None]}
    )
    np.testing.assert_allclose(found[0], scdjax.load(siamese, align=False).detect(before, after).probability, atol=1e-4)


def test_a_sweeps_processes_get_the_plugins(package, photos, tmp_path):
    settings = SMALL | {"steps": 2, "model.encoder": "small_cnn", "init": "random", "data.path": str(photos)}
    (tmp_path / "sweep.py").write_text(
        f"import scdjax\nget_config = lambda: scdjax.config.load('siamese', {settings})\n"
        "get_sweep = lambda: [{'evaluate.split': 'train', 'evaluate.align': False}]"
    )
    plugins = [f"--plugin={package / name}.py" for name in ("siamese", "small_cnn")]
    assert run(*plugins, "sweep", "--config", tmp_path / "sweep.py", "--workdir", tmp_path / "out") == 0
    for name in ("results.csv", "trials.csv"):
        (row,) = csv.DictReader((tmp_path / "out" / name).read_text().splitlines())
        assert row["split"] == "train"
    (result,) = tmp_path.glob("out/*/result*.json")
    assert json.loads(result.read_text())["pairs"] == 8


@pytest.mark.parametrize(("name", "settings"), [("fewshot", FEWSHOT | {"data.size": 64}), ("finetune", FINETUNE)])
def test_the_encoder_fits_fewshot_and_dr_tanet(name, settings, package, photos, tmp_path):
    settings = settings | {"model.encoder": "small_cnn", "init": "random", "steps": 2, "data.path": photos}
    assert (
        run("--plugin", package / "small_cnn.py", "train", "--config", name, "--workdir", tmp_path, *flags(settings))
        == 0
    )
    assert scdjax.load(tmp_path, align=False).detect(*scene(0, 64)[:2]).probability.std() > 0


@scdjax.register_network("no_predict")
class NoPredict(scdjax.ChangeModel):
    pass


@scdjax.register_network("dropped")
class Dropped(scdjax.ChangeModel):
    def __init__(self, rngs, gain=2.0):
        self.bias, self.dropout, self.gain = constant(1, 0.0), nnx.Dropout(0.5, rngs=rngs), gain

    def predict(self, before, after, dtype):
        distance = self.dropout(abs(before / 255 - after / 255).mean(-1))
        brighter = scdjax.Map((after.sum(-1) > before.sum(-1)).astype(int), scdjax.Blend.NEAREST)
        return scdjax.Prediction(nnx.sigmoid(self.gain * distance + self.bias[...]), brighter=brighter)


@scdjax.register_task("no_loss")
class NoLoss(scdjax.Task):
    def architecture(self):
        return {"network": self.config.model.encoder}


@scdjax.register_task("mean")
class Mean(NoLoss):
    def loss(self, network, batch, keys):
        kept = (network.dropout(1.0 + 0 * batch["mask"]) > 0).mean()
        return network.predict(batch["before"], batch["after"], self.dtype).probability.mean(), {"kept": kept}


def train(task, network, folder, steps=4):
    settings = {"model.encoder": network, "data.scenes": 5, "data.size": 32, "optimizer.schedule": "constant"}
    return scdjax.train(scdjax.config.defaults(task), folder, SMALL | settings | {"steps": steps})


@pytest.mark.parametrize(
    ("task", "network", "message"),
    [
        ("no_loss", "dropped", "must define: loss"),
        ("mean", "no_predict", "must define: predict"),
        ("mean", "absent", "no network 'absent'.*--plugin"),
    ],
)
def test_what_is_missing_is_named_before_training(task, network, message, tmp_path):
    with pytest.raises(scdjax.UserError, match=message):
        train(task, network, tmp_path)
    assert not (tmp_path / "config.json").exists()


def test_a_name_cannot_be_taken_from_another():
    with pytest.raises(scdjax.UserError, match="has that name"):
        scdjax.register_network("tanet")(Dropped)


def test_dropout_further_maps_and_a_changed_default(tmp_path, monkeypatch):
    whole = train("mean", "dropped", tmp_path / "whole")
    assert len({row["kept"] for row in read_metrics(tmp_path / "whole")}) == 4
    train("mean", "dropped", tmp_path / "resumed", steps=2)
    monkeypatch.setattr(Dropped.__init__, "__defaults__", (50.0,))
    resumed = train("mean", "dropped", tmp_path / "resumed")
    assert resumed.network.gain == 2 and tensors(resumed.network) == tensors(whole.network)

    before, after = np.zeros((2, 64, 96, 3), np.uint8) + np.uint8(100)
    after[:, :48] = 200
    detector = scdjax.load(tmp_path / "whole", align=False)
    assert detector.model.network.gain == 2
    np.testing.assert_array_equal(detector.detect(before, after).maps["brighter"], after[..., 0] > 100)


@scdjax.register_network("projected")
class Projected(Dropped):
    def __init__(self, rngs):
        super().__init__(rngs)
        self.projection = jax.random.normal(rngs.params(), (3, 2))
        self.order = nnx.Variable(np.array([2, 1, 0], np.int32))

    def predict(self, before, after, dtype):
        distance = ((before / 255 - after / 255)[..., self.order[...]] @ self.projection).sum(-1)
        return scdjax.Prediction(nnx.sigmoid(distance + self.bias[...]), distance=distance)


def test_a_model_file_keeps_bare_arrays_and_whole_numbers(tmp_path):
    model, pair = train("mean", "projected", tmp_path, steps=1), scene(0, 32)[:2]
    trained, loaded = (scdjax.load(each, align=False).detect(*pair) for each in (model, tmp_path))
    assert trained.maps["distance"].std() > 0
    np.testing.assert_array_equal(loaded.maps["distance"], trained.maps["distance"])
    assert run("export", tmp_path, "-o", tmp_path / "weights.safetensors") == 0


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda p: p, "must return a scdjax.Prediction"),
        (lambda p: scdjax.Prediction(p[..., None]), r"`probability` as \(2, 32, 32\), not \(2, 32, 32, 1\)"),
        (lambda p: scdjax.Prediction(p, coarse=p[:, ::4, ::4]), r"`coarse` as \(2, 32, 32\)"),
    ],
)
def test_a_wrong_prediction_is_named_before_training(wrap, message, tmp_path, monkeypatch):
    monkeypatch.setattr(Dropped, "predict", lambda self, before, after, dtype: wrap(before.mean(-1)))
    with pytest.raises(scdjax.UserError, match=message):
        train("mean", "dropped", tmp_path)
