"""Does DSP help? DR-TANet from eight starts, with 6 labels and with 60.

    scdjax sweep --config=dsp_helps --workdir=runs/dsp_helps --config.data.path=PCD/TSUNAMI --jobs=16

Its size is for a GPU.
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.sweep import Stage, Trials, grid, product, seeds

_SIZE = {"model.encoder": "resnet18", "data.size": 128, "data.rotate": False, "log_every": 100}
_PRETRAINING = _SIZE | {"steps": 3000, "checkpoint_every": 3000}
_CONTINUED_RATE = 3e-4  # a tenth of the usual one, at which these steps would leave nothing of ImageNet's weights


def get_config() -> ConfigDict:
    settings = {"steps": 400, "augment.flip": True, "loss.dice": 1, "optimizer.warmup": 0.05, "alignment.dense": False}
    return load("finetune", _SIZE | settings | {"optimizer.learning_rate": 5e-4})


def get_sweep() -> Trials:
    starts = {
        "random": "random",
        "DSP": Stage("dsp", _PRETRAINING),
        "ImageNet": "imagenet",
        "DSP from ImageNet": Stage(
            "dsp", _PRETRAINING | {"init": "imagenet", "optimizer.learning_rate": _CONTINUED_RATE}
        ),
    }
    ablations = {
        "only change consistency": Stage("dsp", _PRETRAINING | {"loss.alpha": 0}),
        "no temporal consistency": Stage("dsp", _PRETRAINING | {"loss.alpha": 0, "loss.beta": 0}),
        "no differencing": Stage("dsp", _PRETRAINING | {"loss.differencing": False}),
        "Barlow Twins": Stage("barlow_twins", _PRETRAINING),
    }
    rows = [
        {"name": f"{name}, {share:.0%} of the labels", "init": init, "data.label_fraction": share}
        for share, chosen in ((0.1, starts | ablations), (1.0, starts))
        for name, init in chosen.items()
    ]
    return product(rows, seeds(3), grid({"data.fold": [3, 4], "evaluate.align": [False]}))
