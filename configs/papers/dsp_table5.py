"""DSP's Table 5: four initialisations with a share of VL-CMU-CD's labels.

scdjax sweep --config=dsp_table5 --workdir=runs/dsp_paper --config.data.path=VL-CMU-CD
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.papers._dsp_paper import INITS, NAMES, UNALIGNED
from scdjax.sweep import Trials, product, seeds


def get_config() -> ConfigDict:
    return load("dsp_table1_vl_cmu_cd")


def get_sweep() -> Trials:
    published = {
        0.01: [0.252, 0.295, 0.569, 0.587],
        0.1: [0.423, 0.411, 0.617, 0.659],
        0.5: [0.545, 0.601, 0.685, 0.718],
        1.0: [0.708, 0.752, 0.745, 0.766],
    }
    rows = [
        {"name": f"{name}, {share:.0%}", "init": init, "data.label_fraction": share, "published.f1": f1}
        for share, scores in published.items()
        for name, init, f1 in zip(NAMES, INITS, scores, strict=True)
    ]
    return product(rows, seeds(3), UNALIGNED)
