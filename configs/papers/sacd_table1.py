"""SACD-Net's Table I. Generated scenes stand in for Pers-SYM; `scdjax views` makes pairs like Pers-GSV's.

scdjax sweep --config=sacd_table1 --workdir=runs/sacd_paper [--config.data.path=views]
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.papers._sacd_paper import DEPARTURES, METHODS, PAPER_LOSS
from scdjax.sweep import Trials, zipped


def get_config() -> ConfigDict:
    return load("sacd", PAPER_LOSS | {"data.path": "generated-moving", "data.scenes": 5000})


def get_sweep() -> Trials:
    published = {
        "published.f1.pers_sym": [0.437, 0.510, 0.245, 0.383, 0.497],
        "published.miou.pers_sym": [0.605, 0.632, 0.452, 0.512, 0.611],
        "published.f1.pers_gsv": [0.600, 0.586, 0.402, 0.531, 0.616],
        "published.miou.pers_gsv": [0.557, 0.528, 0.328, 0.558, 0.591],
    }
    return [method | scores for method, scores in zip(METHODS, zipped(published), strict=True)] + DEPARTURES
