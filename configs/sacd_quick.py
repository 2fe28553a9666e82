"""SACD-Net from unlabelled pairs alone, the warp's pretraining included, within an hour on two cores.

    scdjax train --config=sacd_quick --workdir=runs/sacd --config.data.path=PCD/TSUNAMI

As a sweep, it sets that beside a frozen warp and the paper's naive baseline, on folds 3 and 4. docs/results.md has
the scores.
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.sweep import Stage, Trials, grid, product


def get_config() -> ConfigDict:
    warp = load("warp_quick")
    config = load("sacd", {"steps": 150, "batch_size": 4, "alignment.dense": False}).unlock()
    config.pretraining = ConfigDict({"config": "warp_quick", "steps": warp.steps})
    config.data.update(view="area", size=warp.data.size, crop=256)
    config.model.update(encoder=warp.model.encoder, width=warp.model.width, segmenter="dinov2_small")
    config.loss.update(alpha=0.5, gamma=0.85, levels=(0.0, 0.0, 0.5, 0.5), calibrate=False, smoothness=0.1)
    config.optimizer.update(learning_rate=1e-3, warp_rate=1e-4, segmenter_rate=0.0, schedule="cosine", warmup=0.05)
    return config


def get_sweep() -> Trials:
    paper = load("sacd").loss
    rows: Trials = [
        {"name": "SACD-Net"},
        {"name": "frozen warp", "optimizer.warp_rate": 0},
        {"name": "naive baseline", "model.naive": True, "loss.alpha": paper.alpha, "loss.calibrate": True},
    ]
    return product(grid({"data.fold": [3, 4]}), rows, [{"init": Stage("warp_quick"), "pretraining.steps": 0}])
