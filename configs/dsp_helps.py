"""Does DSP help? DR-TANet from four starts, with 6 labels and with 60, at a size for two cores.

    scdjax sweep --config=dsp_helps --workdir=runs/dsp_helps --config.data.path=PCD/TSUNAMI --jobs=2

docs/results.md has its scores and its time.
"""

from ml_collections import ConfigDict

from scdjax.config import load
from scdjax.sweep import Stage, Trials, grid, product, seeds

_SHARED = {"model.encoder": "resnet18", "data.rotate": False, "log_every": 100}
_FOLDS = (3, 4)
REPEATS = product(seeds(3), grid({"data.fold": _FOLDS, "evaluate.align": [False]}))
_CONTINUED_RATE = 3e-4  # a tenth of the usual one, at which these steps would leave nothing of ImageNet's weights


def pretrained(changes: dict[str, object], config: str = "dsp") -> Stage:
    """One pretraining serves both scored folds, and so sees neither.

    At this size most taps of a dilated last stage would lie outside the map, so the encoder keeps DR-TANet's stride.
    """
    unseen = {"data.fold": _FOLDS[0], "data.val_fold": _FOLDS[1], "eval_every": 0}
    size = {"steps": 3000, "batch_size": 6, "data.size": 112, "model.output_stride": 32}
    return Stage(config, _SHARED | unseen | size | changes, inherit=("data.path",))


def get_config() -> ConfigDict:
    size = {"steps": 100, "batch_size": 4, "data.size": 96, "alignment.dense": False}
    recipe = {"augment.flip": True, "loss.dice": 1, "optimizer.warmup": 0.05, "optimizer.learning_rate": 5e-4}
    return load("finetune", _SHARED | size | recipe)


def get_sweep() -> Trials:
    starts = {
        "random": "random",
        "DSP": pretrained({}),
        "ImageNet": "imagenet",
        "DSP from ImageNet": pretrained({"init": "imagenet", "optimizer.learning_rate": _CONTINUED_RATE}),
    }
    rows = [
        {"name": f"{name}, {share:.0%} of the labels", "init": init, "data.label_fraction": share}
        for share in (0.1, 1.0)
        for name, init in starts.items()
    ]
    return product(rows, REPEATS)
