"""A time column as numbers that are ordered by time, and the way that it counts."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from fedfair.data.dates import ADVICE, DateOrder, WrittenDates, epoch_seconds, within_year
from fedfair.data.indexing import coded, counts_of, looked_up, picked
from fedfair.data.spellings import missing_words, number_label
from fedfair.errors import FedfairError

_YEAR = 365.25 * 86_400
_DATES, _PLAIN = "dates", "plain numbers"
# The ways to count in numbers: the least and the greatest, and by how much they grow in a year.
_COUNTS = {
    "years": (1900, 2100, 1),
    "months like 202401": (190001, 210012, 100),
    "days like 20240131": (19000101, 21001231, 1e4),
    "times like 20240131235959": (19000101e6, 21001231e6, 1e10),
    "seconds since 1970": (6e8, 4.2e9, _YEAR),
    "milliseconds since 1970": (6e11, 4.2e12, 1e3 * _YEAR),
    "microseconds since 1970": (6e14, 4.2e15, 1e6 * _YEAR),
    "nanoseconds since 1970": (6e17, 4.2e18, 1e9 * _YEAR),
}
# Where databases, spreadsheets and Unix begin and end, and what people type for "never".
_UNKNOWN_DAYS = np.array(
    """0001-01-01 1753-01-01 1800-01-01 1899-12-30 1899-12-31 1900-01-01 1901-01-01 1904-01-01
    1969-12-31 1970-01-01 2038-01-19 2079-06-06 2099-01-01 2099-12-31 2100-01-01 2100-12-31
    2199-12-31 2999-12-31 4712-12-31 9999-01-01 9999-12-31""".split(),  # noqa: SIM905
    "datetime64[D]",
)
_SECONDS = _UNKNOWN_DAYS.astype("datetime64[s]").astype(np.float64)
_UNKNOWN_NUMBERS = [-1, 2**31 - 1, *(sign * (10**n - 1) for n in range(2, 15) for sign in (1, -1))]
_UNKNOWN_NUMBERS += [int(str(d).replace("-", "")[:n]) for d in _UNKNOWN_DAYS for n in (4, 6, 8)]
_UNKNOWN_NUMBERS += [
    (s + late) * unit for s in _SECONDS for late in (0, 86_399) for unit in (1, 1e3)
]
_FAR_YEARS = 5
FIRST_MONTH = 2200
"""The slot of January 1970. Those before it are plain numbers, such as 7 or 2024."""
NO_SLOT = FIRST_MONTH + 12 * 130
SLOTS = NO_SLOT + 1


class TimeColumn:
    """Numbers stay as they are, dates become seconds since 1970, and names of months 1 to 12."""

    def __init__(self, series: pd.Series) -> None:
        self._name, self._dated = str(series.name), False
        self._written: WrittenDates | None = None
        self._labels: pd.Series | None = None
        self._codes: np.ndarray | None = None
        """Each row's place among the times, or −1. Without them, each row has a time of its own."""
        self._periods: dict[DateOrder | None, np.ndarray] = {}
        if series.dtype.kind in "Mbiuf":
            if series.dtype.kind in "iu" and (few := coded(series.to_numpy())):
                self._codes, series = few[0], pd.Series(few[1])
            self._times = self._typed(series)
            return
        categories = series.astype("category").cat
        labels = pd.Series(categories.categories.astype("str")).str.strip()
        known = ~missing_words(pa.array(labels))
        self._labels = labels[known]
        places = np.append(np.where(known, known.cumsum() - 1, -1), -1)
        self._codes = places.astype(categories.codes.dtype)[categories.codes]
        if (times := self._standard(self._labels)) is None:
            self._written, self._dated = WrittenDates(self._labels, self._name), True
        else:
            self._times = times

    @property
    def order(self) -> DateOrder | None:
        """The order of day, month and year, if the values and not their spelling settle it."""
        orders = self._written.likely_orders if self._written else []
        return orders[0] if len(orders) == 1 else None

    def periods(self, order: DateOrder | None, rows: np.ndarray | slice) -> np.ndarray:
        """Float64, with NaN where missing."""
        if self._codes is None:
            return picked(self._in_order(order), rows)
        return looked_up(self._in_order(order), picked(self._codes, rows), np.nan)

    def kind(self, rows: np.ndarray | slice) -> str | None:
        times = self._in_any_order[self._held_by(rows)]
        times = times[~np.isnan(times)]
        return self._kind(times if self._dated else np.unique(times))

    def placeholders(self, rows: np.ndarray | slice) -> list[str]:
        """The values in these rows that often stand for no time, and lie far from the rest."""
        if not len(self._placeholders):
            return []
        times = self._rounded(self._in_any_order[held := self._held_by(rows)])
        found = np.isin(times, self._placeholders)
        if self._labels is not None:
            return self._labels.iloc[held].iloc[found].tolist()
        if self._dated:
            return list(map(str, np.unique(times[found] // 86_400).astype(int).astype("M8[D]")))
        return list(map(number_label, np.unique(times[found])))

    @cached_property
    def _placeholders(self) -> np.ndarray:
        times = np.unique(self._rounded(self._in_any_order))
        times = times[~np.isnan(times)]
        if self._dated:
            found = (times < -200 * _YEAR) | (times > 250 * _YEAR)
            usual = np.isin(times, _SECONDS) & ~found
        else:
            found, usual = np.zeros(len(times), bool), np.isin(times, _UNKNOWN_NUMBERS)
        if usual.any() and len(others := times[~usual & ~found]):
            kind = self._kind(others) or _PLAIN
            year = _YEAR if self._dated else _COUNTS[kind][2] if kind in _COUNTS else 0
            far = _FAR_YEARS * year or max(10 * np.ptp(others), 100)
            found[usual] = [np.abs(others - time).min() > far for time in times[usual]]
        return times[found]

    def _rounded(self, times: np.ndarray) -> np.ndarray:
        """A moment counts as its day."""
        return np.floor(times / 86_400) * 86_400 if self._dated else times

    def _held_by(self, rows: np.ndarray | slice) -> np.ndarray | slice:
        """Where these rows' times are among all."""
        if self._codes is None:
            return rows
        return np.flatnonzero(counts_of(picked(self._codes, rows), len(self._in_any_order)))

    def _in_order(self, order: DateOrder | None) -> np.ndarray:
        if order not in self._periods:
            self._periods[order] = self._written.seconds(order) if self._written else self._times
        return self._periods[order]

    @property
    def _in_any_order(self) -> np.ndarray:
        return self._in_order(self._written.likely_orders[0] if self._written else None)

    def _kind(self, times: np.ndarray) -> str | None:
        if not len(times):
            return None
        if self._dated:
            return _DATES
        if not (unknown := np.isin(times, _UNKNOWN_NUMBERS)).all():
            times = times[~unknown]
        for kind, (least, greatest, year) in _COUNTS.items():
            fits = (times >= least) & (times <= greatest)
            if "like" in kind:
                month = times % year // (year / 100)
                fits &= (month >= 1) & (month <= 12)
            if fits.mean() >= 0.9:
                return kind
        return _PLAIN

    def _typed(self, series: pd.Series) -> np.ndarray:
        if series.dtype.kind == "M":
            self._dated = True
            return epoch_seconds(series)
        numbers = series.to_numpy(np.float64, na_value=np.nan)
        _refuse_dates_out_of_order(numbers, self._name)
        times = _dotted_months(numbers) if series.dtype.kind == "f" else numbers
        self._dated = times is not numbers
        return times

    def _standard(self, labels: pd.Series) -> np.ndarray | None:
        """The times of labels that are all numbers, all ISO dates, or all without a year."""
        cells = pa.array(labels)
        for standard in (pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid):
                cells[:16].cast(standard)  # A failed cast is slow, so the head goes first.
                if np.isfinite(times := self._typed(cells.cast(standard).to_pandas())).all():
                    return times
        if all(map(within_year, labels)):
            return np.array(list(map(within_year, labels)), np.float64)
        return None


def months_of(periods: np.ndarray, kind: str | None) -> np.ndarray:
    """As 202401, or for plain numbers the whole period. An unknown time gives -1."""
    year = _COUNTS[kind][2] if kind in _COUNTS else _YEAR
    periods = np.nan_to_num(periods, nan=-1).clip(-9e18, 9e18)
    if kind == _DATES or "since" in (kind or ""):
        days = (periods / year * _YEAR // 86_400).clip(-7e5, 3e6).astype(np.int64)
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        return np.where(periods == -1, -1, (1970 + months // 12) * 100 + months % 12 + 1)
    return (periods // (year / 100 if "like" in (kind or "") else 1)).astype(np.int64)


def period_slots(periods: np.ndarray) -> np.ndarray:
    """Each time's month, or its whole number, as one of `SLOTS`. The last is for any other.

    Each value is read by its own size, so that no row changes how another is read.
    """
    codes, times = pd.factorize(periods)
    slots = np.where((times >= 0) & (times < FIRST_MONTH), np.floor(times), NO_SLOT)
    for kind, (least, greatest, _) in _COUNTS.items():
        if kind != "years" and (fits := (times >= least) & (times <= greatest)).any():
            year, month = np.divmod(months_of(times[fits], kind), 100)
            known = (year >= 1970) & (year < 2100) & (month >= 1) & (month <= 12)
            slots[fits] = np.where(known, FIRST_MONTH + 12 * (year - 1970) + month - 1, NO_SLOT)
    return np.append(slots, NO_SLOT).astype(np.int16)[codes]


def slot_name(slot: int) -> str:
    return str(slot if slot < FIRST_MONTH else np.datetime64(slot - FIRST_MONTH, "M"))


def _refuse_dates_out_of_order(numbers: np.ndarray, column: str) -> None:
    """Dates such as 31012024, 12024 or 2024.9, which as numbers would sort wrongly."""
    for part in (numbers[:16], numbers):
        seen = np.unique(part[np.isfinite(part)])
        front, year = np.divmod(seen, 10_000)
        year_last = (year % 1 == 0) & (year >= 1990) & (year < 2100) & (front >= 1)
        year_last &= (front <= 12) | ((front > 100) & (front <= 3112))
        hundredths = np.rint(seen % 1 * 100)
        month_last = (
            (seen > 1990) & (seen < 2100) & np.isin(hundredths, [11, 12, *range(10, 100, 10)])
        )
        if not (year_last.all() or month_last.all()):
            return
    if len(seen) and (
        year_last.all() or (np.isin(hundredths, [11, 12]).any() and hundredths.max() > 12)
    ):
        fault = f"Column {column!r} seems to hold dates that do not sort as numbers"
        raise FedfairError(f"{fault}, such as {seen[0]:.15g}. {ADVICE}", shareable=f"{fault}.")


def _dotted_months(numbers: np.ndarray) -> np.ndarray:
    """The numbers, unless all are months such as 12.2023, which as numbers are out of order."""
    known = np.isfinite(numbers)
    for part in (numbers[:16][known[:16]], numbers[known]):
        month, year = np.divmod(np.rint(part * 10_000), 10_000)
        exact = np.abs(month + year / 10_000 - part) < 1e-9
        if not (exact & (month >= 1) & (month <= 12) & (year > 2000) & (year < 2100)).all():
            return numbers
    starts = np.full(len(numbers), np.nan)
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    starts[known] = months.astype("datetime64[s]").astype(np.float64)
    return starts
