"""Traces that are kept on disk must never stand in for another program."""

import uuid

import jax
import numpy as np
import pytest
from support import PRETRAIN, Difference

from scdjax import config, runtime
from scdjax.features import traces
from scdjax.models.general import GeneralNet
from scdjax.models.prediction import Blend, Map, Prediction
from scdjax.tasks.pretrain import Pretrain
from scdjax.tasks.registry import make_task
from scdjax.training.step import identity_of


@pytest.fixture
def traced():
    """Calls a new function of one identity, as a new process would, and counts how often any was traced."""
    calls, identity = [], uuid.uuid4().hex

    def call(x):
        def double(x):
            calls.append(x)
            return Prediction(2 * x, zone=Map(x, Blend.NEAREST), depth=x)

        return traces.kept(jax.jit(double), identity, x)(x), len(calls)

    return call


def test_a_trace_serves_later_processes_for_its_own_shapes(traced):
    x = np.float32([1, 2])
    assert traced(x)[1] == 1
    prediction, calls = traced(x + 1)
    assert calls == 1 and prediction.probability.tolist() == [4, 6]
    assert list(prediction) == ["probability", "zone", "depth"] and prediction["zone"].blend is Blend.NEAREST
    assert traced(x[:1])[1] == 2
    with jax.default_matmul_precision("bfloat16"):
        assert traced(x)[1] == 3


def test_a_cut_file_is_replaced(traced):
    earlier = set((runtime.cache_dir() / "traced").glob("*"))
    traced(np.float32([1]))
    for path in set((runtime.cache_dir() / "traced").glob("[!.]*")) - earlier:
        path.write_bytes(path.read_bytes()[:-20])
    prediction, calls = traced(np.float32([3]))
    assert calls == 2 and prediction.probability.tolist() == [6] and traced(np.float32([3]))[1] == 2


def test_every_setting_names_another_program_and_foreign_code_is_never_kept():
    first, same, other = (GeneralNet("resnet18", smoothing=sigma, rng=None) for sigma in (2.0, 2.0, 1.0))
    assert traces.structure_of(first) == traces.structure_of(same) != traces.structure_of(other)
    same.head.extra, other.head.activation = Difference(), lambda x: x
    assert traces.structure_of(first) and traces.structure_of(same) is traces.structure_of(other) is None


def test_a_sweeps_seeds_and_folds_share_a_step_and_no_other_settings_do(photos, monkeypatch):
    def identity(steps=3, **changes):
        settings = PRETRAIN | {"data.path": photos, "init": "random"} | changes
        return identity_of(make_task(config.load("dsp", settings)), steps)

    usual = identity()
    assert usual and identity(seed=1, **{"data.fold": 1}) == usual
    changes = ({"loss.alpha": 1}, {"optimizer.learning_rate": 1}, {"remat": True}, {"steps": 4})
    assert len({usual, *(identity(**each) for each in changes)}) == 1 + len(changes)
    monkeypatch.setattr(Pretrain, "loss", lambda *_: None)
    assert identity() is None
