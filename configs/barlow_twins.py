"""The DSP paper's Barlow Twins baseline: before is correlated with after, with no differencing.

scdjax train --config=barlow_twins --workdir=runs/barlow_twins --config.data.path=PCD/TSUNAMI
"""

from ml_collections import ConfigDict

from scdjax.config import load


def get_config() -> ConfigDict:
    return load("dsp", {"loss.differencing": False, "loss.alpha": 0, "loss.beta": 0})
