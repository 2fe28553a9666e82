"""SACD-Net's Table II: the levels that carry the feature loss, finest first. Published on Pers-GSV.

scdjax sweep --config=sacd_table2 --workdir=runs/sacd_paper [--config.data.path=views]
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.papers._sacd_paper import DEPARTURES, WHOLE
from scdjax.sweep import Trials, product


def get_config() -> ConfigDict:
    return load("sacd_table1")


def get_sweep() -> Trials:
    rows = {
        (1, 1, 1, 1): (0.595, 0.554),
        (0, 1, 1, 1): (0.604, 0.576),
        (0, 0, 1, 1): (0.616, 0.587),
        (0, 0, 0, 1): (0.616, 0.591),
        (1, 1, 1, 0): (0.580, 0.527),
        (1, 1, 0, 0): (0.572, 0.527),
        (1, 0, 0, 0): (0.568, 0.501),
    }
    trials = [
        {"name": f"levels {levels}", "loss.levels": levels, "published.f1": f1, "published.miou": miou}
        for levels, (f1, miou) in rows.items()
    ]
    return product(trials, [WHOLE]) + DEPARTURES
