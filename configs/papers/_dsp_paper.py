"""What the sweeps of the DSP paper share."""

from typing import Any

from scdjax.sweep import Stage, Trials, grid

PCD_FOLDS = grid({"data.fold": range(5)})
UNALIGNED: Trials = [{"evaluate.align": False}]  # the paper compares the photos as they lie
NAMES = ["random", "ImageNet", "Barlow Twins", "DSP"]


def pretraining(config: str = "dsp", **loss: Any) -> Stage:
    """It takes rotations from the fine-tune too: the paper turns PCD's patches, and not VL-CMU-CD's photos."""
    inherit = ("data.path", "data.fold", "data.split", "data.rotate")
    return Stage(config, {f"loss.{key}": value for key, value in loss.items()}, inherit)


INITS = ["random", "imagenet", pretraining("barlow_twins"), pretraining()]
