"""Small data sets and settings that several test files use."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from scdjax.cli.main import main
from scdjax.models.base import ChangeModel
from scdjax.models.prediction import Prediction
from scdjax.synthetic.scenes import CAMERAS, scene

SHARED = Path(__file__).parents[2] / "shared" / "data"
TINY = {"model.encoder": "resnet18", "data.size": 32, "batch_size": 4, "log_every": 1}
PRETRAIN = TINY | {"steps": 8, "checkpoint_every": 3}
FINETUNE = TINY | {"steps": 8, "model.scope": 3}
FEWSHOT = TINY | {
    "data.size": 128,
    "data.crop": 128,
    "data.align": False,
    "model.width": 16,
    "steps": 60,
    "log_every": 20,
}
GENERAL = {
    "model.encoder": "resnet18",
    "model.widths": (4, 8, 16),
    "data.size": 64,
    "data.detection_size": 64,
    "batch_size": 4,
}
SACD = {"data.size": 32, "data.align": False, "model.width": 0.125, "batch_size": 4, "steps": 3, "log_every": 1}


class Difference(ChangeModel):
    """Pixel by pixel, so that any error at a tile's edge is the tiling's."""

    def predict(self, before, after, dtype=None):
        return Prediction(abs(before / 255 - after / 255).mean(-1))


def save(path, array, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path, **options)
    return path


def write_pairs(root, stems, folders=("t0", "t1", "mask"), suffixes=(".png",) * 3, size=64, invert=False):
    for seed, stem in enumerate(stems):
        before, after, mask, *_ = scene(seed, size, CAMERAS["generated-still"])
        mask = ((mask == 1) != invert).astype(np.uint8) * 255
        for folder, suffix, array in zip(folders, suffixes, (before, after, mask), strict=False):
            save(root / folder / f"{stem}{suffix}", array)
    return root


def flags(overrides):
    return [f"--config.{key}={value}" for key, value in overrides.items()]


def launch(*arguments, devices=1, program=("-m", "scdjax"), environment=None):
    """The real command line, in a process of its own."""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)} | (environment or {})
    command = [sys.executable, *map(str, (*program, *arguments))]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def slurm_task(index, tasks, port):
    """What `srun` sets for one task a node. Every node is this one, on loopback."""
    slurm = {"JOB_ID": 1, "STEP_NODELIST": "127.0.0.1", "NTASKS": tasks, "PROCID": index, "NODEID": index, "LOCALID": 0}
    return {f"SLURM_{name}": str(value) for name, value in slurm.items()} | {
        "SLURM_STEP_TASKS_PER_NODE": f"1(x{tasks})",
        "JAX_COORDINATOR_PORT": str(port),
        "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}",
    }


def launch_two(folder, settings, devices=1, *, slurm=False, second_folder=None):
    """`fewshot` on two hosts, joined on loopback."""
    port, hosts = free_port(), []
    for index, workdir in enumerate((folder, second_folder or folder)):
        by_hand = [f"--coordinator=127.0.0.1:{port}", "--num-processes=2", f"--process-id={index}"]
        words = [
            "--config=fewshot",
            f"--workdir={workdir}",
            *flags(settings),
            *(["--distributed"] if slurm else by_hand),
        ]
        environment = slurm_task(index, 2, port) if slurm else None
        hosts.append(launch("train", *words, devices=devices, environment=environment))
    return hosts


def finish(process):
    out, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    return out


def run(*words):
    """The command line, in this process."""
    return main([str(word) for word in words])
