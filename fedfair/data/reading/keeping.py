"""Keeps the chunks of a table that is being read. Those of a large one go to disk."""

from collections import defaultdict

import numpy as np

from fedfair.data.reading.cells import Cells
from fedfair.data.shelf import Piece, Shelf

MOST_IN_MEMORY = 1 << 31
"""Bytes of numbers. A table with more has them all on disk."""
_AT_ONCE = 1 << 29


class Kept:
    def __init__(self, *, may_shelve: bool) -> None:
        self.columns: dict[int, list[Cells | Piece]] = defaultdict(list)
        self._room = MOST_IN_MEMORY if may_shelve else np.inf
        self._waiting: dict[int, list[np.ndarray]] = defaultdict(list)
        """The last chunks of each column, as far as they are numbers in memory."""
        self._bytes = 0
        self._shelf: Shelf | None = None

    def add(self, cells: dict[int, Cells]) -> None:
        for column, own in cells.items():
            self.columns[column].append(own[:])  # Slicing drops what is cached.
            if isinstance(own, np.ndarray) and own.dtype.kind in "if":
                self._waiting[column].append(own)
                self._bytes += own.nbytes
            else:
                self._waiting.pop(column, None)
        if self._bytes > self._room:
            self._shelve()

    def finish(self) -> None:
        if self._shelf:
            self._shelve()
            self._shelf.close()

    def _shelve(self) -> None:
        self._shelf = self._shelf or Shelf()
        if runs := self._waiting:
            for column, piece in zip(runs, self._shelf.put(list(runs.values())), strict=True):
                self.columns[column][-len(runs[column]) :] = [piece]
        self._waiting.clear()
        self._bytes, self._room = 0, min(self._room, _AT_ONCE)
