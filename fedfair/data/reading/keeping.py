"""Keeps the chunks of a table that is being read. A large table's numbers go to disk."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np

from fedfair.data.reading.cells import Cells
from fedfair.data.shelf import Piece, Shelf

MOST_IN_MEMORY = 1 << 28
"""Bytes of numbers. A table with more has them all on disk."""

Kept = dict[int, list[Cells | Piece]]
_Runs = dict[int, list[np.ndarray]]


def kept(chunks: Iterable[dict[int, Cells]], *, may_shelve: bool) -> Kept:
    """Each column's chunks."""
    with ExitStack() as resources:
        keeper = _Keeper(resources)
        for cells in chunks:
            keeper.add(cells)
            if may_shelve and keeper.bytes > MOST_IN_MEMORY:
                keeper.shelve()
        return keeper.finished()


class _Keeper:
    def __init__(self, resources: ExitStack) -> None:
        self._resources, self.bytes = resources, 0
        self._columns: Kept = defaultdict(list)
        self._runs: _Runs = defaultdict(list)
        """The last chunks of each column, as far as they are numbers in memory."""
        self._shelf: Shelf | None = None
        self._writing: dict[tuple[int, int, int], Future[Piece]] = {}

    def add(self, cells: dict[int, Cells]) -> None:
        for column, own in cells.items():
            self._columns[column].append(own[:])  # Slicing drops what is cached.
            if isinstance(own, np.ndarray) and own.dtype.kind in "if":
                self._runs[column].append(own)
                self.bytes += own.nbytes
            else:
                self.bytes -= sum(one.nbytes for one in self._runs.pop(column, []))

    def shelve(self) -> None:
        """Start to write the runs, while the reading goes on."""
        if not self._shelf:
            self._shelf = self._resources.enter_context(closing(Shelf()))
            self._writer = self._resources.enter_context(ThreadPoolExecutor(1))
        self._await_writing()
        for column, run in self._runs.items():
            end = len(self._columns[column])
            self._writing[column, end - len(run), end] = self._writer.submit(self._shelf.put, run)
        self._runs, self.bytes = defaultdict(list), 0

    def finished(self) -> Kept:
        if self._shelf:
            self.shelve()
            self._await_writing()
            self._shelf.finish()
        return self._columns

    def _await_writing(self) -> None:
        for (column, start, end), piece in self._writing.items():
            self._columns[column][start:end] = [piece.result()]
        self._writing.clear()
