"""DSP's Tables 1 and 6 on PCD: four initialisations, five folds. Give it TSUNAMI, GSV, or PCD for both together.

scdjax sweep --config=dsp_table1_pcd --workdir=runs/dsp_paper --config.data.path=PCD/TSUNAMI
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.papers._dsp_paper import INITS, NAMES, PCD_FOLDS, UNALIGNED
from scdjax.sweep import Trials, product, zipped


def get_config() -> ConfigDict:
    return load("finetune", {"model.scope": 1})


def get_sweep() -> Trials:
    published = {
        "published.f1.tsunami": [0.634, 0.687, 0.709, 0.748],
        "published.f1.gsv": [0.436, 0.465, 0.456, 0.580],  # the first and the last follow from the other two columns
        "published.f1.pcd": [0.535, 0.576, 0.583, 0.664],
        "published.precision.pcd": [0.540, 0.616, 0.619, 0.704],
        "published.recall.pcd": [0.507, 0.546, 0.553, 0.628],
    }
    return product(zipped({"name": NAMES, "init": INITS, **published}), PCD_FOLDS, UNALIGNED)
