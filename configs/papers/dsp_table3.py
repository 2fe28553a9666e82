"""DSP's Table 3: the weights of invariant prediction and change consistency, on VL-CMU-CD.

scdjax sweep --config=dsp_table3 --workdir=runs/dsp_paper --config.data.path=VL-CMU-CD
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.papers._dsp_paper import UNALIGNED, pretraining
from scdjax.sweep import Trials, product


def get_config() -> ConfigDict:
    return load("dsp_table1_vl_cmu_cd")


def get_sweep() -> Trials:
    rows = {
        (100, 0): 0.7595,
        (500, 0): 0.7593,
        (1000, 0): 0.759,
        (100, 1000): 0.762,
        (100, 3000): 0.765,
        (100, 5000): 0.7652,
    }
    trials = [
        {"name": f"alpha {alpha}, beta {beta}", "init": pretraining(alpha=alpha, beta=beta), "published.f1": f1}
        for (alpha, beta), f1 in rows.items()
    ]
    return product(trials, UNALIGNED)
