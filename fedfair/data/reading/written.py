"""Columns as they were written, such as identifiers, to be copied beside an output's rows."""

from collections.abc import Iterator, Sequence
from os import PathLike

import numpy as np
import pandas as pd
import pyarrow as pa

from fedfair.data.names import column_key, missing_column
from fedfair.data.reading.cells import Cells, TextCells, whole_numbers
from fedfair.data.reading.frames import FrameReader
from fedfair.data.reading.rows import without_empty_end
from fedfair.data.reading.tables import open_reader
from fedfair.errors import FedfairError


class WrittenColumns:
    """Their rows line up with those of `stream_table(source, expect=expect, every_row=True)`.

    A DataFrame and Parquet keep their numbers, and any other file gives text.
    """

    def __init__(
        self,
        source: str | PathLike[str] | pd.DataFrame,
        names: Sequence[str],
        expect: Sequence[str],
    ) -> None:
        self._reader = reader = open_reader(source, [*expect, *names])
        reader.verbatim = True
        keys = list(map(column_key, reader.names))
        for name in names:
            if column_key(name) not in keys:
                raise missing_column(name, reader.names, reader.name)
        self._columns = {reader.names[c]: c for c in map(keys.index, map(column_key, names))}
        self.names = list(self._columns)
        self._chunks, self._waiting = self._read(), pd.DataFrame()

    def take(self, rows: int) -> pd.DataFrame:
        """The next rows."""
        parts = [self._waiting] if len(self._waiting) else []
        while sum(map(len, parts)) < rows:
            if (chunk := next(self._chunks, None)) is None:
                raise FedfairError(f"{self._reader.name} changed while it was read. Try again.")
            parts.append(chunk)
        joined = pd.concat(parts, ignore_index=True)
        self._waiting = joined.iloc[rows:]
        return joined.iloc[:rows]

    def _read(self) -> Iterator[pd.DataFrame]:
        reader, columns = self._reader, self._columns
        if isinstance(reader, FrameReader):
            yield pd.DataFrame({name: reader.series(column) for name, column in columns.items()})
            return
        as_text = columns.values() if reader.laid_out else []
        for chunk in without_empty_end(reader.chunks(sorted(columns.values()), as_text)):
            yield pd.DataFrame({name: _series(chunk.cells[c]) for name, c in columns.items()})


def _series(cells: Cells) -> pd.Series:
    if isinstance(cells, TextCells):
        values = cells.values if cells.written is None else cells.written
        text = pd.Series(values.take(pa.array(cells.codes, mask=cells.codes < 0)), dtype="str")
        return text.mask(text == "")
    gaps = pd.isna(cells)
    if cells.dtype.kind == "f" and gaps.any() and whole_numbers(cells[~gaps]).dtype == np.int64:
        return pd.Series(cells, dtype="Int64")  # Only their gaps made floats of them.
    return pd.Series(cells)
