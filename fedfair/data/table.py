"""A site's columns, found by name whatever their letter case, as numbers or as text."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, TypeAlias
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from fedfair.data.dates import DateOrder, are_dates, epoch_seconds
from fedfair.data.indexing import (
    as_positions,
    blocks,
    coded,
    count_of,
    counts_of,
    looked_up,
    picked,
)
from fedfair.data.names import column_key, missing_column
from fedfair.data.periods import TimeColumn
from fedfair.data.shelf import Shelved, ShelvedText
from fedfair.data.spellings import PLAIN_NUMBER, TRUTH_WORDS, matches, missing_words, number_label
from fedfair.errors import FedfairError

Kind: TypeAlias = Literal["number", "code", "text", "date", "empty"]
"""A code is text that looks like numbers, such as 02139."""
MAX_LABEL_LENGTH = 100
_PERIOD = re.compile(r"year|quarter|month|week|day|date|period|^(d[ts]|y{2,4}m*d*|ym)$")
_MANY_SHARES = 12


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
        return looked_up(values, self.codes, missing)

    def counts(self) -> np.ndarray:
        """The rows that hold each label."""
        return counts_of(self.codes, len(self.labels))

    def take(self, rows: np.ndarray | slice) -> Text:
        taken = Text(picked(self.codes, rows), self.labels)
        if len(self.labels) <= 256:
            return taken
        occurs = taken.counts() > 0
        labels = [self.labels[code] for code in np.flatnonzero(occurs).tolist()]
        return Text(taken.lookup(occurs.cumsum(dtype=np.int32) - 1, -1), labels)


class Table:
    """Some or all rows of a frame that `read_table` returned. Taking rows copies no column."""

    forgiving = False
    """Whether a cell that makes no sense counts as missing, and is not refused."""

    def __init__(self, frame: pd.DataFrame, source: str = "the data") -> None:
        self.source = source
        self.names = [str(name) for name in frame.columns]
        self._series = {column_key(name): series for name, series in frame.items()}
        self._units = {column_key(n): unit for n, unit in frame.attrs.get("units", {}).items()}
        self._parsed: dict[str, np.ndarray | Shelved | Text] = {
            column_key(name): column for name, column in frame.attrs.get("shelved", {}).items()
        }
        self.set_aside = {
            name: "the time in the parts' folders"
            for name, written in frame.attrs.get("from folders", {}).items()
            if name in self.names and any(_PERIOD.search(column_key(n)) for n in (name, written))
        }
        """The columns that are no inputs unless they are kept. Next month's would be unseen."""
        self._kinds: dict[str, Kind] = {}
        self._times: dict[str, TimeColumn] = {}
        self._rows: np.ndarray | slice = slice(0, len(frame))
        self.rows = len(frame)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._series

    def take(self, rows: np.ndarray | slice) -> Table:
        """The rows at these positions, or in one of `blocks`."""
        taken = copy(self)
        if isinstance(self._rows, np.ndarray):
            taken._rows = picked(self._rows, rows)
        elif isinstance(rows, slice):
            taken._rows = slice(self._rows.start + rows.start, self._rows.start + rows.stop)
        else:
            taken._rows = as_positions(rows + self._rows.start if self._rows.start else rows)
        taken.rows = count_of(rows)
        return taken

    def head(self, rows: int) -> Table:
        return self.take(slice(0, min(rows, self.rows)))

    def dealt(self, shares: Sequence[np.ndarray]) -> list[Table]:
        """`take` of each share. Many are copied side by side, or each cell would miss the cache."""
        if len(shares) < _MANY_SHARES or any(isinstance(c, Shelved) for c in self._parsed.values()):
            return list(map(self.take, shares))
        whole = self.take(np.concatenate(shares))
        whole._series = {key: series.iloc[whole._rows] for key, series in self._series.items()}
        whole._parsed, whole._times, whole._rows = {}, {}, slice(0, whole.rows)
        return [
            whole.take(slice(*ends)) for ends in pairwise(accumulate(map(len, shares), initial=0))
        ]

    def without(self, names: Sequence[str]) -> Table:
        """As if the file had never had these columns."""
        keys, rest = set(map(column_key, names)), copy(self)
        rest.names = [name for name in self.names if column_key(name) not in keys]
        rest._series = {key: series for key, series in self._series.items() if key not in keys}
        rest._units = {key: unit for key, unit in self._units.items() if key not in keys}
        rest._kinds = {n: kind for n, kind in self._kinds.items() if column_key(n) not in keys}
        return rest

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            self._kinds[name] = _kind(self._whole(name), self._series[column_key(name)])
        return self._kinds[name]

    def unit(self, name: str) -> str | None:
        """What the column's numbers were written with, if anything: "%", "kg", "months", "EUR"."""
        return self._units.get(column_key(name))

    def numbers(self, name: str) -> np.ndarray:
        """The column in any numeric dtype, with NaN where missing.

        Typed dates are seconds since 1970, and yes and no are 1 and 0.
        """
        column = self._whole(name)
        if not isinstance(column, Text | ShelvedText):
            return column[self._rows] if isinstance(column, Shelved) else picked(column, self._rows)
        text = self.text(name)
        labels = pa.array(text.labels, pa.large_string())
        plain, parsed = matches(labels, PLAIN_NUMBER), np.full(len(labels), np.inf)
        parsed[plain] = labels.filter(plain).cast(pa.float64()).to_numpy()
        if np.isin(parsed[plain], (0, 1)).all():
            parsed[~plain] = [
                TRUTH_WORDS.get(text.keys[at], np.inf) for at in np.flatnonzero(~plain)
            ]
        parsed[missing_words(labels)] = np.nan
        numbers = text.lookup(parsed, np.nan)
        stray = np.flatnonzero(np.isinf(numbers))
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
        if isinstance(column, ShelvedText):
            return _text_of(column.series(self._rows))
        if isinstance(column, Text):
            whole = isinstance(self._rows, slice) and self.rows == len(column.codes)
            return column if whole else column.take(self._rows)
        codes, numbers = coded(values := self.numbers(name)) or pd.factorize(values)
        return Text(codes, list(map(number_label, numbers)))

    def identifiers(self, name: str) -> np.ndarray | None:
        """If the column is text that seldom repeats: its bytes, which are quicker than `text`."""
        column = self._whole(name)
        return column[self._rows] if isinstance(column, ShelvedText) else None

    def periods(self, name: str, order: DateOrder | None = None) -> np.ndarray:
        """The column as numbers that are ordered by time, with NaN where missing.

        `order` settles dates such as 01/02/2024, unless other values of the column rule it out.
        """
        return self._time_column(name).periods(order, self._rows)

    def date_order(self, name: str) -> DateOrder | None:
        """The order that the values show. None if they are ambiguous, or their spelling is not."""
        if self.kind(name) == "date":
            with suppress(FedfairError):
                return self._time_column(name).order
        return None

    def time_kind(self, name: str) -> str | None:
        """How a time column counts, in words that hold no data. None if it holds no times."""
        self._whole(name)
        with suppress(FedfairError):
            return self._time_column(name).kind(self._rows)
        return None

    def placeholder_times(self, name: str) -> list[str]:
        """The values of a time column that stand for unknown, such as 9999-12-31."""
        return self._time_column(name).placeholders(self._rows)

    def _time_column(self, name: str) -> TimeColumn:
        if name not in self._times:
            column, series = self._whole(name), self._series[column_key(name)]
            if isinstance(column, ShelvedText):
                series = column.series(slice(0, len(column))).rename(series.name)
            elif isinstance(column, Shelved):
                series = pd.Series(column[:], name=series.name, copy=False)
            self._times[name] = TimeColumn(series)
        return self._times[name]

    def _whole(self, name: str) -> np.ndarray | Shelved | Text:
        key = column_key(name)
        if key not in self._series:
            raise missing_column(name, self.names, self.source)
        if key not in self._parsed:
            self._parsed[key] = _parsed(self._series[key])
        return self._parsed[key]


def _kind(column: np.ndarray | Shelved | Text, series: pd.Series) -> Kind:
    if isinstance(column, ShelvedText):
        column = _text_of(column.series(np.arange(0, len(column), 1 + len(column) // 2000)))
    if isinstance(column, Text):
        if not column.labels:
            return "empty"
        parts = (pa.array(labels, pa.string()) for labels in (column.labels[:16], column.labels))
        if all(matches(part, PLAIN_NUMBER).all() for part in parts):
            return "code"
        return "date" if are_dates(column.labels) else "text"
    if series.dtype.kind == "M":
        return "date"
    # The head nearly always settles it, which spares a pass over the column.
    spans = (slice(64), *blocks(len(column)))
    return "empty" if all(np.isnan(column[span]).all() for span in spans) else "number"


def _parsed(series: pd.Series) -> np.ndarray | Text:
    if series.dtype.kind == "M":
        return epoch_seconds(series)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        return series.to_numpy()
    if series.dtype.kind in "biuf":
        return series.to_numpy(np.float64, na_value=np.nan)
    return _text_of(series)


def _text_of(series: pd.Series) -> Text:
    categories = series.astype("category").cat
    labels = list(map(str, categories.categories.tolist()))
    # Cleaning each label takes a microsecond, and nearly all are clean.
    plain = all(map(str.isascii, labels)) and max(map(len, labels), default=0) <= MAX_LABEL_LENGTH
    return Text(categories.codes.to_numpy(), list(map(str.strip if plain else short_label, labels)))
