"""Validation in the loop: what it logs, which model it keeps, when it stops, and that resuming changes none of it."""

import shutil

import jax
import numpy as np
import optax
import pytest
from support import FEWSHOT, PRETRAIN, finish, launch_two, write_pairs

import scdjax
from scdjax.data.pipeline import batches
from scdjax.tasks.registry import make_task
from scdjax.training import loop
from scdjax.training.logs import read_metrics
from scdjax.training.step import ShardedStep, initial_state
from scdjax.weights import model_file
from scdjax.weights.state import tensors


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    root = write_pairs(tmp_path_factory.mktemp("splits") / "all", range(10)).parent
    for index, split in enumerate(["train"] * 5 + ["val"] * 3 + ["test"] * 2):
        for path in root.glob(f"all/*/{index}.png"):
            (root / split / path.parent.name).mkdir(parents=True, exist_ok=True)
            path.rename(root / split / path.parent.name / path.name)
    shutil.rmtree(root / "all")
    # The rate is so high that validation rises and falls.
    rate = {"seed": 1, "optimizer.learning_rate": 0.03, "optimizer.schedule": "constant", "optimizer.warmup": 0}
    return FEWSHOT | rate | {"data.path": root, "steps": 40, "eval_every": 4, "log_every": 5}


@pytest.fixture(scope="module")
def whole(settings, tmp_path_factory):
    scdjax.train("fewshot", folder := tmp_path_factory.mktemp("whole"), settings)
    return folder


def validation(folder, name="val/f1"):
    return {row["step"]: row[name] for row in read_metrics(folder) if name in row}


def weights(path):
    return tensors(model_file.load(path).network.head)


def test_scores_are_logged_and_the_best_model_is_kept(whole, settings):
    scores = validation(whole)
    assert list(scores) == list(range(4, 41, 4)) and max(scores.values()) > scores[40] + 0.005
    for name, expected in (("best.safetensors", max(scores.values())), ("model.safetensors", scores[40])):
        found = scdjax.evaluate(scdjax.load(whole / name, align=False), settings["data.path"], split="val")
        assert (found["pairs"], found["f1"]) == (3, pytest.approx(expected, abs=2e-3))
    assert b"val/f1" in next(whole.glob("events.*")).read_bytes()
    assert f"best at step {max(scores, key=scores.get)}" in (whole / "report.html").read_text()


def test_it_does_not_disturb_training_and_is_on_by_default(whole, settings, tmp_path):
    for name, every, steps in (("off", 0, []), ("usual", -1, list(range(4, 41, 4)))):
        scdjax.train("fewshot", tmp_path / name, settings | {"eval_every": every})
        assert list(validation(tmp_path / name)) == steps
        assert (tmp_path / name / "best.safetensors").exists() == bool(steps)
        jax.tree.map(np.testing.assert_array_equal, weights(tmp_path / name), weights(whole))


def test_a_kill_before_the_best_model_is_written_loses_nothing(whole, settings, tmp_path, monkeypatch):
    scores, write = validation(whole), loop._write_model

    def die_at_the_best(task, path):
        if read_metrics(tmp_path)[-1]["step"] == max(scores, key=scores.get):
            raise KeyboardInterrupt
        write(task, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_write_model", die_at_the_best)
        scdjax.train("fewshot", tmp_path, settings)
    scdjax.train("fewshot", tmp_path, settings)
    assert validation(tmp_path) == scores
    for name in ("best.safetensors", "model.safetensors"):
        jax.tree.map(np.testing.assert_array_equal, weights(tmp_path / name), weights(whole / name))


def first_stop(scores, patience):
    steps = list(scores)
    return next(s for i, s in enumerate(steps) if i - np.argmax([scores[each] for each in steps[: i + 1]]) >= patience)


def test_patience_counts_across_a_resume_and_a_stopped_run_stays_stopped(whole, settings, tmp_path):
    stop = first_stop(validation(whole), 2)
    assert stop < 40
    for steps in (stop - 4, 40, 40):
        scdjax.train("fewshot", tmp_path, settings | {"patience": 2, "steps": steps})
    assert validation(tmp_path) == {step: score for step, score in validation(whole).items() if step <= stop}


def test_two_hosts_of_two_devices_agree_with_one_and_stop_together(whole, settings, tmp_path):
    for steps in (8, 40):
        for host in launch_two(tmp_path, settings | {"patience": 1, "steps": steps}, devices=2):
            finish(host)
    scores = validation(tmp_path)
    assert max(scores) == first_stop(scores, 1) and (tmp_path / "best.safetensors").exists()
    assert [scores[4], scores[8]] == pytest.approx([validation(whole)[step] for step in (4, 8)], abs=0.01)


def test_the_test_split_is_never_used_but_a_training_fold_can_be(photos, tmp_path):
    settings = FEWSHOT | {"data.path": photos, "steps": 2, "eval_every": 1}
    with pytest.raises(scdjax.UserError, match=r"data\.val_fold"):
        scdjax.train("fewshot", tmp_path, settings)
    model = scdjax.train("fewshot", tmp_path, settings | {"data.val_fold": 3})
    assert list(validation(tmp_path)) == [1, 2]
    assert [scdjax.evaluate(model, photos, split=split)["pairs"] for split in ("train", "val", "test")] == [6, 2, 2]


def test_a_run_that_detects_nothing_is_validated_by_its_loss(settings, tmp_path):
    scdjax.train("dsp", tmp_path, PRETRAIN | {"data.path": settings["data.path"], "eval_every": 4})
    losses = validation(tmp_path, "val/loss")
    assert list(losses) == [4, 8] and losses[4] != losses[8] and (tmp_path / "best.safetensors").exists()


def test_the_optimizer_starts_from_its_own_state_and_the_network_keeps_its_weights(settings):
    task = make_task(scdjax.config.load("fewshot", settings))
    start, optimizer = jax.tree.map(np.copy, tensors(task.network)), optax.inject_hyperparams(optax.adam)(0.1)
    step = ShardedStep(task, optimizer)
    _, metrics = step(step.place(initial_state(task, optimizer)), step.shard(next(batches(task.examples, 4, seed=0))))
    assert metrics["update_ratio"] > 0.1
    jax.tree.map(np.testing.assert_array_equal, tensors(task.network), start)
