"""Pretraining SACD-Net's warping network as DGC-Net was: on random warps of any folder of images.

    scdjax train --config=warp --workdir=runs/warp --config.data.path=photos

This size is for an accelerator. sacd_small.py has one for a CPU.
"""

from ml_collections import ConfigDict

from scdjax.config import defaults


def get_config() -> ConfigDict:
    config = defaults("warp")
    config.init = "imagenet"
    config.batch_size = 32
    config.steps = 50_000
    config.data.size = 240
    config.model.update(encoder="vgg16", width=1.0, residual=False, radius=2)
    config.augment = ConfigDict({"strength": 0.3, "layers": 0, "true_flow": 0.0})
    config.optimizer.update(learning_rate=3e-3, weight_decay=1e-5, warmup=0.02)
    return config
