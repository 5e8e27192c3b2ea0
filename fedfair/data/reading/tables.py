"""Reads a table whole or in chunks, once it knows what each column holds."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fedfair import progress
from fedfair.data.names import column_key
from fedfair.data.reading.cells import Cells, same_cells
from fedfair.data.reading.columns import join_chunks
from fedfair.data.reading.files import FORMATS, DataFile
from fedfair.data.reading.frames import FrameReader
from fedfair.data.reading.keeping import Kept, kept
from fedfair.data.reading.limits import check_rows, file_fault
from fedfair.data.reading.parts import PartsReader
from fedfair.data.reading.profile import ColumnProfile, ColumnType
from fedfair.data.reading.reader import UNNAMED, Chunk, TableReader, chunk_rows
from fedfair.data.reading.rows import without_empty_end, without_empty_rows, without_totals
from fedfair.data.shelf import Shelved
from fedfair.errors import FedfairError
from fedfair.threads import over_items

_FEWEST_ROWS = 32_768
"""Of what is in memory already. With fewer, a wide table's time goes into each column's calls."""
_Keep = Callable[[Iterator[dict[int, Cells]]], Kept]


def read_table(
    source: str | PathLike[str] | pd.DataFrame,
    *,
    expect: Sequence[str] = (),
    text: Sequence[str] = (),
    skip: Sequence[str] | Callable[[str], bool] = (),
    numbers: Sequence[str] = (),
    for_table: bool = False,
) -> pd.DataFrame:
    """A table whose columns are NumPy numbers, categories or dates.

    `expect` holds names by which to know the header. Columns in `text` stay text whatever they
    look like, and so do those in `skip`, which are never refused for what they hold. In
    `numbers`, whatever is no number is missing.

    With `for_table`, identifiers and a large file's numbers are kept beside the frame, where only
    a `Table` finds them.
    """
    reader = open_reader(source, expect)
    skipped = list(filter(skip, reader.names)) if callable(skip) else skip
    reading = _Reading(reader, list(range(len(reader.names))), text, skipped, numbers=numbers)
    not_text = set(range(len(reader.names))) - set(_positions(reader, text))
    keep = partial(
        kept,
        may_shelve=for_table and not isinstance(reader, FrameReader),
        may_pack=not_text if for_table else (),
    )
    try:
        types, columns = reading.profile(keep)
        frame = reading.frame(
            {c: replace(t, whole_codes=for_table) for c, t in types.items()}, columns
        )
    except MemoryError:
        fault = "does not fit in memory. Give fewer rows or columns, or use a larger machine."
        raise file_fault(reader.name, fault) from None
    if for_table and isinstance(reader, PartsReader):
        # A site may rename a column, and then the folders' own word still counts.
        frame.attrs["from folders"] = {name: name for name in reader.from_folders}
    if "shelved" in frame.attrs:
        pa.default_memory_pool().release_unused()
    return frame


def stream_table(
    source: str | PathLike[str] | pd.DataFrame,
    *,
    expect: Sequence[str] = (),
    text: Sequence[str] = (),
    columns: Sequence[str] | None = None,
    every_row: bool = False,
) -> Iterator[pd.DataFrame]:
    """The frame of `read_table` in chunks, with only those of `columns` that exist.

    A file is read twice: once to settle what each column holds, so that any refusal comes before
    the first chunk, and once to convert it. Each chunk has its own categories.

    With `every_row`, the rows line up with those of the file: only blank lines, and rows of empty
    cells at its end, are left out.
    """
    reader = open_reader(source, [*expect, *(columns or ())])
    if every_row and reader.units_row:
        fault = f"may hold units and not data in {reader.units_row}, so its rows cannot be counted"
        raise file_fault(reader.name, f"{fault}. Remove that row, or correct its numbers.")
    wanted = _positions(reader, reader.names if columns is None else columns)
    reading = _Reading(reader, wanted, text, (), every_row=every_row)
    types, _ = reading.profile(_let_go)
    step = max(chunk_rows(max(len(types), 1)), _FEWEST_ROWS)
    for chunk in reading.chunks():
        frame = reading.frame(types, {c: [chunk.cells[c]] for c in types}, len(chunk))
        for start in range(0, len(frame), step):
            yield frame.iloc[start : start + step].reset_index(drop=True)


def open_reader(source: str | PathLike[str] | pd.DataFrame, expect: Sequence[str]) -> TableReader:
    if isinstance(source, pd.DataFrame):
        return FrameReader(source, expect)
    if not isinstance(source, str | PathLike):
        raise FedfairError(f"A {type(source).__name__} is not a path or a DataFrame. {FORMATS}")
    if (path := Path(source).expanduser()).is_dir():
        return PartsReader(path, lambda part: open_reader(part, expect))
    file = DataFile(path)
    if file.format == "parquet":
        from fedfair.data.reading.parquet import ParquetReader

        return ParquetReader(file)
    if file.format == "workbook":
        from fedfair.data.reading.workbook import WorkbookReader

        return WorkbookReader(file, expect)
    from fedfair.data.reading.delimited import CsvReader

    return CsvReader(file, expect)


class _Reading:
    def __init__(
        self,
        reader: TableReader,
        columns: list[int],
        text: Sequence[str],
        skip: Sequence[str],
        *,
        every_row: bool = False,
        numbers: Sequence[str] = (),
    ) -> None:
        if not reader.names:
            raise file_fault(reader.name, "has no columns.")
        self.reader, self._every_row = reader, every_row
        self._text, self._skip = set(_positions(reader, text)), set(_positions(reader, skip))
        self._as_text, self._numbers = self._text | self._skip, set(_positions(reader, numbers))
        first: dict[str, int] = {}
        originals = {c: first.setdefault(column_key(reader.names[c]), c) for c in columns}
        self._columns = list(first.values())
        self._copies = {c: o for c, o in originals.items() if c != o and c not in self._skip}
        self._rows = 0
        self._left_out = Counter[str]()

    def profile(self, keep: _Keep) -> tuple[dict[int, ColumnType], Kept]:
        """A type for each column that the frame will have, and what `keep` makes of the chunks."""
        profiles = {
            c: ColumnProfile(
                self.reader,
                c,
                text=c in self._text,
                skipped=c in self._skip,
                numbers=c in self._numbers,
            )
            for c in self._columns
        }
        self._rows = 0

        def seen(chunk: Chunk) -> dict[int, Cells]:
            self._rows += len(chunk)
            check_rows(self.reader.name, self._rows)
            self._check_copies(chunk)
            for column, profile in profiles.items():
                profile.add(chunk.cells[column], chunk.place)
            return {column: chunk.cells[column] for column in profiles}

        columns = keep(map(seen, _one_ahead(self.chunks())))
        if not self._rows:
            raise file_fault(self.reader.name, "has column names but no rows. Export it again.")
        again = {column for column, profile in profiles.items() if profile.needs_text}
        if again - self._as_text:
            self._as_text |= again
            del columns
            return self.profile(keep)
        types = {column: profile.column_type() for column, profile in profiles.items()}
        if self.reader.units_row:
            progress.note(
                f"Left out {self.reader.units_row} of {self.reader.name}, which holds units."
            )
        if blank := self._left_out["blank"]:
            progress.note(f"Left out {blank:,} blank row(s) of {self.reader.name}.")
        if self._left_out["totals"]:
            progress.note(f"Left out the last row of {self.reader.name}, which holds totals.")
        types = {c: held for c, held in types.items() if not self._is_margin(c, held)}
        return types, columns

    def chunks(self) -> Iterator[Chunk]:
        """The rows of data. The first column always comes too, as it shows a row of totals."""
        self._left_out.clear()
        as_text = self._as_text | {c for c, o in self._copies.items() if o in self._as_text}
        chunks = self.reader.chunks(sorted({0, *self._columns, *self._copies}), as_text)
        if self._every_row:
            return without_empty_end(chunks)
        chunks = without_empty_rows(chunks, self._left_out)
        # In a column that a model reads as text, Total is a value like any other.
        may_have_totals = self.reader.laid_out and 0 not in self._text
        return without_totals(chunks, self._left_out) if may_have_totals else chunks

    def frame(
        self,
        types: dict[int, ColumnType],
        columns: Kept,
        rows: int | None = None,
    ) -> pd.DataFrame:
        def join(column: int) -> np.ndarray | pd.Categorical | Shelved:
            return join_chunks(columns.pop(column), types[column])

        data, shelved = {}, {}
        for column, values in zip(types, over_items(join, types, rows or self._rows), strict=True):
            if isinstance(values, Shelved):
                shelved[self.reader.names[column]] = values
                values = np.broadcast_to(np.nan, len(values))
            elif isinstance(values, np.ndarray):
                if isinstance(self.reader, FrameReader):
                    values = self.reader.shared(column, values)
                if isinstance(values, np.ndarray) and not values.flags.writeable:
                    values = values.copy()
            data[self.reader.names[column]] = values
        frame = pd.DataFrame(data, index=pd.RangeIndex(rows or self._rows), copy=False)
        if shelved:
            frame.attrs["shelved"] = shelved
        known = self.reader.units
        units = {c: held.unit or known.get(self.reader.names[c]) for c, held in types.items()}
        if any(units.values()):
            frame.attrs["units"] = {self.reader.names[c]: unit for c, unit in units.items() if unit}
        if unfit := {self.reader.names[c]: held.unfit for c, held in types.items() if held.unfit}:
            frame.attrs["unfit"] = unfit
        return frame

    def _is_margin(self, column: int, held: ColumnType) -> bool:
        """A column with no name and no values, as a separator at the end of each line makes."""
        return held.kind == "empty" and self.reader.names[column].startswith(UNNAMED)

    def _check_copies(self, chunk: Chunk) -> None:
        for copy, original in self._copies.items():
            if not same_cells(chunk.cells[copy], chunk.cells[original]):
                name, where = self.reader.names[copy], f"(columns {original + 1} and {copy + 1})"
                raise FedfairError(
                    f"{self.reader.name} has two columns named {name[:60]!r} {where}, whose values "
                    "differ. Rename or remove one; letter case and spaces do not tell names apart.",
                    shareable=f"Its data has two different columns of the same name {where}.",
                )


def _positions(reader: TableReader, names: Sequence[str]) -> list[int]:
    keys = {column_key(name) for name in ([names] if isinstance(names, str) else names)}
    return [column for column, name in enumerate(reader.names) if column_key(name) in keys]


def _one_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """The next chunk is parsed while this one is looked at."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk


def _let_go(chunks: Iterator[dict[int, Cells]]) -> Kept:
    deque(chunks, maxlen=0)
    return {}
