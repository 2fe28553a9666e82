import os
import tempfile
from pathlib import Path

# Each worker keeps to its share of the cores. Libraries size their thread pools by that, and idle threads spin.
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores, workers = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, cores[int(worker.removeprefix("gw")) % workers :: workers] or cores)

from scdjax.training.check.run import cpu_flags

# Set before JAX starts, and inherited by the commands that tests run. Inputs are tiny, so compiling is the cost.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = cpu_flags()
os.environ["SCDJAX_CACHE"] = str(Path(tempfile.gettempdir()) / f"scdjax-tests-{os.getuid()}")
# Hugging Face's client hands this to epoll, which overflows beyond 24 days. A mirror's settings may ask for longer.
if patience := os.environ.get("HF_HUB_ETAG_TIMEOUT"):
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(patience), 24 * 3600))

import hypothesis
import pytest
from support import FEWSHOT, FINETUNE, PRETRAIN, write_pairs

import scdjax
from scdjax import config
from scdjax.training.loop import train
from scdjax.weights.downloads import download

scdjax.configure_process()
hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=20, database=None)
hypothesis.settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The slowest files first, so that the workers end together."""
    slow = ("training", "sweeps", "tasks")
    items.sort(key=lambda item: (item.path.name != "test_check.py", item.path.parent.name not in slow))


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Ten labelled 64 x 64 pairs; fold 0 holds two."""
    return write_pairs(tmp_path_factory.mktemp("photos"), [f"{i:08d}" for i in range(10)])


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory, photos):
    folder = tmp_path_factory.mktemp("pretrained")
    train(config.load("dsp", PRETRAIN | {"data.path": photos}), folder)
    return folder


@pytest.fixture(scope="session")
def finetuned(tmp_path_factory, photos, pretrained):
    folder = tmp_path_factory.mktemp("finetuned")
    train(config.load("finetune", FINETUNE | {"data.path": photos, "init": pretrained}), folder)
    return folder


@pytest.fixture(scope="session")
def fewshot(tmp_path_factory, photos):
    folder = tmp_path_factory.mktemp("fewshot")
    train(config.load("fewshot", FEWSHOT | {"data.path": photos, "data.label_fraction": 0.5}), folder)
    return folder


@pytest.fixture(scope="session")
def untrained():
    """Change vector analysis on ImageNet's ResNet-18, which compiles and runs far faster than the default detector."""
    return scdjax.load(download("resnet18"))
