"""The head of the default detector, trained on synthetic pairs alone. `make head` does all of this:

python -m scdjax.data_prep.source_photos runs/head/photos
python -m scdjax.data_prep.edited_pairs runs/head/photos runs/head/pairs
scdjax train --config=general --workdir=runs/head/run --config.data.path=runs/head/pairs
"""

from ml_collections import ConfigDict

from scdjax.config import defaults


def get_config() -> ConfigDict:
    config = defaults("general")
    config.init = "imagenet"
    config.steps = 15000
    config.log_every = 100
    config.checkpoint_every = 1000
    config.alignment.encoder = "own"  # its last encoder is that ResNet-18
    config.data.update(split="all", view="area", size=384, crop=256, detection_size=576, align=False)
    config.data.update(cache_gb=12.0, disk_cache_gb=20.0)
    config.model.update(encoder="dinov2_small+resnet18", widths=(16, 32, 96))
    config.augment = ConfigDict({"shift": 0.15, "contrast": 0.1})
    config.loss = ConfigDict({"dice": 0.75, "change_weight": 2.0})
    config.optimizer.update(name="adamw", learning_rate=3e-3, weight_decay=0.05, warmup=0.03)
    return config
