"""The real loop: resuming, stopping, refusing, and what it starts from."""

import errno
import json
import shutil
import signal
import time

import jax
import numpy as np
import pytest
from flax import nnx
from records import assert_close
from support import FINETUNE, PRETRAIN, flags, launch

from scdjax import config
from scdjax.data.pipeline import batches
from scdjax.errors import UserError
from scdjax.models.base import CENTRED, IMAGENET
from scdjax.synthetic.scenes import scene
from scdjax.tasks.registry import make_task
from scdjax.training import run_folder
from scdjax.training.logs import read_metrics
from scdjax.training.loop import train
from scdjax.training.step import ShardedStep, initial_state
from scdjax.weights import model_file
from scdjax.weights.state import tensors


@pytest.fixture
def settings(photos):
    return PRETRAIN | {"data.path": photos}


def assert_same_run(folder, expected):
    jax.tree.map(np.testing.assert_array_equal, *(tensors(model_file.load(f).network) for f in (folder, expected)))
    assert [(r["step"], r["loss"]) for r in read_metrics(folder)] == [
        (r["step"], r["loss"]) for r in read_metrics(expected)
    ]


def saved_steps(folder):
    return sorted(int(path.name) for path in folder.glob("checkpoints/*") if path.name.isdigit())


def test_a_run_folder_is_whole(finetuned):
    for pattern in ("config.json", "events.out.tfevents.*", "checkpoints/8", "model.safetensors"):
        assert list(finetuned.glob(pattern))
    assert [row["step"] for row in read_metrics(finetuned) if row["loss"] > 0 < row["grad_norm"]] == list(range(1, 9))
    assert (finetuned / "report.html").read_text().count("data:image/") == 1 + 2 * 3  # the curves, and two test pairs


def test_the_dsp_config_moves_every_kernel(pretrained, settings):
    start, end = tensors(make_task(config.load("dsp", settings)).network), tensors(model_file.load(pretrained).network)
    moved = [
        np.linalg.norm(end[name] - start[name]) / np.linalg.norm(start[name]) for name in start if "kernel" in name
    ]
    assert min(moved) > 1e-3 and max(moved) < 0.1  # the paper's numbers in textbook LARS would give 1e-6


def test_both_encoders_of_a_fine_tune_give_the_pretrained_features(pretrained, photos):
    network = make_task(config.load("finetune", FINETUNE | {"data.path": photos, "init": pretrained})).network
    source, image = model_file.load(pretrained).network.encoder, scene(0, 96).before[None]
    for module in (network, source):
        module.eval()
    first_stage = nnx.jit(lambda encoder, x: encoder(x)[0][:, 8:-8, 8:-8])
    for encoder in (network.before, network.after):
        assert_close(first_stage(encoder, CENTRED(image)), first_stage(source, IMAGENET(image)))
        jax.tree.map(np.testing.assert_array_equal, tensors(encoder.stages), tensors(source.stages))
    with pytest.raises(UserError, match=r"model\.encoder=resnet18"):
        make_task(config.load("finetune", {"data.path": photos, "init": pretrained, "model.encoder": "resnet34"}))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_ends_as_an_unbroken_one(number, pretrained, settings, tmp_path):
    process = launch("train", "--config=dsp", f"--workdir={tmp_path}", *flags(settings))
    while process.poll() is None and not (
        saved_steps(tmp_path) if number == signal.SIGKILL else read_metrics(tmp_path)
    ):
        time.sleep(0.02)
    process.send_signal(number)
    _, err = process.communicate()
    assert not (tmp_path / "model.safetensors").exists()
    if number == signal.SIGTERM:
        assert process.returncode == 143 and f"saved at step {saved_steps(tmp_path)[-1]}" in err
        assert saved_steps(tmp_path)[-1] == read_metrics(tmp_path)[-1]["step"]
    train(config.load("dsp", settings), tmp_path)
    assert_same_run(tmp_path, pretrained)


def test_a_damaged_newest_checkpoint_falls_back_to_the_one_before(pretrained, settings, tmp_path):
    folder = shutil.copytree(pretrained, tmp_path / "run")
    largest = max(
        (path for path in folder.glob("checkpoints/8/**/*") if path.is_file()), key=lambda p: p.stat().st_size
    )
    largest.write_bytes(b"damaged")
    train(config.load("dsp", settings), folder)
    assert_same_run(folder, pretrained)
    assert saved_steps(folder) == [6, 8] and list(folder.glob("damaged-8-*"))


@pytest.mark.parametrize(
    ("method", "error", "advice"),
    [
        ("restore", OSError(errno.EIO, "Input/output error"), "once the cause is gone"),
        ("restore", ValueError("UNAVAILABLE: Error reading [source locations='x']"), "once the cause is gone"),
        ("restore", ValueError("FAILED_PRECONDITION: Error opening [os_error_code='13']"), "denied"),
        ("save", ValueError("PERMISSION_DENIED: no access to the bucket [source locations='x']"), "denied"),
    ],
)
def test_a_failing_store_gets_the_right_advice_and_costs_no_checkpoint(
    method, error, advice, pretrained, settings, tmp_path, monkeypatch
):
    def fail(*_, **__):
        raise error

    folder = shutil.copytree(pretrained, tmp_path / "run")
    monkeypatch.setattr(f"orbax.checkpoint.CheckpointManager.{method}", fail)
    with pytest.raises(UserError, match=advice) as raised:
        train(config.load("dsp", settings | {"steps": 9}), folder)
    assert "space" not in str(raised.value) and "source locations" not in str(raised.value)
    assert saved_steps(folder) == [6, 8] and not list(folder.glob("damaged-*"))


def test_a_folder_that_checkpoints_cannot_be_read_from_is_refused(settings, tmp_path):
    with pytest.raises(UserError, match=r"with \[ in it"):
        train(config.load("dsp", settings), tmp_path / "lr[0.1]")
    assert not list(tmp_path.iterdir())


def test_an_occupied_folder_takes_only_a_longer_run(pretrained, settings, tmp_path):
    folder = shutil.copytree(pretrained, tmp_path / "run")
    with pytest.raises(UserError, match=r"seed=0 \(now 1\)"):
        train(config.load("dsp", settings | {"seed": 1}), folder)
    with pytest.raises(UserError, match="not shorter"):
        train(config.load("dsp", settings | {"steps": 7}), folder)
    with run_folder.locked(folder), pytest.raises(UserError, match="Another process"):
        train(config.load("dsp", settings), folder)
    train(config.load("dsp", settings | {"steps": 9}), folder)
    assert read_metrics(folder)[:8] == read_metrics(pretrained) and read_metrics(folder)[-1]["step"] == 9
    assert json.loads((folder / "config.json").read_text())["steps"] == 9


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(settings, tmp_path):
    with pytest.raises(UserError, match="not finite at step 2"):
        train(config.load("dsp", settings | {"optimizer.learning_rate": 1e14, "checkpoint_every": 1}), tmp_path)
    assert saved_steps(tmp_path) == [1] and not (tmp_path / "model.safetensors").exists()


def test_a_full_disk_ends_with_a_message_and_loses_nothing(pretrained, settings, tmp_path):
    folder = shutil.copytree(pretrained, tmp_path / "run")
    limited = "import resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6,) * 2); import scdjax.__main__"
    longer = flags(settings | {"steps": 9})
    process = launch("train", "--config=dsp", f"--workdir={folder}", *longer, program=("-c", limited))
    _, err = process.communicate()
    assert process.returncode == 1 and "Free some space" in err and "Traceback" not in err
    assert saved_steps(folder) == [6, 8]
    train(config.load("dsp", settings | {"steps": 9}), folder)
    assert saved_steps(folder) == [8, 9]


def test_remat_gives_the_same_step_in_less_memory(settings):
    results = []
    for remat in (False, True):
        task = make_task(config.load("dsp", settings | {"remat": remat, "data.size": 128, "batch_size": 8}))
        optimizer, batch = task.optimizer(8), next(batches(task.examples, 8, seed=0))
        step = ShardedStep(task, optimizer)
        _, metrics = step(step.place(initial_state(task, optimizer)), step.shard(batch))
        results.append((float(metrics["grad_norm"]), step.scratch_bytes))
    assert results[1][0] == pytest.approx(results[0][0], rel=1e-2) and results[1][1] < 0.9 * results[0][1]
