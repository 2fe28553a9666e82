"""For many pairs and no labels: the few-shot network, taught by the default detector.

    scdjax train --config=label_free --workdir=runs/label_free --config.data.path=PCD/TSUNAMI

docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from scdjax.config import load


def get_config() -> ConfigDict:
    # With no label to hold it, a head that learned from its own verdicts could drift to marking nothing.
    settings = {"task": "label_free", "epochs": 12, "loss.self_training": 0}
    return load("fewshot", settings)
