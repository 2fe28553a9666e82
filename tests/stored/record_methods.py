"""Records a run of each method that aligns, with the release that is installed. It uses documented names alone.

    python tests/stored/record_methods.py tests/stored/version2

The model files go without their pretrained backbones, which `test_stored.py` puts back from the download.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy
from huggingface_hub import hf_hub_download

import scdjax
from scdjax import config
from scdjax.training.loop import train

PHOTOS = Path(__file__).with_name("photos")
SHORT = {"steps": 2, "log_every": 1, "batch_size": 2, "optimizer.schedule": "constant", "optimizer.learning_rate": 0.01}
HEAD = SHORT | {"model.width": 4, "data.size": 64, "data.crop": 64}
METHODS = {
    "fewshot": HEAD | {"data.label_fraction": 0.5},
    "label_free": HEAD | {"model.encoder": "resnet18"},
    "sacd": SHORT | {"model.width": 0.01, "data.size": 32, "optimizer.fresh_warp_rate": 0.01},
}
PRETRAINED = ("backbone.", "aligner/")


def write_vgg(path):
    """VGG-16's first values, repeated. They pack into a few kilobytes, and a SACD-Net's checkpoint holds them all."""
    weights = safetensors.numpy.load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
    kept = {name: np.resize(x.ravel()[:211], x.shape) for name, x in weights.items() if name.startswith("features")}
    safetensors.numpy.save_file(kept, path)


def settings(method, folder):
    start = {"init": folder / "vgg.safetensors"} if method == "sacd" else {}
    return METHODS[method] | start | {"data.path": PHOTOS}


def outputs(model):
    """On a held-out pair whose camera turned, with alignment and without."""
    pair = [PHOTOS / time / "00000000.jpg" for time in ("before", "after")]
    results = {"aligned": scdjax.load(model).detect(*pair), "in_place": scdjax.load(model, align=False).detect(*pair)}
    return {
        name: {"probability": each.probability[::12, ::12].tolist(), "flow": each.flow[::32, ::32].tolist()}
        for name, each in results.items()
    }


def read_model(path):
    with safetensors.safe_open(path, "numpy") as file:
        return safetensors.numpy.load_file(path), file.metadata()


def record(method, folder):
    run, longer = folder / "methods" / method, folder / f"longer-{method}"
    train(config.load(method, settings(method, folder)), run)
    train(config.load(method, settings(method, folder) | {"steps": 4}), shutil.copytree(run, longer))
    losses = [json.loads(line)["loss"] for line in (longer / "metrics.jsonl").read_text().splitlines()]
    expected = {"losses": losses, "outputs": outputs(run), "outputs_resumed": outputs(longer)}

    weights, header = read_model(run / "model.safetensors")
    own = {name: x for name, x in weights.items() if not name.startswith(PRETRAINED)}
    safetensors.numpy.save_file(own, run / "model.safetensors", header)
    for pattern in ("report.html", "events.*", ".lock"):
        for path in run.glob(pattern):
            path.unlink()
    text = (run / "config.json").read_text()
    (run / "config.json").write_text(text.replace(str(PHOTOS.resolve()), "PHOTOS").replace(str(folder), "FOLDER"))
    return expected


if __name__ == "__main__":
    target = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        write_vgg(Path(scratch) / "vgg.safetensors")
        recorded = {method: record(method, Path(scratch).resolve()) for method in METHODS}
        shutil.make_archive(str(target / "methods"), "xztar", scratch, "methods")
    (target / "methods.json").write_text(json.dumps(recorded) + "\n")
