"""DataFrames, whose columns of numbers are shared and not copied."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from fedfair.data.names import column_key
from fedfair.data.reading.cells import Cells, from_series
from fedfair.data.reading.reader import Chunk, Place, TableReader


class FrameReader(TableReader):
    def __init__(self, frame: pd.DataFrame, expect: Sequence[str]) -> None:
        wanted = {column_key(name) for name in expect}
        levels = [frame.columns.get_level_values(n) for n in range(frame.columns.nlevels)]
        header = max(reversed(levels), key=lambda level: len(wanted & set(map(column_key, level))))
        self._index = frame.index
        self._series = [series for _, series in frame.reset_index(drop=True).items()]
        # An index is a column only when it is asked for by name.
        wanted -= set(map(column_key, header))
        indexes = [name for name in frame.index.names if name and column_key(name) in wanted]
        self._series += [pd.Series(frame.index.get_level_values(name)) for name in indexes]
        super().__init__("The DataFrame", [*header, *indexes])
        self.units = frame.attrs.get("units", {})
        self._converted: dict[tuple[int, bool], Cells] = {}

    def chunks(self, columns: list[int], as_text: Collection[int]) -> Iterator[Chunk]:
        yield Chunk(0, {column: self._cells(column, column in as_text) for column in columns})

    def locate(self, place: Place) -> str:
        return f"the row with index {self._index[place[1]]}"

    def series(self, column: int) -> pd.Series:
        return self._series[column]

    def shared(self, column: int, values: np.ndarray) -> np.ndarray | pd.Series:
        """The user's own column if `values` are its memory, so that pandas copies on a write."""
        series = self._series[column]
        same = series.dtype == values.dtype and np.may_share_memory(series.to_numpy(), values)
        return series if same and len(series) == len(values) else values

    def _cells(self, column: int, as_text: bool) -> Cells:
        """Kept, because a stream asks for them twice."""
        if (column, as_text) not in self._converted:
            self._converted[column, as_text] = from_series(self._series[column], as_text=as_text)
        return self._converted[column, as_text]
