"""Supervised training of DR-TANet with the DSP paper's settings (its appendix A.2).

    scdjax train --config=finetune --workdir=runs/finetune --config.data.path=PCD/TSUNAMI --config.init=runs/dsp

The paper reports F1 0.748 on TSUNAMI, with `model.scope=1`, and 0.765 on VL-CMU-CD, with `epochs=150`.
"""

from ml_collections import ConfigDict

from scdjax.config import defaults


def get_config() -> ConfigDict:
    config = defaults("finetune")
    config.init = "imagenet"
    config.epochs = 100
    config.data.rotate = True
    config.model.update(scope=0, refinement=True)
    config.augment = ConfigDict({"flip": False})
    config.loss = ConfigDict({"dice": 0.0})
    config.optimizer.schedule = "linear"
    return config
