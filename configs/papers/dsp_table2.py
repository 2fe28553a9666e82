"""DSP's Table 2: the ablation, on PCD.

scdjax sweep --config=dsp_table2 --workdir=runs/dsp_paper --config.data.path=PCD
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.papers._dsp_paper import PCD_FOLDS, UNALIGNED, pretraining
from scdjax.sweep import Trials, product


def get_config() -> ConfigDict:
    return load("dsp_table1_pcd")


def get_sweep() -> Trials:
    rows = {
        "DSP": (pretraining(), 0.664),
        "only change consistency": (pretraining(alpha=0), 0.651),
        "no temporal consistency": (pretraining(alpha=0, beta=0), 0.642),
        "no differencing": (pretraining(differencing=False), 0.601),
        "Barlow Twins": (pretraining("barlow_twins"), 0.583),
        "ImageNet": ("imagenet", 0.576),
        "random": ("random", 0.535),
    }
    trials = [{"name": name, "init": init, "published.f1": f1} for name, (init, f1) in rows.items()]
    return product(trials, PCD_FOLDS, UNALIGNED)
