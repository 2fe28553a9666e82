"""Choosing which training pairs keep their labels."""

from collections.abc import Sequence

import numpy as np


def label_subset(shares: Sequence[float], fraction: float, seed: int) -> list[int]:
    """Which pairs keep their labels: spread evenly over the pairs' changed shares, and nested as `fraction` grows.

    Ranks are drawn at a seeded rotation of the van der Corput sequence, each prefix of which is evenly spread.
    """
    count = max(1, round(fraction * len(shares)))
    rng = np.random.default_rng(seed)
    ranked = np.lexsort((rng.random(len(shares)), np.asarray(shares)))
    unchanged = int(np.count_nonzero(np.equal(shares, 0))) % len(shares)
    start = rng.uniform(unchanged, len(shares))  # a lone label must show some change
    bits = len(shares).bit_length() + 1
    points = np.array([int(f"{i:0{bits}b}"[::-1], 2) for i in range(2**bits)]) / 2**bits
    order = dict.fromkeys(((start + points * len(shares)) % len(shares)).astype(int))
    return sorted(int(ranked[rank]) for rank in list(order)[:count])
