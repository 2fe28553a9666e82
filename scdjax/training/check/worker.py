"""One side of the check, in a process of its own: tiny runs from random weights, on generated scenes.

python -m scdjax.training.check.worker                                  # prints the devices
python -m scdjax.training.check.worker FOLDER FORM BATCH NAMES MODE...  # such as: out gpu 8 dsp,warp jit,bfloat16
"""

import functools
import itertools
import json
import os
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from scdjax import config, runtime
from scdjax.data.pipeline import batches
from scdjax.features.compiled import compute_type
from scdjax.images.masks import IGNORE
from scdjax.images.sizing import Sizing
from scdjax.inference.detector import Detector
from scdjax.models.encoder import register_encoder
from scdjax.models.encoders import convnext, dinov2, resnet
from scdjax.models.registry import build, complete
from scdjax.ops import backend
from scdjax.synthetic.scenes import scene
from scdjax.tasks.registry import make_task
from scdjax.training.check.outcomes import Outcome
from scdjax.training.check.plan import DETECTORS, SIZE, TASKS, Mode
from scdjax.training.step import ShardedStep, initial_state, to_host
from scdjax.weights.model import Model
from scdjax.weights.state import variables

_STEPS = 3
_SHARED = {"init": "random", "data.size": SIZE, "data.scenes": 10, "alignment.encoder": "own"}
_SAMPLE_EVERY = 7  # of a gradient's values; a prime, so that every channel has its turn
_NUDGE = 0.02  # the deviation of what is added to layers that start at or near zero, and would hide faults

Measured = tuple[float, dict[str, np.ndarray]]
"""The seconds of one step, and what is compared."""


def register_tiny_encoders() -> None:
    """Every kind of layer that the real ones have, but few and narrow: compiling is most of the check's time."""
    resnet.VARIANTS["tiny_resnet"] = resnet.Variant(depths=(1, 1, 1, 1), width=8)
    transformer = dinov2.Variant(width=64, weights="", depth=4, taps=(1, 2, 3, 4), head_width=32)
    modern = convnext.Variant(depths=(1, 1, 1, 1), widths=(8, 16, 32, 64), weights="", convolutional_mlp=False)
    register_encoder("tiny_resnet")(lambda: resnet.spec("tiny_resnet"))
    register_encoder("tiny_dinov2")(lambda: dinov2.spec(transformer))
    register_encoder("tiny_convnext")(lambda: convnext.spec(modern))


def _sample(tree: Any) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.float32), *(np.ravel(x)[::_SAMPLE_EVERY] for x in jax.tree.leaves(tree))])


def _train(name: str, mode: Mode, batch_size: int) -> Measured:
    task = make_task(config.load(name, _SHARED | dict(TASKS[name]) | mode._asdict() | {"batch_size": batch_size}))
    optimizer = optax.chain(optax.trace(decay=0), task.optimizer(_STEPS))  # the first keeps the gradient in its state
    step, initial = ShardedStep(task, optimizer), initial_state(task, optimizer)
    state, stream, losses = step.place(initial), batches(task.examples, batch_size, seed=0), []
    found: dict[str, np.ndarray] = {}
    for _ in range(_STEPS):
        batch = next(stream)
        if "mask" in batch:
            batch["mask"][0, : SIZE // 4] = IGNORE  # the devices' shares then weigh differently
        start = time.perf_counter()
        state, metrics = jax.block_until_ready(step(state, step.shard(batch)))
        seconds = time.perf_counter() - start
        losses.append(to_host(metrics["loss"]))
        if not found:
            found["gradient"] = _sample(to_host(state["optimizer"][0]))
            found["statistics"] = _sample(to_host(state["buffers"])) - _sample(initial["buffers"])
    return seconds, found | {"loss": losses[0], "last_loss": losses[-1]}


def _detect(name: str, mode: Mode) -> Measured:
    architecture, rng = complete(DETECTORS[name]), np.random.default_rng(0)
    model = Model(build(architecture, rng), architecture, Sizing("resize", SIZE))
    for path, variable in variables(model.network).items():
        if path.endswith(("final.kernel", "rough.kernel")):
            variable.set_value(variable.get_value() + rng.normal(0, _NUDGE, variable.shape).astype(np.float32))
    detector, (before, after) = Detector(model, align=False, precision=mode.precision), scene(0, SIZE)[:2]
    detector.detect(before, after)
    start = time.perf_counter()
    result = detector.detect(before, after)
    found = {name: np.asarray(each.values) for name, each in result.prediction.items()}
    return time.perf_counter() - start, found


def _peak_bytes() -> int:
    """So far: of the accelerator if there is one, and else of this process."""
    on_device = (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
    return on_device or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _outcome(work: Callable[[], Measured]) -> Outcome:
    try:
        seconds, arrays = work()
    except Exception as error:  # whatever this machine cannot do is a finding, and the other runs still say something
        first_line, *_ = f"{type(error).__name__}: {error}".splitlines()
        return Outcome({}, failure=first_line)
    return Outcome(arrays, seconds, _peak_bytes())


def _run_all(folder: Path, form: str, batch_size: int, names: list[str], modes: list[Mode]) -> None:
    runtime.configure_process()
    jax.config.update("jax_traceback_in_locations_limit", 0)  # each op's Python stack, which the compiler copies
    register_tiny_encoders()
    os.environ["SCDJAX_CACHE"] = str(folder / str(os.getpid()))  # for frozen features, which each must compute itself
    with backend.tracing_for(form):
        for mode, name in itertools.product(modes, names):
            work = functools.partial(_train, batch_size=batch_size) if name in TASKS else _detect
            _outcome(functools.partial(work, name, mode)).save(folder, name, mode)
            print(name, flush=True)


def _describe_devices() -> None:
    first, precision = jax.local_devices()[0], str(compute_type("auto"))
    print(json.dumps([jax.default_backend(), first.device_kind, jax.local_device_count(), precision, jax.__version__]))


if __name__ == "__main__":
    if sys.argv[1:]:
        folder, form, batch, names, *modes = sys.argv[1:]
        _run_all(Path(folder), form, int(batch), names.split(","), [Mode(*mode.split(",")) for mode in modes])
    else:
        _describe_devices()
