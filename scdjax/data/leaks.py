"""Keeping the pairs that a model has trained on out of its scores."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from scdjax.data.checks import Summary
from scdjax.data.fingerprints import LENGTH, already_seen
from scdjax.data.pairs import Pair
from scdjax.errors import listing
from scdjax.weights.model import Model

log = logging.getLogger(__name__)


def remembered(summaries: Sequence[Summary], sources: Iterable[Model]) -> np.ndarray:
    """The fingerprints of these pairs, and of those that the models in `sources` remember."""
    rows = [np.reshape([summary.fingerprint for summary in summaries], (-1, LENGTH)).astype(np.uint8)]
    rows += [source.trained_on for source in sources if source.trained_on is not None and len(source.trained_on)]
    return np.unique(np.concatenate(rows).view(f"V{LENGTH}")).view(np.uint8).reshape(-1, LENGTH)


def trained_on(model: Model, summaries: Sequence[Summary]) -> list[bool]:
    """For each pair: whether the model has seen it, under this name or another, recompressed or not."""
    if model.trained_on is None:
        return [False] * len(summaries)
    return already_seen(np.array([summary.fingerprint for summary in summaries]), model.trained_on).tolist()


def unseen(pairs: Sequence[Pair], seen: Sequence[bool], split: str) -> list[int]:
    """The places of the pairs that may be scored, given what `trained_on` says. The others are named in the log."""
    if names := [pair.name for pair, each in zip(pairs, seen, strict=True) if each]:
        log.warning(
            "The model has trained on %d of the %d pairs of the %s split, or on copies of them. They are not scored:%s",
            *(len(names), len(pairs), split, listing(names)),
        )
    return [place for place, each in enumerate(seen) if not each]
