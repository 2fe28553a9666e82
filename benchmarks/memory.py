"""The memory of one device's training step, with and without `remat`, from XLA's analysis. Nothing is run.

    python benchmarks/memory.py dsp --batch 8

The step is traced in its accelerator form and compiled for this machine's backend, whose figure it is.
"""

import argparse

import jax

from scdjax import config
from scdjax.data.pipeline import batches
from scdjax.ops import backend
from scdjax.tasks.registry import make_task
from scdjax.training.step import compiler_options, initial_state, make_step


def gibibytes(name: str, batch: int, precision: str, remat: bool) -> float:
    task = make_task(config.load(name, {"init": "random", "data.scenes": 5, "precision": precision, "remat": remat}))
    optimizer = task.optimizer(1000)
    inputs = initial_state(task, optimizer), next(batches(task.examples, batch, seed=0))
    with backend.tracing_for("gpu"):
        lowered = jax.jit(make_step(task, optimizer), donate_argnums=0).lower(*inputs)
    usage = lowered.compile(compiler_options(task)).memory_analysis()
    total = usage.argument_size_in_bytes + usage.output_size_in_bytes + usage.temp_size_in_bytes
    return (total - usage.alias_size_in_bytes) / 2**30


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config")
    parser.add_argument("--batch", type=int, required=True, help="on one device")
    parser.add_argument("--precision", default="float32")
    args = parser.parse_args()
    for remat in (False, True):
        size = gibibytes(args.config, args.batch, args.precision, remat)
        print(
            f"{args.config}, batch {args.batch}, remat={remat}: {size:.1f} GiB on {jax.default_backend()}", flush=True
        )
