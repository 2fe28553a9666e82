"""DSP pretraining with the paper's settings (its appendix A.1), but for the learning rate: see docs/dsp.md.

    scdjax train --config=dsp --workdir=runs/dsp --config.data.path=PCD/TSUNAMI

The rows of the paper's Table 2 are `loss.alpha=0` (no invariant prediction), that with `loss.beta=0` (no temporal
consistency) and `loss.differencing=false`.
"""

from ml_collections import ConfigDict

from scdjax.config import defaults


def get_config() -> ConfigDict:
    config = defaults("pretrain")
    config.batch_size = 16
    config.epochs = 400
    config.data.rotate = True
    config.model.output_stride = 16
    config.loss = ConfigDict(
        {"differencing": True, "redundancy": 0.005, "alpha": 100.0, "beta": 3000.0, "local": False}
    )
    config.optimizer.update(name="lars", learning_rate=0.003, trust=0.2, weight_decay=1e-6, warmup=0.02)
    return config
