import csv
import json
import statistics

import pytest
from etils import epath
from support import FEWSHOT, PRETRAIN, flags, run

import scdjax
from scdjax.evaluation.protocol import evaluate
from scdjax.sweep import grid, product, seeds, zipped
from scdjax.sweeps.plan import Plan

SWEEP = f"""
from scdjax.config import load
from scdjax.sweep import Stage, grid, product, seeds

def get_config():
    return load("fewshot", {FEWSHOT | {"steps": 2}})

def get_sweep():
    pretrained = Stage("dsp", {PRETRAIN})
    return product(grid({{"init": [pretrained]}}), seeds(2)) + [{{"init": "=missing"}}]
"""


def test_grids_zips_and_seeds_combine():
    trials = product(grid({"a": [1, 2]}), zipped({"b": "xy", "c": [3, 4]}), seeds(2))
    assert len(trials) == 8 and trials[3] == {"a": 1, "b": "y", "c": 4, "seed": 1}
    with pytest.raises(ValueError, match="shorter"):
        zipped({"a": [1, 2], "b": [1]})


def test_each_fold_is_pretrained_once_and_apart(tmp_path):
    plan = Plan("dsp_table1_pcd", epath.Path(tmp_path), {"model.encoder": "resnet18", "model.scope": "3"})
    assert (len(plan.trials), len(plan.stages)) == (20, 10)
    for trial in plan.trials:
        for stage in trial.needs:
            assert trial.config.init == str(stage.folder)
            assert (stage.config.data.fold, stage.config.model.encoder) == (trial.config.data.fold, "resnet18")


def test_a_sweep_outlives_a_failing_trial_and_does_nothing_twice(photos, tmp_path, capsys):
    (tmp_path / "sweep.py").write_text(SWEEP)
    out = tmp_path / "out"
    command = ["sweep", "--config", tmp_path / "sweep.py", "--workdir", out, *flags({"data.path": photos})]
    assert run(*command, "--dry-run") == 0
    assert capsys.readouterr().out.count("to do") == 4 and not out.exists()
    assert run(*command, "--trial", 1) == 0
    done = {path: path.stat().st_mtime_ns for path in out.glob("*/model.safetensors")}
    assert len(done) == 2

    assert run(*command, "--gpus", "0", "--jobs", "2") == 1
    assert "=missing does not exist" in capsys.readouterr().err
    assert (
        all(path.stat().st_mtime_ns == time for path, time in done.items()) and len(list(out.glob("pretrain-*"))) == 1
    )
    losses = [json.loads(path.read_text())["loss"] for path in out.glob("fewshot-*/result.json")]
    good, bad = csv.DictReader((out / "results.csv").read_text().splitlines())
    assert (float(good["loss_mean"]), float(good["loss_std"])) == pytest.approx(
        (statistics.mean(losses), statistics.stdev(losses))
    )
    assert (good["runs"], bad["unfinished"], bad["init"]) == ("2", "1", "'=missing")
    scores = [evaluate(scdjax.load(path.parent), photos)["f1"] for path in out.glob("fewshot-*/result.json")]
    assert float(good["f1_mean"]) == pytest.approx(statistics.mean(scores))
    assert (out / "report.html").read_text().count("data:image/png") == 2
