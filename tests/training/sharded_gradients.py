"""Run by test_sharding on four devices: one step of plain SGD, whose update is the gradient itself."""

import json
import sys

import jax
import optax

from scdjax import config, runtime
from scdjax.data.pipeline import batches
from scdjax.tasks.registry import make_task
from scdjax.training.check.worker import register_tiny_encoders
from scdjax.training.step import ShardedStep, initial_state, make_step, to_host

runtime.configure_process()
register_tiny_encoders()
name, overrides = sys.argv[1], json.loads(sys.argv[2])
optimizer, results = optax.sgd(1.0), {}
for mode in ("one device", "jit", "pmap"):
    task = make_task(config.load(name, overrides | {"parallel": "pmap" if mode == "pmap" else "jit"}))
    state, batch = initial_state(task, optimizer), next(batches(task.examples, 8, seed=0))
    batch["mask"][:3, :20] = 255  # shards then weigh differently
    if mode == "one device":
        new, metrics = to_host(jax.jit(make_step(task, optimizer))(state, batch))
    else:
        step = ShardedStep(task, optimizer)
        new, metrics = to_host(step(step.place(state), step.shard(batch)))
    changes = {
        part: jax.tree.leaves(jax.tree.map(lambda a, b: a - b, new[part], state[part]))
        for part in ("params", "buffers")
    }
    results[mode] = changes, float(metrics["loss"])


def distance(a, b):
    return (sum(((x - y) ** 2).sum() for x, y in zip(a, b, strict=True)) / sum((y**2).sum() for y in b)) ** 0.5


expected, loss = results.pop("one device")
report = {
    mode: {"loss": abs(value / loss - 1), **{part: float(distance(got[part], expected[part])) for part in got}}
    for mode, (got, value) in results.items()
}
print(json.dumps({"devices": jax.device_count(), **report}))
