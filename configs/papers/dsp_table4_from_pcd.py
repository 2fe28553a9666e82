"""DSP's Table 4: trained on PCD, and scored on VL-CMU-CD.

scdjax sweep --config=dsp_table4_from_pcd --workdir=runs/dsp_paper --config.data.path=PCD \\
    --config.evaluate.data=VL-CMU-CD
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.papers._dsp_paper import INITS, NAMES, PCD_FOLDS, UNALIGNED
from scdjax.sweep import Trials, product, zipped


def get_config() -> ConfigDict:
    return load("dsp_table1_pcd")


def get_sweep() -> Trials:
    rows = zipped({"name": NAMES, "init": INITS, "published.f1": [0.186, 0.228, 0.306, 0.275]})
    return product(rows, PCD_FOLDS, UNALIGNED, [{"evaluate.data": "VL-CMU-CD"}])
