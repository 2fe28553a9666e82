"""The stream of batches. A batch is a function of the seed and the step alone, so a run resumes exactly."""

from collections.abc import Iterator
from typing import Any, Protocol

import jax
import numpy as np

from scdjax import runtime

with runtime.root_logger_kept():
    import grain

Example = dict[str, Any]
"""NumPy arrays by name, or lists and tuples of them."""


class Examples(Protocol):
    def __len__(self) -> int: ...

    def __call__(self, index: int, rng: np.random.Generator) -> Example: ...


def batches(
    examples: Examples, batch_size: int, *, seed: int, start: int = 0, host: int = 0, hosts: int = 1
) -> Iterator[Example]:
    """This host's share of each global batch from step `start` on, endlessly, reshuffled each epoch."""
    order = grain.MapDataset.range(len(examples)).shuffle(seed).repeat()
    share = batch_size // hosts

    def load(step: int) -> Example:
        first = step * batch_size + host * share
        rows = [examples(order[i], np.random.default_rng((seed, i))) for i in range(first, first + share)]
        return jax.tree.map(lambda *parts: np.stack(parts), *rows)

    options = grain.ReadOptions(num_threads=4, prefetch_buffer_size=8)
    return iter(grain.MapDataset.range(start, 2**40).map(load).to_iter_dataset(options))
