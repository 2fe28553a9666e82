"""Does DSP help? DR-TANet from four starts, with 6 labels and with 60, and the paper's Table 2 at a smaller size.

    scdjax sweep --config=dsp_helps --workdir=runs/dsp_helps --config.data.path=PCD/TSUNAMI --jobs=2

docs/results.md has its scores and its time on a CPU.
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.sweep import Stage, Trials, grid, product, seeds

_SHARED = {"model.encoder": "resnet18", "data.rotate": False, "log_every": 100}
_FOLDS = (3, 4)
# One pretraining serves both scored folds, and so sees neither. At this size, most of a dilated last stage's taps would
# lie outside the map, so it keeps DR-TANet's stride.
_PRETRAINING = _SHARED | {"data.fold": _FOLDS[0], "data.val_fold": _FOLDS[1], "eval_every": 0}
_PRETRAINING |= {"batch_size": 8, "model.output_stride": 32}
_LONG = {"data.size": 112, "steps": 3000}
_SHORT = {"data.size": 64, "steps": 300}
_CONTINUED_RATE = 3e-4  # a tenth of the usual one, at which these steps would leave nothing of ImageNet's weights


def _pretrained(settings: dict[str, object], config: str = "dsp") -> Stage:
    return Stage(config, _PRETRAINING | settings, inherit=("data.path",))


def get_config() -> ConfigDict:
    size = {"steps": 100, "batch_size": 4, "data.size": 96, "alignment.dense": False}
    recipe = {"augment.flip": True, "loss.dice": 1, "optimizer.warmup": 0.05, "optimizer.learning_rate": 5e-4}
    return load("finetune", _SHARED | size | recipe)


def get_sweep() -> Trials:
    starts = {
        "random": "random",
        "DSP": _pretrained(_LONG),
        "ImageNet": "imagenet",
        "DSP from ImageNet": _pretrained(_LONG | {"init": "imagenet", "optimizer.learning_rate": _CONTINUED_RATE}),
    }
    ablations = {
        "DSP": _pretrained(_SHORT),
        "only change consistency": _pretrained(_SHORT | {"loss.alpha": 0}),
        "no temporal consistency": _pretrained(_SHORT | {"loss.alpha": 0, "loss.beta": 0}),
        "no differencing": _pretrained(_SHORT | {"loss.differencing": False}),
        "Barlow Twins": _pretrained(_SHORT, "barlow_twins"),
    }
    rows = [
        {"name": f"{name}, {share:.0%} of the labels", "init": init, "data.label_fraction": share}
        for share in (0.1, 1.0)
        for name, init in starts.items()
    ]
    smaller = {"data.size": 64, "data.label_fraction": 0.1}
    rows += [{"name": f"small: {name}", "init": init, **smaller} for name, init in ablations.items()]
    return product(rows, seeds(3), grid({"data.fold": _FOLDS, "evaluate.align": [False]}))
