"""A column as every site agrees to read it."""

from typing import Literal

import numpy as np

from fedfair.data.table import Table
from fedfair.federation.wire import Value

_LARGEST = np.finfo(np.float32).max


class Column(Value):
    name: str
    kind: Literal["number", "text"]
    missing: Literal["-1", "negative"] | None = None
    """The numbers that stand for a missing value."""

    def numbers(self, table: Table, dtype: type = np.float32) -> np.ndarray:
        """The column, with NaN wherever it is missing."""
        with np.errstate(over="ignore"):
            values: np.ndarray = table.numbers(self.name).astype(dtype)
        np.clip(values, -_LARGEST, _LARGEST, out=values)
        if self.missing:
            absent = values == -1 if self.missing == "-1" else values < 0
            return np.where(absent, dtype(np.nan), values)
        return values
