"""Writes the fixtures of a new format version. Those of earlier versions are never written again.

python tests/stored/record.py tests/stored/version2
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from support import run, write_pairs

import scdjax
from scdjax import config
from scdjax.data.sources import open_pairs
from scdjax.training.logs import read_metrics
from scdjax.training.loop import train
from scdjax.weights import model_file
from scdjax.weights.state import assign, tensors

target = Path(sys.argv[1])
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    photos = write_pairs(folder / "photos", [f"{2 * fold:08d}" for fold in range(3)], size=32)
    run("prepare", photos, "-o", folder / "prepared")
    settings = {"init": "random", "model.encoder": "resnet18", "model.width": 4, "data.size": 32, "data.align": False}
    settings |= {"steps": 2, "log_every": 1, "optimizer.schedule": "constant", "alignment.encoder": "own"}
    model = train(config.load("fewshot", settings | {"data.path": folder / "prepared"}), folder / "run")
    longer = shutil.copytree(folder / "run", folder / "longer")
    train(config.load("fewshot", settings | {"data.path": folder / "prepared", "steps": 4}), longer)

    # A backbone of repeating values packs into a few kilobytes. The run goes without its own copy.
    weights = {name: np.resize(x.ravel()[:1009], x.shape) for name, x in tensors(model.network.backbone).items()}
    assign(model.network.backbone, weights, "the pattern")
    model_file.save(model, folder / "model" / model_file.FILE_NAME)
    for pattern in ("model.safetensors", "report.html", "events.*", ".lock"):
        for path in (folder / "run").glob(pattern):
            path.unlink()
    stored = folder / "run/config.json"
    stored.write_text(stored.read_text().replace(str((folder / "prepared").resolve()), "PREPARED"))

    pairs = open_pairs(photos)
    probability = scdjax.load(folder / "model", align=False).detect(pairs[0].before(), pairs[0].after()).probability
    expected = {
        "settings": settings,
        "losses": [row["loss"] for row in read_metrics(longer)],
        "probability": probability[::8, ::8].ravel().tolist(),
        "pairs": [
            [p.name, p.group, *(int(np.sum(np.asarray(part()))) for part in (p.before, p.after, p.mask))] for p in pairs
        ],
    }
    for name in ("prepared", "run", "model"):
        shutil.make_archive(str(target / name), "xztar", folder, name)
    (target / "expected.json").write_text(json.dumps(expected) + "\n")
