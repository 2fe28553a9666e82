"""Slurm and TPU pods, as far as their environment variables go."""

import os
import signal

import pytest
from support import free_port, launch, run, slurm_task

from scdjax import clusters
from scdjax.errors import UserError

FOUR = {"CUDA_VISIBLE_DEVICES": "0,1,2,3", "SLURM_GPUS_ON_NODE": "4"}


def task(local_id, per_node, node=0):
    return {"SLURM_LOCALID": str(local_id), "SLURM_STEP_TASKS_PER_NODE": per_node, "SLURM_NODEID": str(node)}


@pytest.mark.parametrize(
    ("environment", "gpus"),
    [
        (task(0, "1(x2)") | FOUR, []),
        (task(3, "4(x2)") | FOUR, [3]),
        (task(1, "4(x2),2", node=2) | FOUR, [2, 3]),
        (task(3, "4") | {"CUDA_VISIBLE_DEVICES": "0", "SLURM_GPUS_PER_TASK": "1"}, []),
        (task(1, "2") | {"CUDA_VISIBLE_DEVICES": "2,3", "SLURM_GPUS_PER_TASK": "a100:2"}, []),
        (task(1, "2") | FOUR | {"CUDA_VISIBLE_DEVICES": "2,3"}, []),  # --gpu-bind
        (task(2, "4") | FOUR | {"SLURM_GPUS_PER_TASK": "1"}, [2]),  # --gpu-bind=none
        (task(1, "2") | {"ROCR_VISIBLE_DEVICES": "0,1"}, [1]),
        (task(1, "2") | FOUR | {"JAX_LOCAL_DEVICE_IDS": "0"}, None),
        (FOUR, None),
    ],
)
def test_each_slurm_task_gets_its_share_of_the_gpus(environment, gpus):
    assert clusters.slurm_gpus(environment) == gpus


def test_an_uneven_share_is_refused():
    with pytest.raises(UserError, match="4 GPUs cannot be split evenly over its 3 tasks"):
        clusters.slurm_gpus(task(0, "3") | FOUR)


JOIN_THEN_TERMINATE = """
import os, signal, jax
from scdjax import clusters
clusters.join_hosts(True, None, None, None)
print(jax.config.read("jax_cuda_visible_devices"), flush=True)
os.kill(os.getpid(), signal.SIGTERM)
"""


def test_a_nodes_only_task_keeps_all_gpus_and_an_early_sigterm_ends_it():
    process = launch(program=["-c", JOIN_THEN_TERMINATE], environment=slurm_task(0, 1, free_port()) | FOUR)
    out, err = process.communicate(timeout=60)
    assert (out, process.returncode) == ("all\n", -signal.SIGTERM), err


def test_a_command_keeps_to_its_own_worker_of_a_pod_unless_told_otherwise(monkeypatch, tmp_path):
    pod = {"TPU_HOST_BOUNDS": "2,2,1", "TPU_CHIPS_PER_HOST_BOUNDS": "2,2,1"}
    pod |= {"TPU_WORKER_HOSTNAMES": "a.invalid,b.invalid", "TPU_WORKER_ID": "1"}
    outside = {name: value for name, value in os.environ.items() if not name.startswith("TPU_")}

    def changed_by(*words, **given):
        monkeypatch.setattr(os, "environ", outside | pod | given)
        assert run("train", "--config=none", f"--workdir={tmp_path}", *words) == 1
        return dict(os.environ.items() - (outside | pod | given).items())

    assert changed_by() == {
        "TPU_PROCESS_BOUNDS": "1,1,1",
        "TPU_HOST_BOUNDS": "1,1,1",
        "TPU_CHIPS_PER_PROCESS_BOUNDS": "2,2,1",
        "TPU_WORKER_HOSTNAMES": "localhost",
        "TPU_WORKER_ID": "0",
    }
    monkeypatch.setattr(clusters, "join_hosts", lambda *_: None)
    assert not changed_by("--distributed") and not changed_by(TPU_PROCESS_BOUNDS="2,1,1")
