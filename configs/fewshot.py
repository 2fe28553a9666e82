"""The best detector when there are labels: the default detector, and a small head over its features.

    scdjax train --config=fewshot --workdir=runs/fewshot --config.data.path=PCD/TSUNAMI

It takes minutes on a laptop. docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from scdjax.config import AUTOMATIC, defaults


def get_config() -> ConfigDict:
    config = defaults("fewshot")
    config.init = "imagenet"
    config.batch_size = 4
    config.epochs = 45
    config.data.update(view="area", size=AUTOMATIC, crop=480, align=True, unlabelled=100, disk_cache_gb=20.0)
    config.model.update(encoder="dinov2_small+resnet18", pretrained_head=True, width=64, symmetric=True)
    config.augment = ConfigDict({"dropout": 0.5, "flip": True})
    config.loss = ConfigDict({"dice": 1.0, "self_training": 4.0, "margin": 1.5})
    config.optimizer.update(name="adamw", learning_rate=2e-3, pretrained_rate=5e-4, weight_decay=0.05, warmup=0.05)
    config.optimizer.ample_cells = 400.0  # chosen on the field suite's aerial, satellite, damage and cameras
    return config
