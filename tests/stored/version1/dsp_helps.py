"""Does DSP help? DR-TANet from six initialisations, at a size for two cores. docs/results.md has the answer.

scdjax sweep --config=dsp_helps --workdir=runs/dsp_helps --config.data.path=PCD/TSUNAMI
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.sweep import Stage, Trials, grid, product, seeds

_SIZE = {"model.encoder": "resnet18", "data.size": 64, "data.rotate": False}


def get_config() -> ConfigDict:
    settings = {"steps": 100, "augment.flip": True, "loss.dice": 1, "optimizer.warmup": 0.05}
    return load("finetune", _SIZE | settings | {"optimizer.learning_rate": 5e-4})


def get_sweep() -> Trials:
    short = _SIZE | {"steps": 150}
    starts = {
        "random": "random",
        "ImageNet": "imagenet",
        "Barlow Twins": Stage("barlow_twins", short),
        "DSP": Stage("dsp", short),
        "DSP from ImageNet": Stage("dsp", short | {"init": "imagenet"}),
        "DSP on local features": Stage("dsp", short | {"loss.local": True}),
    }
    rows = [
        {"name": f"{name}, {share:.0%} of the labels", "init": init, "data.label_fraction": share}
        for share, count in ((0.1, 6), (1.0, 4))
        for name, init in list(starts.items())[:count]
    ]
    return product(seeds(3), rows, grid({"evaluate.align": [False]}))
