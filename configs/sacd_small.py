"""SACD-Net, its baseline and its semantic loss on generated scenes with parallax, at a size for two cores.

scdjax sweep --config=sacd_small --workdir=runs/sacd_small

There is no coarse alignment, so the flow is the learned warp's alone.
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.sweep import Stage, Trials, product

_SIZE = {"data.size": 128, "batch_size": 4}
_WARP = {"model.residual": True, "model.width": 0.375, "augment.strength": 0.15, "augment.true_flow": 0.75}


def get_config() -> ConfigDict:
    data = {"data.path": "generated-yaw0-10", "data.scenes": 500, "data.align": False}
    return load("sacd", _SIZE | data | {"steps": 200, "optimizer.learning_rate": 2e-3, "optimizer.segmenter_rate": 0})


def get_sweep() -> Trials:
    warp = Stage("warp", _SIZE | _WARP | {"steps": 1500, "data.scenes": 2000, "log_every": 25})
    rows: Trials = [
        {"name": "SACD-Net without the semantic loss"},
        {"name": "naive baseline", "model.naive": True},
        {"name": "SACD-Net", "model.segmenter": Stage("segment", {"data.size": 128})},
    ]
    return product(rows, [{"init": warp, "evaluate.align": False}])
