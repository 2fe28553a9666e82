"""DSP's Table 1 on VL-CMU-CD: four initialisations, three seeds.

scdjax sweep --config=dsp_table1_vl_cmu_cd --workdir=runs/dsp_paper --config.data.path=VL-CMU-CD
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.papers._dsp_paper import INITS, NAMES, UNALIGNED
from scdjax.sweep import Trials, product, seeds, zipped


def get_config() -> ConfigDict:
    return load("finetune", {"epochs": 150, "data.rotate": False})


def get_sweep() -> Trials:
    published = {
        "published.f1": [0.708, 0.752, 0.745, 0.765],
        "published.precision": [0.731, 0.805, 0.801, 0.832],
        "published.recall": [0.687, 0.706, 0.695, 0.710],
    }
    return product(zipped({"name": NAMES, "init": INITS, **published}), seeds(3), UNALIGNED)
