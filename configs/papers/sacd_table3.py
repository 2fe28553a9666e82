"""SACD-Net's Table III: Table I's methods by degrees of yaw. Published on Pers-SYM.

scdjax sweep --config=sacd_table3 --workdir=runs/sacd_paper [--config.data.path=views]
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.papers._sacd_paper import DEPARTURES, METHODS
from scdjax.sweep import Trials, product, zipped


def get_config() -> ConfigDict:
    return load("sacd_table1")


def get_sweep() -> Trials:
    published = {
        "published.f1_yaw0": [0.580, 0.671, 0.305, 0.433, 0.569],
        "published.f1_yaw0-10": [0.409, 0.511, 0.234, 0.356, 0.483],
        "published.f1_yaw10-20": [0.404, 0.514, 0.235, 0.355, 0.482],
        "published.f1_yaw20-30": [0.393, 0.452, 0.240, 0.361, 0.473],
    }
    rows = [method | scores for method, scores in zip(METHODS, zipped(published), strict=True)]
    return product(rows + DEPARTURES, [{"evaluate.viewpoint": True}])
