"""One institution's rows, and what it has worked out from them so far."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import numpy as np

    from fedfair.data.table import Table

T = TypeVar("T")

MAX_SITES = 1000
MIN_ROWS_TO_NAME = 10
"""No value is spelled out, and no cell refined, unless this many rows share it."""


@dataclass(eq=False)
class Site:
    """An answer depends only on the question and on these fields, never on earlier questions.

    So a site can be restarted at any point. The cache only saves time.
    """

    name: str
    table: Table
    given_test_rows: int = 0
    """How many rows at the end of `table` came from a separate test file."""
    secret: bytes = b""
    """Shared by the sites and unknown to the coordinator. It keys the hash of category labels."""
    copy_numbers: np.ndarray | None = None
    """Each row's rank among its equals, where a simulation numbered them before partitioning."""
    simulated: bool = False
    """Whoever asks holds the rows too, so a fault may quote a cell."""
    _cache: dict[str, tuple[Hashable, Any]] = field(default_factory=dict, repr=False)

    def cached(self, slot: str, key: Hashable, build: Callable[[], T]) -> T:
        """The result of `build`, kept until `slot` is asked for with another key."""
        if slot not in self._cache or self._cache[slot][0] != key:
            self.forget(slot)
            self._cache[slot] = (key, build())
        return self._cache[slot][1]

    def forget(self, *slots: str) -> None:
        """Free these slots, or all of them."""
        for slot in slots or list(self._cache):
            self._cache.pop(slot, None)
