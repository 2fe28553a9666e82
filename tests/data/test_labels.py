import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from scdjax.data.labels import label_subset


@given(st.lists(st.floats(0, 1), min_size=1, max_size=80), st.floats(0.01, 1), st.integers(0, 99))
def test_label_subsets_are_nested(shares, fraction, seed):
    small, large = label_subset(shares, fraction / 2, seed), label_subset(shares, fraction, seed)
    assert set(small) <= set(large) and len(set(large)) == max(1, round(fraction * len(shares)))
    assert not any(shares) or any(shares[i] for i in small)


def test_label_subsets_are_stratified_and_seeded():
    draws = [label_subset(np.arange(1, 65) / 64, 1 / 8, seed) for seed in range(4)]
    assert all([i // 8 for i in draw] == list(range(8)) for draw in draws)
    assert len(set(map(tuple, draws))) > 1
