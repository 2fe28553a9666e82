"""Keeping arrays in memory, within a budget."""

import threading
from collections.abc import Callable, Hashable
from typing import Any

import jax


class BudgetCache:
    """Keeps arrays until the budget is spent, and then no more: under shuffling, eviction would gain nothing."""

    def __init__(self, gigabytes: float) -> None:
        self._room = gigabytes * 2**30
        self._kept: dict[Hashable, Any] = {}
        self._lock = threading.Lock()

    def get[Arrays](self, key: Hashable, make: Callable[[], Arrays]) -> Arrays:
        """`make` gives arrays in any nesting of tuples and lists."""
        if key in self._kept:
            return self._kept[key]
        value = make()
        size = sum(part.nbytes for part in jax.tree.leaves(value))
        with self._lock:
            if size <= self._room and key not in self._kept:
                self._room -= size
                self._kept[key] = value
        return value
