"""A column as every site agrees to read it."""

from typing import Literal

import numpy as np

from fedfair.data.table import Table
from fedfair.errors import FedfairError
from fedfair.federation.wire import Value

_LARGEST = np.finfo(np.float32).max


class Column(Value):
    name: str
    kind: Literal["number", "text"]
    missing: Literal["-1", "negative"] | None = None
    """The numbers that stand for a missing value."""
    dates: bool = False
    """Whether the numbers are dates, as seconds since 1970."""
    currency: str | None = None

    def numbers(self, table: Table, dtype: type | None = np.float32) -> np.ndarray:
        """The column, with NaN wherever it is missing. With no `dtype`, in its own precision."""
        read = table.periods(self.name) if self.dates else table.numbers(self.name)
        if self.currency and (found := table.unit(self.name)) not in (None, self.currency):
            fault = f"Column {self.name!r} should be in {self.currency}, but is in {found}"
            raise FedfairError(f"{fault} in {table.source}. Convert it.", shareable=f"{fault}.")
        with np.errstate(over="ignore"):
            values: np.ndarray = read.astype(dtype or np.result_type(read, np.float32))
        np.clip(values, -_LARGEST, _LARGEST, out=values)
        if self.missing:
            absent = values == -1 if self.missing == "-1" else values < 0
            return np.where(absent, values.dtype.type(np.nan), values)
        return values
