"""A site's columns, found by name whatever their letter case, as numbers or as text."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias
from unicodedata import normalize

import numpy as np
import pandas as pd

from fedfair.data.names import column_key, missing_column
from fedfair.data.periods import are_dates, periods
from fedfair.errors import FedfairError

Kind: TypeAlias = Literal["number", "text", "date", "empty"]
MAX_LABEL_LENGTH = 100


def number_label(number: float) -> str:
    """A number as a person would write it: 50, not 50.0."""
    return f"{number + 0.0:.15g}"


def short_label(label: str) -> str:
    """A label cut to `MAX_LABEL_LENGTH`, such that different labels stay different."""
    label = normalize("NFKC", label).strip()
    if len(label) <= MAX_LABEL_LENGTH:
        return label
    tail = hashlib.sha256(label.lower().encode(errors="replace")).hexdigest()[:8]
    return f"{label[: MAX_LABEL_LENGTH - 9]}~{tail}"


@dataclass(frozen=True)
class Text:
    """A column of labels. `codes` index into `labels`, and -1 is missing."""

    codes: np.ndarray
    labels: list[str]

    @cached_property
    def keys(self) -> list[str]:
        """The labels as they are compared: letter case makes no difference."""
        return [label.lower() for label in self.labels]

    def lookup(self, values: np.ndarray, missing: float) -> np.ndarray:
        """For each row, the entry of `values` for its label."""
        return np.append(values, np.array(missing, values.dtype))[self.codes]

    def take(self, rows: np.ndarray) -> Text:
        codes = self.codes[rows]
        if len(self.labels) <= 256:
            return Text(codes, self.labels)
        used, codes = np.unique(np.append(codes, -1), return_inverse=True)
        return Text(codes[:-1] - 1, [self.labels[code] for code in used[1:]])


class Table:
    """Some or all rows of a frame that `read_table` returned. Taking rows copies no column."""

    def __init__(self, frame: pd.DataFrame, source: str = "the data") -> None:
        self.source = source
        self.names = [str(name) for name in frame.columns]
        self._series = {column_key(name): series for name, series in frame.items()}
        self._currencies = {column_key(n): c for n, c in frame.attrs.get("currencies", {}).items()}
        self._parsed: dict[str, np.ndarray | Text] = {}
        self._periods: dict[str, np.ndarray] = {}
        self._rows: np.ndarray | None = None
        self.rows = len(frame)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._series

    def take(self, rows: np.ndarray) -> Table:
        """The rows at these positions."""
        taken = object.__new__(Table)
        taken.__dict__.update(self.__dict__)
        taken._rows = rows if self._rows is None else self._rows[rows]
        taken.rows = len(rows)
        return taken

    def kind(self, name: str) -> Kind:
        column = self._whole(name)
        if isinstance(column, Text):
            if not column.labels:
                return "empty"
            return "date" if are_dates(column.labels) else "text"
        if self._series[column_key(name)].dtype.kind == "M":
            return "date"
        # The head nearly always settles it, which spares a pass over the column.
        blank = np.isnan(column[:64]).all() and np.isnan(column).all()
        return "empty" if blank else "number"

    def currency(self, name: str) -> str | None:
        """The currency that the column's amounts were written with, if any."""
        return self._currencies.get(column_key(name))

    def numbers(self, name: str) -> np.ndarray:
        """The column in any numeric dtype, with NaN where missing. Dates are seconds since 1970."""
        column = self._whole(name)
        if not isinstance(column, Text):
            return column if self._rows is None else column[self._rows]
        text = self.text(name)
        parsed = pd.to_numeric(pd.Series(text.labels, dtype=object), errors="coerce")
        numbers = text.lookup(parsed.to_numpy(np.float64), np.nan)
        stray = np.flatnonzero(~np.isfinite(numbers) & (text.codes >= 0))
        if len(stray):
            fault = f"Column {name!r} should hold numbers"
            raise FedfairError(
                f"{fault}, but {self.source} has {text.labels[text.codes[stray[0]]]!r} in it. "
                "Correct that value, or leave the cell empty.",
                shareable=f"{fault}, but holds text.",
            )
        return numbers

    def text(self, name: str) -> Text:
        """The column as labels, whatever it holds."""
        column = self._whole(name)
        if isinstance(column, Text):
            return column if self._rows is None else column.take(self._rows)
        codes, numbers = pd.factorize(self.numbers(name))
        return Text(codes, [number_label(float(number)) for number in numbers])

    def periods(self, name: str) -> np.ndarray:
        """The column as numbers that are ordered by time, with NaN where missing."""
        self._whole(name)
        if name not in self._periods:
            self._periods[name] = periods(self._series[column_key(name)])
        return self._periods[name] if self._rows is None else self._periods[name][self._rows]

    def _whole(self, name: str) -> np.ndarray | Text:
        key = column_key(name)
        if key not in self._series:
            raise missing_column(name, self.names, self.source)
        if key not in self._parsed:
            self._parsed[key] = _parsed(self._series[key])
        return self._parsed[key]


class Stacked(Table):
    """The rows of several tables, one after another. It has the columns of the first."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = tables
        self.source, self.names = tables[0].source, tables[0].names
        self.rows = sum(table.rows for table in tables)

    def __contains__(self, name: str) -> bool:
        return name in self._tables[0]

    def take(self, rows: np.ndarray) -> Table:
        raise NotImplementedError("Take rows from each table, then stack them.")

    def kind(self, name: str) -> Kind:
        kinds = (table.kind(name) for table in self._tables if name in table)
        return next((kind for kind in kinds if kind != "empty"), "empty")

    def currency(self, name: str) -> str | None:
        return next(filter(None, (table.currency(name) for table in self._tables)), None)

    def numbers(self, name: str) -> np.ndarray:
        return np.concatenate([table.numbers(name) for table in self._tables])

    def periods(self, name: str) -> np.ndarray:
        return np.concatenate([table.periods(name) for table in self._tables])

    def text(self, name: str) -> Text:
        codes, known = [], dict[str, int]()
        for text in (table.text(name) for table in self._tables):
            shared = [known.setdefault(label, len(known)) for label in text.labels]
            codes.append(text.lookup(np.array(shared, np.int32), -1))
        return Text(np.concatenate(codes), list(known))


def _parsed(series: pd.Series) -> np.ndarray | Text:
    if series.dtype.kind == "M":
        return (series - pd.Timestamp(0, tz=series.dt.tz)).dt.total_seconds().to_numpy()
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        return series.to_numpy()
    if series.dtype.kind in "biuf":
        return series.to_numpy(np.float64, na_value=np.nan)
    categories = series.astype("category").cat
    labels = [short_label(str(label)) for label in categories.categories.tolist()]
    return Text(categories.codes.to_numpy(), labels)
