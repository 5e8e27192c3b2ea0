"""Dates that are written as text: the one place that recognises and reads them."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedfair.data.spellings import missing_words
from fedfair.errors import FedfairError

DateOrder: TypeAlias = Literal["ymd", "dmy", "mdy"]

_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
)
_SPELLINGS = {
    (name[:length], month)
    for names in _NAMES
    for month, name in enumerate(names.split(), 1)
    for length in (3, 4, None)
}
_MONTHS = {name: month for name, month in _SPELLINGS if name != "jui"}  # juin or juillet
_CLOCK = (
    r"(?i)(?:[\sT_,]+|:|\s+at\s+)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]\.?m\.?)?\s*(?:z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_FILLER = re.compile(
    rf"{_WEEKDAY}|(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|de|fy)(?![a-z])|[年月日]|uarter"
)
_ORDERS = {"ymd": "year first", "dmy": "day first", "mdy": "month first"}
# Formats of what `_plain` gives. pandas' own guess knows no year of two digits, nor 31JAN2024.
_BY_ORDER = {"ymd": ["%y %m %d"], "dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"]}
_DAYS = ["%Y %m %d", "%d #%m %Y", "%d #%m %y", "#%m %d %Y", "#%m %d %y", "%Y #%m %d"]
_LONGER = ["%Y %m", "%m %Y", "#%m %Y", "#%m %y", "%Y #%m", "%y #%m", "%Y m %m", "%G w %V %u"]
_DECADE = 10 * 365 * 86_400
ADVICE = "Write dates like 2024-01-31, or give a column of numbers."


def are_dates(labels: Sequence[str]) -> bool:
    """Whether nine in ten name a day, week, month or quarter of some year."""
    if not any(map(str.isdigit, "".join(some := labels[:: len(labels) // 50 + 1]))):
        return False
    sample = pd.Series(some, dtype="str").str.strip()
    sample = sample[~missing_words(pa.array(sample))]
    days = sample[~sample.str.fullmatch(r"\D*|[-+]?[\d\s]*[.,]?\d*")]  # no words or plain numbers
    if not len(days):
        return False
    readings = _readings(days.str.replace(_CLOCK, "", regex=True).tolist())
    return bool(readings.notna().any(axis=1).sum() >= 0.9 * len(sample))


def days_of(labels: Sequence[str], order: DateOrder | None) -> np.ndarray:
    """Each label's day as seconds since 1970, or NaN. No label decides how another is read."""
    codes, days = pd.factorize(pd.Series(labels, dtype="str").str.replace(_CLOCK, "", regex=True))
    return _readings(days.tolist())[order or "ymd"].to_numpy()[codes] if len(days) else np.empty(0)


class WrittenDates:
    """Some labels, read in each order of day, month and year that fits them all."""

    def __init__(self, labels: pd.Series, column: str) -> None:
        self._column = column
        # Millions of moments fall on a few thousand days, and only those are parsed one by one.
        self._codes, days = pd.factorize(labels.str.replace(_CLOCK, "", regex=True))
        readings = _readings(days.tolist())
        if (unread := readings.isna().all(axis=1)).any():
            raise _not_a_time(column, unread.idxmax())
        if (misfit := readings.isna().cummax().all(axis=1)).any():
            fault = f"Column {column!r} spells its dates in more than one order"
            raise FedfairError(
                f"{fault}: {misfit.idxmax()!r} does not fit the others. {ADVICE}",
                shareable=f"{fault}.",
            )
        self._days = readings.dropna(axis=1)
        self._clock = _time_of_day(pa.array(labels), column)
        # 31/01/24 could be in 2031, but that reading scatters the days of a month over decades.
        spans = self._days.max() - self._days.min()
        self.likely_orders: list[DateOrder] = [
            order
            for order, span in spans.items()
            if span <= _DECADE + (spans.min() if order == "ymd" else spans.get("ymd", span))
        ]

    def seconds(self, order: DateOrder | None) -> np.ndarray:
        """Each label as seconds since 1970, in `order` if that fits."""
        first, *others = [order] if order and order in self._days else self.likely_orders
        for other in others:
            if (differs := self._days[first] != self._days[other]).any():
                fault = f"The dates in column {self._column!r} are ambiguous"
                raise FedfairError(
                    f"{fault}: {differs.idxmax()!r} could be {_ORDERS[first]} or {_ORDERS[other]}, "
                    f"and no other value settles it. {ADVICE}",
                    shareable=f"{fault} in the order of day and month.",
                )
        return self._days[first].to_numpy()[self._codes] + self._clock


def _time_of_day(cells: pa.Array, column: str) -> np.ndarray:
    clock = pc.extract_regex(cells, _CLOCK)

    def part(name: str) -> pa.Array:
        return pc.struct_field(clock, name).fill_null("")

    def number(name: str) -> np.ndarray:
        digits = pc.utf8_lpad(pc.replace_substring(part(name), ",", "."), 1, "0")
        return digits.cast(pa.float64()).to_numpy()

    def starts(name: str, letter: str) -> np.ndarray:
        return pc.starts_with(part(name), letter, ignore_case=True).to_numpy(zero_copy_only=False)

    hour, minute, second = number("hour"), number("minute"), number("second")
    wrong = np.flatnonzero((hour > 24) | (minute > 59) | (second >= 61))
    if len(wrong):
        raise _not_a_time(column, cells[int(wrong[0])].as_py())
    hour = np.where(starts("half", "a"), hour % 12, hour)
    hour = np.where(starts("half", "p"), hour % 12 + 12, hour)
    ahead = np.where(starts("sign", "-"), -1, 1) * (number("hours") * 60 + number("minutes"))
    return (hour * 60 + minute - ahead) * 60 + second


def _readings(labels: list[str]) -> pd.DataFrame:
    """For each label and each order: seconds since 1970, or NaN if it is no date in that order."""
    plain = np.array(list(map(_plain, labels)), object)
    settled = _parsed(plain, _DAYS, np.full(len(plain), np.nan))
    longer = _parsed(plain, _LONGER, settled)
    # A code such as 4501-07 is no month.
    settled = np.where((longer > -7 * _DECADE) & (longer < 13 * _DECADE), longer, settled)
    return pd.DataFrame({o: _parsed(plain, f, settled) for o, f in _BY_ORDER.items()}, labels)


def _parsed(plain: np.ndarray, formats: list[str], seconds: np.ndarray) -> np.ndarray:
    """`seconds`, with its gaps filled by the first format that fits."""
    seconds = seconds.copy()
    for form in formats:
        if (gaps := np.isnan(seconds) & (plain != "")).any():
            seconds[gaps] = epoch_seconds(pd.to_datetime(plain[gaps], format=form, errors="coerce"))
    return seconds


def _plain(label: str) -> str:
    """The parts with a space between, and a month's name or a quarter as `#` and its month."""
    label = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", _FILLER.sub(" ", label.lower()))
    words = re.findall(r"\d+|[^\W\d_]+", label)
    label = " ".join(f"#{_MONTHS[word]}" if word in _MONTHS else word for word in words)
    if "q" in words or "w" in words:
        label = re.sub(
            r"\bq ([1-4])\b|^([1-4]) q\b", lambda q: f"#{3 * int(q[1] or q[2]) - 2}", label
        )
        label += " 1" * ("w" in words)  # its Monday
    return label if re.fullmatch(r"#?\d+(?: [#mw ]*\d+)+", label) else ""


def within_year(label: str) -> int | None:
    """The number of a month, quarter or week that is given without its year."""
    numbered = re.fullmatch(r"(?:q|quarter|m|month|w|week)[\W_]*(\d{1,3})", label.lower())
    return int(numbered[1]) if numbered else _MONTHS.get(label.lower().rstrip("."))


def epoch_seconds(moments: pd.Series | pd.DatetimeIndex) -> np.ndarray:
    in_utc = pd.DatetimeIndex(pd.to_datetime(moments, utc=True)).tz_localize(None).to_numpy()
    return (in_utc - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _not_a_time(column: str, label: str) -> FedfairError:
    fault = f"Column {column!r} should hold dates, months or numbers"
    return FedfairError(
        f"{fault}, all of one kind, but it has {label[:60]!r} in it. {ADVICE}",
        shareable=f"{fault}, but holds other text.",
    )
