"""Does pretraining help? DR-TANet from four initialisations, on each fold, with a tenth of the labels and with all.

    scdjax sweep --config=sweep_init --workdir=runs/init --config.data.path=PCD/TSUNAMI

At these, the paper's settings, it takes GPU-days. Add `--dry-run` to list the runs.
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.sweep import Stage, Trials, grid


def get_config() -> ConfigDict:
    return load("finetune")


def get_sweep() -> Trials:
    inits = ["random", "imagenet", Stage("barlow_twins"), Stage("dsp")]
    return grid({"init": inits, "data.label_fraction": [0.1, 1.0], "data.fold": range(5)})
