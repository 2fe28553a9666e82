"""The CPU's own gradients on four devices. test_check.py has the sharded gradients of every task on two."""

import json
from pathlib import Path

import pytest
from support import FINETUNE, PRETRAIN, finish, flags, launch

RESNET = {"init": "random", "model.encoder": "tiny_resnet"}


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("dsp", PRETRAIN | RESNET),
        ("finetune", FINETUNE | RESNET | {"loss.dice": 1, "augment.flip": True, "model.refinement": False}),
    ],
)
def test_loss_gradients_and_statistics_agree_on_one_and_four_devices(name, overrides, photos):
    script = Path(__file__).with_name("sharded_gradients.py")
    report = json.loads(
        finish(launch(name, json.dumps(overrides | {"data.path": str(photos)}), devices=4, program=[script]))
    )
    assert report["devices"] == 4
    for mode in ("jit", "pmap"):
        assert report[mode]["loss"] < 1e-4 and report[mode]["buffers"] < 1e-4
        assert report[mode]["params"] < 0.02  # rounding flips a few ReLUs; a factor of the device count would give 3


def test_an_uneven_batch_gets_a_clear_message(tmp_path):
    process = launch("train", "--config=dsp", f"--workdir={tmp_path}", *flags({"batch_size": 6}), devices=4)
    _, err = process.communicate()
    assert process.returncode == 1 and "multiple of 4, such as 8" in err and "Traceback" not in err
