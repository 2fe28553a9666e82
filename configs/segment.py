"""A small PSPNet for generated scenes, where it stands in for the Cityscapes one of SACD-Net's semantic loss.

scdjax train --config=segment --workdir=runs/segment
"""

from ml_collections import ConfigDict

from scdjax.config import defaults


def get_config() -> ConfigDict:
    config = defaults("segment")
    config.init = "imagenet"
    config.steps = 150
    config.data.size = 96
    config.model.update(encoder="resnet18", stages=2, width=32)
    config.optimizer.update(learning_rate=2e-3, warmup=0.05)
    return config
