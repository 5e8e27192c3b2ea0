"""One row, given as a dict. Its plain cells are read at once, and the rest as any table's are."""

import re
from collections.abc import Container, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from fedfair.data.dates import DateOrder
from fedfair.data.names import column_key
from fedfair.data.reading import stream_table
from fedfair.data.spellings import EXACT_INTEGERS, MISSING_WORDS, PLAIN_NUMBER, number_label
from fedfair.data.table import MAX_LABEL_LENGTH, Table, Text, short_label
from fedfair.errors import FedfairError

_INTEGERS = {int, np.int8, np.int16, np.int32, np.int64}
_FLOATS = {float, np.float32, np.float64}
_NUMBERS = {*_INTEGERS, *_FLOATS, bool, np.bool_, Decimal}
_GAPS = {type(None), type(pd.NA)}
_MISSING = frozenset(MISSING_WORDS)
_NUMBER = re.compile(PLAIN_NUMBER, re.ASCII)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[+-]\d\d:\d\d)?)?")
_FIRST, _NONE = np.zeros(1, np.int8), np.full(1, -1, np.int8)
_SOURCE = "the row"
_TWICE = object()
"""In place of two values under one name, which matters only if that column is read."""


def plain_number(cell: Any) -> float | None:
    """The cell's number, or NaN for a gap. None where it takes the table reader to tell."""
    kind = type(cell)
    if kind in _NUMBERS or (kind is str and _NUMBER.fullmatch(cell)):
        try:
            number = float(cell)
        except (OverflowError, ValueError):
            return None
        return None if abs(number) >= EXACT_INTEGERS else number
    return np.nan if kind in _GAPS else None


class RowTable(Table):
    """It has what a column needs to read itself. The columns in `text` stay text."""

    def __init__(self, row: Mapping[str, Any], text: Container[str]) -> None:
        if not isinstance(row, Mapping | pd.Series):
            raise FedfairError(
                f"A {type(row).__name__} is not a row. Give a dict from column names to values."
            )
        self.source, self.rows, self._text = _SOURCE, 1, text
        self.cells = {column_key(name): cell for name, cell in row.items()}
        """By `column_key`."""
        if len(self.cells) < len(row):
            for name, cell in row.items():
                if str(cell) != str(self.cells[column_key(name)]):
                    self.cells[column_key(name)] = _TWICE

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self.cells

    def unit(self, name: str) -> str | None:
        plain = plain_number(self.cells[column_key(name)]) is not None
        return None if plain else self._table(name).unit(name)

    def numbers(self, name: str) -> np.ndarray:
        cell = self.cells[column_key(name)]
        if name in self._text or (number := plain_number(cell)) is None:
            return self._table(name).numbers(name)
        return np.array([number], np.float32 if type(cell) is np.float32 else np.float64)

    def text(self, name: str) -> Text:
        cell = self.cells[column_key(name)]
        if type(cell) in _GAPS or (type(cell) in _FLOATS and cell != cell):
            return Text(_NONE, [])
        if type(cell) in _INTEGERS | _FLOATS and plain_number(cell) is not None:
            return Text(_FIRST, [number_label(cell)])
        if type(cell) is str and name in self._text and _is_plain_label(cell):
            return Text(_FIRST, [short_label(cell)])
        return self._table(name).text(name)

    def periods(self, name: str, order: DateOrder | None = None) -> np.ndarray:
        cell = self.cells[column_key(name)]
        if type(cell) is date or (type(cell) is str and _ISO.fullmatch(cell)):
            with suppress(ValueError):
                cell = datetime.fromisoformat(str(cell))
        if type(cell) in (datetime, pd.Timestamp):
            return np.array([(cell if cell.tzinfo else cell.replace(tzinfo=UTC)).timestamp()])
        return self._table(name).periods(name, order)

    def _table(self, name: str) -> Table:
        cell = self.cells[column_key(name)]
        if cell is _TWICE:
            raise FedfairError(
                f"The row has two values for {name!r}. Keep one; letter case and spaces do not "
                "tell names apart."
            )
        if not (cell is None or pd.api.types.is_scalar(cell)):
            raise FedfairError(
                f"In the row, {name!r} is a {type(cell).__name__}. Give one number, text or date."
            )
        return _table_of(name, cell, name in self._text)


def _is_plain_label(cell: str) -> bool:
    word = cell.strip()
    fits = len(cell) <= MAX_LABEL_LENGTH and cell.isprintable()
    return fits and word.lower() not in _MISSING and not word.startswith("'")


@lru_cache(maxsize=1024, typed=True)
def _table_of(name: str, cell: Any, as_text: bool) -> Table:
    """This takes milliseconds, but odd cells such as N/A recur."""
    frames = stream_table(pd.DataFrame({name: [cell]}), text=[name] * as_text, every_row=True)
    return Table(next(frames), _SOURCE)
