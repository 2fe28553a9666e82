"""Two real processes on loopback, and the accelerators' compilers."""

import shutil
import time

import jax
import numpy as np
import pytest
from support import FEWSHOT, FINETUNE, GENERAL, PRETRAIN, SACD, finish, free_port, launch, launch_two, slurm_task

from scdjax import config
from scdjax.data.pipeline import batches
from scdjax.errors import UserError
from scdjax.ops import backend
from scdjax.tasks.registry import make_task
from scdjax.training.logs import read_metrics
from scdjax.training.loop import train
from scdjax.training.step import initial_state, make_step


@pytest.mark.parametrize("parallel", ["jit", "pmap"])
def test_two_hosts_give_the_losses_of_one_and_resume_after_a_kill(parallel, photos, tmp_path):
    settings = FEWSHOT | {"data.path": photos, "steps": 12, "log_every": 1, "checkpoint_every": 2}
    train(config.load("fewshot", settings), tmp_path / "one")
    settings, folder = settings | {"parallel": parallel}, tmp_path / "two"
    hosts = launch_two(folder, settings)
    if parallel == "jit":
        while all(host.poll() is None for host in hosts) and not (folder / "checkpoints/2").exists():
            time.sleep(0.01)
        for host in reversed(hosts):  # as a scheduler ends the job once one of its hosts has died
            host.kill()
            host.communicate()
        assert 2 <= len(read_metrics(folder)) < 12
        # The second sees no checkpoint, as on a network disk whose listing is stale.
        hosts = launch_two(folder, settings, slurm=True, second_folder=tmp_path / "stale")
    for host in hosts:
        finish(host)
    one, two = ([row["loss"] for row in read_metrics(tmp_path / name)] for name in ("one", "two"))
    np.testing.assert_allclose(two, one, rtol=2e-3)
    if parallel == "jit":
        train(config.load("fewshot", settings | {"steps": 13}), folder)  # on another number of devices
        assert [row["loss"] for row in read_metrics(folder)][:-1] == two


FAULTS = """
import pathlib, sys, jax, scdjax
from scdjax import clusters
clusters.join_hosts(True, None, None, None)
from scdjax.training import checkpoints, hosts
folder, own = pathlib.Path(sys.argv[1]), str(jax.process_index())
for action in (lambda: checkpoints.Checkpoints(folder, "", "").restore({}), lambda: hosts.check_same_data(own)):
    try:
        action()
    except scdjax.UserError as error:
        print(error)
"""


def test_an_unreadable_checkpoint_or_other_data_ends_every_host_with_the_message(pretrained, tmp_path):
    folder, port = shutil.copytree(pretrained / "checkpoints", tmp_path / "checkpoints"), free_port()
    for notes in folder.glob("*/notes/*"):
        notes.write_text("damaged")
    for host in [launch(folder, program=["-c", FAULTS], environment=slurm_task(i, 2, port)) for i in range(2)]:
        out = finish(host)
        assert "No checkpoint in" in out and "Process 1 has other training data" in out


def test_the_workers_of_a_pod_must_be_joined(tmp_path, monkeypatch):
    monkeypatch.setattr(jax, "process_count", lambda: 4)
    with pytest.raises(UserError, match=r"one of 4 hosts.*--distributed"):
        train(config.load("dsp"), tmp_path)


SETTINGS = {
    "dsp": PRETRAIN | {"remat": True, "loss.local": True},
    "finetune": FINETUNE | {"init": "random"},
    "fewshot": FEWSHOT | {"data.label_fraction": 0.5, "data.size": 32},
    "label_free": FEWSHOT | {"data.size": 32},
    "general": GENERAL | {"data.path": "generated", "data.size": 32},
    "warp": {"data.size": 32, "model.width": 0.125},
    "segment": {"data.size": 32},
    "sacd": SACD,
}


@pytest.mark.parametrize("name", SETTINGS)
def test_every_step_lowers_for_tpu_and_cuda_in_bfloat16(name):
    task = make_task(config.load(name, SETTINGS[name] | {"precision": "bfloat16", "data.scenes": 5}))
    optimizer = task.optimizer(10)
    state, batch = initial_state(task, optimizer), next(batches(task.examples, 4, seed=0))
    with backend.tracing_for("tpu"):
        traced = jax.jit(make_step(task, optimizer))
        flat, tree = jax.tree.flatten((state, batch))
        exported = jax.export.export(
            jax.jit(lambda *x: jax.tree.leaves(traced(*tree.unflatten(x)))), platforms=["tpu", "cuda"]
        )(*flat)
    convolutions = [line for line in exported.mlir_module().splitlines() if "stablehlo.convolution" in line]
    # The general head is tiny, and works on logarithms whose differences bfloat16 would blur.
    # DGC-Net's VGG is in bfloat16, and its decoders carry coordinates. So does the last layer of SACD-Net's.
    expected = {"general": {False}, "warp": {True, False}, "sacd": {True, False}}.get(name, {True})
    assert {"bf16" in line for line in convolutions} == expected
    assert "bfloat16" not in {str(each.dtype) for each in exported.out_avals}
