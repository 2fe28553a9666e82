"""A small residual warp on ResNet-18, for coarsely aligned photos of any shape: the first stage of `sacd_quick`.

scdjax train --config=warp_quick --workdir=runs/warp --config.data.path=photos
"""

from ml_collections import ConfigDict

from scdjax.config import load


def get_config() -> ConfigDict:
    config = load("warp", {"steps": 1500, "batch_size": 4, "log_every": 50}).unlock()
    config.data.update(view="area", size=544, crop=192)
    config.model.update(encoder="resnet18", width=0.5, residual=True, radius=3)
    config.augment.update(strength=0.25, layers=2)
    return config
