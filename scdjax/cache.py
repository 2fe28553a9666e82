"""Keeping arrays in memory, within a budget."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

Arrays = TypeVar("Arrays", bound=Sequence[np.ndarray | None])


class BudgetCache:
    """Keeps arrays until the budget is spent, and then no more: under shuffling, eviction would gain nothing."""

    def __init__(self, gigabytes: float) -> None:
        self._room = gigabytes * 2**30
        self._kept: dict[Hashable, Sequence[np.ndarray | None]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Arrays]) -> Arrays:
        if key in self._kept:
            return self._kept[key]  # type: ignore[return-value]
        value = make()
        size = sum(part.nbytes for part in value if part is not None)
        with self._lock:
            if size <= self._room and key not in self._kept:
                self._room -= size
                self._kept[key] = value
        return value
