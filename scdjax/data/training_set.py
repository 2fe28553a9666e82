"""The pairs that a run trains on: chosen, checked, resized, and cached within a memory budget."""

import dataclasses
import logging
import threading
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from ml_collections import ConfigDict

from scdjax.alignment.aligner import Aligner, Alignment, in_place
from scdjax.alignment.registration import register
from scdjax.alignment.working_pair import Features
from scdjax.data import checks
from scdjax.data.checks import Decoded
from scdjax.data.generated import is_generated
from scdjax.data.labels import label_subset
from scdjax.data.pairs import Pair, members, select
from scdjax.data.sources import open_pairs
from scdjax.errors import UserError
from scdjax.images.masks import IGNORE
from scdjax.images.resizing import resize_labels
from scdjax.images.sizing import Sizing

log = logging.getLogger(__name__)
K = TypeVar("K")
V = TypeVar("V", bound=Sequence[np.ndarray | None])


class Resized(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    mask: np.ndarray | None


class BudgetCache(Generic[K, V]):
    """Keeps arrays until the budget is spent, and then no more: under shuffling, eviction would gain nothing."""

    def __init__(self, gigabytes: float) -> None:
        self._room = gigabytes * 2**30
        self._kept: dict[K, V] = {}
        self._lock = threading.Lock()

    def get(self, key: K, make: Callable[[], V]) -> V:
        if key in self._kept:
            return self._kept[key]
        value = make()
        size = sum(part.nbytes for part in value if part is not None)
        with self._lock:
            if size <= self._room and key not in self._kept:
                self._room -= size
                self._kept[key] = value
        return value


class TrainingSet:
    """Without `masks`, no mask is opened and no test pair is read. With them, the test pairs are checked too.

    Given `describe`, each pair is aligned as a detector aligns it, and its mask ignores what is out of view.
    With `singles`, a plain folder of images will do.
    """

    def __init__(
        self,
        data: ConfigDict,
        seed: int,
        *,
        masks: bool,
        singles: bool = False,
        describe: Features | None = None,
        cache_share: float = 1.0,
    ) -> None:
        everything = open_pairs(
            data.path, fold=data.fold, mask_polarity=data.mask, size=data.size, count=data.scenes, singles=singles
        )
        self.pairs = select(everything, data.split, data.fold, data.path)
        self.test_pairs = [] if data.split == "all" else members(everything, "test", data.fold)
        self.masks, self._describe = masks, describe
        self.labelled = 0
        """So many pairs, the first, have masks."""
        self._alignments: dict[Pair, Alignment] = {}
        self._cache: BudgetCache[Pair, Resized] = BudgetCache(cache_share * data.cache_gb)
        if masks:
            spare = [pair for pair in self.pairs if pair.mask is None][: data.get("unlabelled", 0)]
            if data.partly_labelled:
                self.pairs = [pair for pair in self.pairs if pair.mask] or self.pairs
            checks.require_masks(self.pairs, "Add them, or set data.partly_labelled=true to train on the others.")
            if not self.test_pairs and data.split != "all":
                log.warning("The test split of %s is empty, so there is nothing to evaluate this run on.", data.path)
            self.pairs += spare
        first = checks.check_pairs(self.pairs[:1], masks=False, mask_polarity=data.mask)[0]
        self.sizing = Sizing(data.view, data.size).settled(first.shape)

        def keep(index: int, decoded: Decoded) -> None:
            # Aligning is slow, and waits until it is known which pairs keep their labels.
            if index < len(self.pairs) and describe is None:
                self._cache.get(self.pairs[index], lambda: self._resized(self.pairs[index], decoded))

        held_out = self.test_pairs + (members(everything, "val", data.fold) if data.split == "train" else [])
        held_out = held_out if masks and not is_generated(data.path) else []
        summaries = checks.check_pairs(self.pairs + held_out, masks=masks, mask_polarity=data.mask, keep=keep)
        self.summaries, tested = summaries[: len(self.pairs)], summaries[len(self.pairs) :]
        if masks:
            checks.warn_of_leaks(
                {pair.name: summary for pair, summary in zip(self.pairs, self.summaries, strict=True)},
                {pair.name: summary for pair, summary in zip(held_out, tested, strict=True)},
            )
            self._keep_labels(data.label_fraction, seed, data.get("unlabelled", 0))

    def _keep_labels(self, fraction: float, seed: int, unlabelled: int) -> None:
        """Of the pairs that lose their masks or have none, at most `unlabelled` stay."""
        shares = [
            s.changed / max(s.labelled, 1) for pair, s in zip(self.pairs, self.summaries, strict=True) if pair.mask
        ]
        if not any(shares):
            raise UserError("No training mask marks any change. If black marks change in them, set data.mask=black.")
        kept = label_subset(shares, fraction, seed)
        rest = (
            np.random.default_rng(seed)
            .permutation(np.setdiff1d(np.arange(len(self.pairs)), kept))[:unlabelled]
            .tolist()
        )
        self.pairs = [self.pairs[i] for i in kept] + [dataclasses.replace(self.pairs[i], mask=None) for i in rest]
        self.summaries, self.labelled = [self.summaries[i] for i in kept + rest], len(kept)
        more = f", and on {len(rest)} pairs without labels" if rest else ""
        log.info(
            "Training on %d labelled pairs, %.1f%% of it change%s.", len(kept), 100 * np.take(shares, kept).mean(), more
        )

    def _resized(self, pair: Pair, decoded: Decoded) -> Resized:
        before, after, mask = decoded
        if pair not in self._alignments:
            self._alignments[pair] = (Aligner(features=self._describe) if self._describe else in_place)(before, after)
        shape = self.sizing.shape(*before.shape[:2])
        first, second, seen = register(before, after, self._alignments[pair].warp, shape, self.sizing)
        mask = None if mask is None else resize_labels(mask, shape)
        if self._describe:
            mask = np.where(seen, 0 if mask is None else mask, IGNORE).astype(np.uint8)
        return Resized(first, second, mask)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> Resized:
        pair = self.pairs[index]
        return self._cache.get(pair, lambda: self._resized(pair, checks.read_pair(pair, self.masks)))

    @property
    def fingerprint(self) -> str:
        """Changes with the pixels, the masks or the order of the pairs."""
        return checks.digest(np.array([(*summary.digests, summary.mask_digest) for summary in self.summaries]))
