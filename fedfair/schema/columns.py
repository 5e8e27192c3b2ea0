"""A column as every site agrees to read it. One that a table lacks reads as empty."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from fedfair.data.table import Table, Text
from fedfair.errors import FedfairError
from fedfair.federation.wire import Value
from fedfair.threads import kernel

_LARGEST = np.finfo(np.float32).max


class Column(Value):
    name: str
    kind: Literal["number", "text"]
    missing: Literal["-1", "negative"] | None = None
    """The numbers that stand for a missing value."""
    dates: bool = False
    """Whether the numbers are dates, as seconds since 1970."""
    date_order: Literal["ymd", "dmy", "mdy"] | None = None
    """It settles dates that could be read either way."""
    unit: str | None = None
    digits: bool = False
    """Whether the text is codes that look like numbers."""
    optional: bool = False
    """Whether some site lacked it in training, so that the model does without."""

    def read(self, table: Table) -> np.ndarray | Text:
        return self.numbers(table) if self.kind == "number" else self.text(table)

    def text(self, table: Table) -> Text:
        if self.name not in table:
            return Text(np.full(table.rows, -1, np.int8), [])
        text = table.text(self.name)
        if not self.missing:
            return text
        return Text(np.where(np.isnan(self.numbers(table)), -1, text.codes), text.labels)

    def numbers(self, table: Table, dtype: type | None = np.float32) -> np.ndarray:
        """The column, with NaN wherever it is missing. With no `dtype`, in its own precision."""
        if self.name not in table:
            return np.full(table.rows, np.nan, dtype)
        read = table.periods(self.name, self.date_order) if self.dates else table.numbers(self.name)
        with np.errstate(over="ignore"):
            values: np.ndarray = read.astype(dtype or np.result_type(read, np.float32))
        if read.dtype.kind == "f":
            values.clip(-_LARGEST, _LARGEST, out=values)
        if self.missing:
            _blank(values, self.stands_for_gap(values))
        return values

    def stands_for_gap(self, values: np.ndarray) -> np.ndarray:
        """For a column that has a `missing`."""
        return values == -1 if self.missing == "-1" else values < 0

    def other_unit(self, found: str | None) -> str | None:
        """What is wrong, if the column was found in this unit."""
        differs = self.unit and found not in (None, self.unit)
        return f"{self.name!r} is in {found}, not {self.unit}" if differs else None


def require_columns(columns: Iterable[Column], table: Table) -> None:
    """Those that a model reads."""
    if absent := [c.name for c in columns if c.name not in table and not c.optional]:
        raise FedfairError(
            f"The model needs columns that {table.source} lacks: {', '.join(map(repr, absent))}. "
            "Add them; a cell may be empty where its value is unknown."
        )


@kernel
def _blank(values: np.ndarray, gaps: np.ndarray) -> None:
    """NumPy branches on each row, and gaps come at random."""
    for row in range(len(values)):
        values[row] = np.nan if gaps[row] else values[row]
