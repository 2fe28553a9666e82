"""SACD-Net with the paper's settings. docs/sacd.md gives the few departures.

    scdjax train --config=sacd --workdir=runs/sacd --config.data.path=views --config.init=runs/warp \\
        --config.model.segmenter=pspnet_r50-d8_cityscapes.pth

The paper reports F1 0.616 on Pers-GSV, trained after Pers-SL with `optimizer.learning_rate=1e-6`.
"""

from ml_collections import ConfigDict

from scdjax.config import defaults


def get_config() -> ConfigDict:
    config = defaults("sacd")
    config.init = "imagenet"
    config.epochs = 50
    config.data.update(size=240, align=True)
    config.model.update(encoder="vgg16", width=1.0, segmenter="", naive=False)
    config.loss = ConfigDict(
        {"alpha": 4.0, "beta": 1.0, "gamma": 1.0, "levels": (0.0, 0.0, 0.0, 1.0), "calibrate": True, "smoothness": 1.0}
    )
    config.optimizer.update(
        learning_rate=1e-4,
        warp_rate=1e-6,
        fresh_warp_rate=1e-4,
        segmenter_rate=1e-8,
        weight_decay=1e-5,
        schedule="constant",
    )
    return config
