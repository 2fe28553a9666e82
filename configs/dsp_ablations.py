"""The rows of DSP's Table 2, as `dsp_helps` would run them with 6 labels, but smaller.

scdjax sweep --config=dsp_ablations --workdir=runs/dsp_ablations --config.data.path=PCD/TSUNAMI --jobs=2
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.configs.dsp_helps import REPEATS, pretrained
from scdjax.sweep import Trials, product

_SIZE = 64
_SHORT: dict[str, object] = {"data.size": _SIZE, "steps": 300}


def get_config() -> ConfigDict:
    return load("dsp_helps", {"data.size": _SIZE, "data.label_fraction": 0.1})


def get_sweep() -> Trials:
    starts = {
        "DSP": pretrained(_SHORT),
        "only change consistency": pretrained(_SHORT | {"loss.alpha": 0}),
        "no temporal consistency": pretrained(_SHORT | {"loss.alpha": 0, "loss.beta": 0}),
        "no differencing": pretrained(_SHORT | {"loss.differencing": False}),
        "Barlow Twins": pretrained(_SHORT, "barlow_twins"),
    }
    return product([{"name": name, "init": init} for name, init in starts.items()], REPEATS)
