"""Keeps the chunks of a table that is being read. A large table's go to disk."""

from collections import defaultdict
from collections.abc import Container, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np

from fedfair.data.reading.cells import Cells
from fedfair.data.reading.identifiers import as_bytes, seldom_repeat
from fedfair.data.shelf import Piece, Shelf

MOST_IN_MEMORY = 1 << 28
"""Bytes of numbers and identifiers. A table with more has them all on disk."""

Kept = dict[int, list[Cells | Piece]]
_Runs = dict[int, list[np.ndarray]]


def kept(
    chunks: Iterable[dict[int, Cells]], *, may_shelve: bool, may_pack: Container[int] = ()
) -> Kept:
    """Each column's chunks. Those in `may_pack` are kept as bytes if they hold identifiers."""
    with ExitStack() as resources:
        keeper = _Keeper(resources, may_pack)
        for cells in chunks:
            keeper.add(cells)
            if may_shelve and keeper.bytes > MOST_IN_MEMORY:
                keeper.shelve()
        return keeper.finished()


class _Keeper:
    def __init__(self, resources: ExitStack, may_pack: Container[int]) -> None:
        self._may_pack, self._packs = may_pack, dict[int, bool]()
        self._resources, self.bytes = resources, 0
        self._columns: Kept = defaultdict(list)
        self._runs: _Runs = defaultdict(list)
        """The last chunks of each column, as far as they are arrays in memory."""
        self._shelf: Shelf | None = None
        self._writing: dict[tuple[int, int, int], Future[Piece]] = {}

    def add(self, cells: dict[int, Cells]) -> None:
        for column, given in cells.items():
            if column not in self._packs:
                self._packs[column] = column in self._may_pack and seldom_repeat(given)
            packed = as_bytes(given) if self._packs[column] else None
            own = given if packed is None else packed
            self._columns[column].append(own[:])  # Slicing drops what is cached.
            if isinstance(own, np.ndarray) and own.dtype.kind in (
                "S" if self._packs[column] else "if"
            ):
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
