"""What each released format version stored must open whole. tests/stored/record.py writes the fixtures."""

import dataclasses
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import record_methods
from etils import epath

import scdjax
from scdjax import config
from scdjax.alignment.loading import alignment_encoder, default_settings
from scdjax.config import flatten
from scdjax.data.sources import open_pairs
from scdjax.data.training_set import TrainingSet
from scdjax.images.sizing import Sizing
from scdjax.models.registry import complete
from scdjax.sweeps.plan import Plan
from scdjax.training.logs import read_metrics
from scdjax.training.loop import train
from scdjax.training.run_folder import StoredRun
from scdjax.weights import version1
from scdjax.weights.model import Constants
from scdjax.weights.model_file import serialize
from scdjax.weights.state import tensors


@pytest.fixture(params=["version1", "version2"])
def stored(request, tmp_path):
    source = Path(__file__).parent / request.param
    for name in ("prepared", "run", "model"):
        shutil.unpack_archive(source / f"{name}.tar.xz", tmp_path, filter="data")
    file = tmp_path / "run/config.json"
    file.write_text(file.read_text().replace("PREPARED", str(tmp_path / "prepared")))
    return json.loads((source / "expected.json").read_text())


def test_a_prepared_set_and_a_model_give_what_they_gave(stored, tmp_path):
    pairs = open_pairs(tmp_path / "prepared")
    assert [
        [p.name, p.group, *(np.sum(np.asarray(part())) for part in (p.before, p.after, p.mask))] for p in pairs
    ] == stored["pairs"]
    result = scdjax.load(tmp_path / "model", align=False).detect(pairs[0].before(), pairs[0].after())
    np.testing.assert_allclose(result.probability[::8, ::8].ravel(), stored["probability"], rtol=1e-3, atol=1e-6)


def test_a_run_goes_on_as_it_would_have(stored, tmp_path):
    settings = stored["settings"] | {"data.path": tmp_path / "prepared", "steps": 4}
    first = read_metrics(tmp_path / "run")
    train(config.load("fewshot", settings), tmp_path / "run")
    rows = read_metrics(tmp_path / "run")
    assert rows[:2] == first  # with their timings, so these steps were not run again
    np.testing.assert_allclose([row["loss"] for row in rows], stored["losses"], rtol=1e-3)


@pytest.fixture(scope="module", params=["version1"])
def methods(request, tmp_path_factory):
    source, folder = Path(__file__).parent / request.param, tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(source / "methods.tar.xz", folder, filter="data")
    record_methods.write_vgg(folder / "vgg.safetensors")
    for run in (folder / "methods").iterdir():
        text = (run / "config.json").read_text().replace("PHOTOS", str(record_methods.PHOTOS))
        (run / "config.json").write_text(text.replace("FOLDER", str(folder)))
        put_back_pretrained_weights(run / "model.safetensors")
    return folder, json.loads((source / "methods.json").read_text())


def put_back_pretrained_weights(path):
    weights, metadata = record_methods.read_model(path)
    header = json.loads(metadata["scdjax"])
    names = header["architecture"]["encoder"].split("+") if "encoder" in header["architecture"] else []
    places = {f"backbone.encoders.{index}.": name for index, name in enumerate(names)}
    if header.get("alignment_encoder"):
        places["aligner/"] = header["alignment_encoder"]
    for prefix, name in places.items():
        weights |= {prefix + key: value for key, value in tensors(alignment_encoder(name)).items()}
    path.write_bytes(serialize(weights, metadata))


def assert_same_outputs(found, expected):
    assert np.abs(expected["aligned"]["flow"]).max() > 5 and np.ptp(expected["aligned"]["probability"]) > 0.01
    for kind, maps in expected.items():
        np.testing.assert_allclose(found[kind]["probability"], maps["probability"], atol=2e-3)
        np.testing.assert_allclose(found[kind]["flow"], maps["flow"], atol=0.05)


@pytest.mark.parametrize("method", record_methods.METHODS)
def test_each_method_gives_the_probabilities_that_it_gave_and_resumes(method, methods, monkeypatch):
    monkeypatch.setattr("scdjax.training.loop.write_run_report", lambda *_: None)  # it would align ten pairs with VGG
    folder, expected = methods
    run, settings = folder / "methods" / method, record_methods.settings(method, folder)
    assert_same_outputs(record_methods.outputs(run), expected[method]["outputs"])
    for steps in (3, 4):  # the second time, the folder has the present format
        train(config.load(method, settings | {"steps": steps}), run)
    np.testing.assert_allclose([row["loss"] for row in read_metrics(run)], expected[method]["losses"], rtol=1e-3)
    assert_same_outputs(record_methods.outputs(run), expected[method]["outputs_resumed"])


def test_a_run_of_version_1_goes_on_if_its_files_are_read_otherwise_but_not_if_they_changed(
    stored, tmp_path, monkeypatch
):
    if json.loads((tmp_path / "run/config.json").read_text())["format_version"] > 1:
        pytest.skip("later versions know their data by its digest")
    settings = config.load("fewshot", stored["settings"] | {"data.path": tmp_path / "prepared", "steps": 4})
    monkeypatch.setattr(TrainingSet, "digest", "read otherwise")
    (tmp_path / "prepared").touch()
    with pytest.raises(scdjax.UserError, match="data has changed"):
        train(settings, tmp_path / "run")
    os.utime(tmp_path / "prepared", (0, 0))
    for path in (tmp_path / "prepared").iterdir():
        os.utime(path, (0, 0))
    train(settings, tmp_path / "run")
    assert len(read_metrics(tmp_path / "run")) == 4


def test_the_command_that_began_a_run_continues_it_though_a_default_has_changed(tmp_path):
    run = StoredRun(epath.Path(tmp_path), config.load("label_free", {"data.size": 544, "data.crop": 384}), Constants())
    assert run.continued_by(config.load("label_free")).data.size == 544
    with pytest.raises(scdjax.UserError, match=r"data\.size=544"):
        run.continued_by(config.load("label_free", {"data.size": 320}))


def test_version_1_has_a_value_for_every_constant():
    assert version1.CONSTANTS.alignment.keys() == default_settings().keys()
    assert {"mode", "size", *version1.CONSTANTS.sizing} == {field.name for field in dataclasses.fields(Sizing)}
    for architecture in (
        {"network": "comparison", "encoder": "resnet18", "width": 4, "symmetric": True},
        {"network": "change_vectors", "encoder": "resnet18", "midpoint": 0.3},
        {"network": "warp_net", "size": 32, "width": 1.0, "residual": True, "matchability": False},
        {"network": "tanet", "encoder": "resnet18", "scope": 0, "refinement": True},
    ):
        assert flatten(version1.CONSTANTS.applied_to(architecture)).keys() == flatten(complete(architecture)).keys()


def test_a_sweep_of_version_1_finds_its_finished_runs(tmp_path):
    (trial, *_) = Plan(str(Path(__file__).parent / "version1/dsp_helps.py"), epath.Path(tmp_path), {}).trials
    assert trial.result_file.relative_to(tmp_path).as_posix() == "finetune-84b16da57e/result-3254638f29.json"


def test_newer_formats_are_refused(stored, tmp_path):
    for name in ("run/config.json", "prepared/pairs.json"):
        (tmp_path / name).write_text(json.dumps(json.loads((tmp_path / name).read_text()) | {"format_version": 99}))
    with pytest.raises(scdjax.UserError, match="newer scdjax"):
        open_pairs(tmp_path / "prepared")
    with pytest.raises(scdjax.UserError, match="newer scdjax"):
        train(config.load("fewshot", stored["settings"]), tmp_path / "run")
