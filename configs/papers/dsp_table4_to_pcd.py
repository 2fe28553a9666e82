"""DSP's Table 4: trained on VL-CMU-CD, and scored on all of PCD.

scdjax sweep --config=dsp_table4_to_pcd --workdir=runs/dsp_paper --config.data.path=VL-CMU-CD \\
    --config.evaluate.data=PCD
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.papers._dsp_paper import INITS, NAMES, UNALIGNED
from scdjax.sweep import Trials, product, seeds, zipped


def get_config() -> ConfigDict:
    return load("dsp_table1_vl_cmu_cd")


def get_sweep() -> Trials:
    rows = zipped({"name": NAMES, "init": INITS, "published.f1": [0.234, 0.286, 0.366, 0.431]})
    return product(rows, seeds(3), UNALIGNED, [{"evaluate.data": "PCD"}])
