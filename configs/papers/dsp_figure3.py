"""DSP's Figure 3: four initialisations under corruptions, on VL-CMU-CD.

The paper prints no numbers for it, so only the clean F1 has a published value.

scdjax sweep --config=dsp_figure3 --workdir=runs/dsp_paper --config.data.path=VL-CMU-CD
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.papers._dsp_paper import INITS, NAMES, UNALIGNED
from scdjax.sweep import Trials, product, zipped


def get_config() -> ConfigDict:
    return load("dsp_table1_vl_cmu_cd")


def get_sweep() -> Trials:
    rows = zipped({"name": NAMES, "init": INITS, "published.f1": [0.708, 0.752, 0.745, 0.765]})
    return product(rows, UNALIGNED, [{"evaluate.corruptions": True}])
