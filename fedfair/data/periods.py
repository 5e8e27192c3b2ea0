"""The time column as numbers that are ordered by time, never by text."""

import re
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedfair.errors import FedfairError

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
_MISSING = {"", "na", "n/a", "nan", "nat", "null", "none", "?", "-", "0000-00-00"}
_CLOCK = (
    r"(?i)(?:[\sT_,]+|:|\s+at\s+)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]\.?m\.?)?\s*(?:z|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_ORDERS = {"ymd": "year first", "dmy": "day first", "mdy": "month first"}
_DECADE = 10 * 365 * 86_400
_ADVICE = "Write dates like 2024-01-31, or give a column of numbers."


def periods(series: pd.Series) -> np.ndarray:
    """Float64, NaN where missing: numbers as they are, dates as seconds since 1970, months 1-12."""
    if series.dtype.kind == "M":
        moments = pd.to_datetime(series, utc=True).dt.tz_localize(None).to_numpy()
        return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if series.dtype.kind in "biuf":
        numbers = series.to_numpy(np.float64, na_value=np.nan)
        _refuse_dates_out_of_order(numbers, str(series.name))
        return _dotted_months(numbers) if series.dtype.kind == "f" else numbers
    categories = series.astype("category").cat
    labels = pd.Series(categories.categories.astype("str")).str.strip()
    known = ~labels.str.lower().isin(_MISSING).to_numpy()
    times = np.full(len(labels) + 1, np.nan)
    if known.any():
        times[:-1][known] = _times(labels[known], str(series.name))
    return times[categories.codes.to_numpy()]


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
        raise FedfairError(f"{fault}, such as {seen[0]:.15g}. {_ADVICE}", shareable=f"{fault}.")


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


def _times(labels: pd.Series, column: str) -> np.ndarray:
    cells = pa.array(labels)
    for standard in (pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            # A failed cast is slow, so the head goes first.
            cells[:16].cast(standard)
            times = periods(cells.cast(standard).to_pandas())
        except pa.ArrowInvalid:
            continue
        if np.isfinite(times).all():
            return times
    # Millions of moments fall on a few thousand days, and only those are parsed one by one.
    codes, days = pd.factorize(labels.str.replace(_CLOCK, "", regex=True))
    return _days(days, column)[codes] + _time_of_day(cells, column)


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


def _days(labels: pd.Index, column: str) -> np.ndarray:
    """The start of each day, month or quarter, in the one order of parts that fits them all."""
    words = [_words(label) for label in labels]
    within_year = [_within_year(parts) for parts in words]
    if all(within_year):
        return np.array(within_year, np.float64)
    readings: dict[str, list[float]] = {order: [] for order in _ORDERS}
    for label, parts in zip(labels, words, strict=True):
        starts = {order: _start(parts, order) for order in _ORDERS}
        if all(start is None for start in starts.values()):
            raise _not_a_time(column, label)
        readings = {order: times for order, times in readings.items() if starts[order] is not None}
        if not readings:
            fault = f"Column {column!r} spells its dates in more than one order"
            raise FedfairError(
                f"{fault}: {label!r} does not fit the others. {_ADVICE}", shareable=f"{fault}."
            )
        for order, times in readings.items():
            times.append(starts[order] or 0.0)
    # 31/01/24 could be in 2031, but that reading scatters the days of a month over decades.
    spans = {order: max(times) - min(times) for order, times in readings.items()}
    for order in spans:
        rivals = [
            span for other, span in spans.items() if "ymd" in (order, other) and other != order
        ]
        if rivals and spans[order] > _DECADE + min(rivals):
            del readings[order]
    (first, times), *others = readings.items()
    for order, other in others:
        if other != times:
            label = labels[int(np.argmax(np.not_equal(times, other)))]
            fault = f"The dates in column {column!r} are ambiguous"
            raise FedfairError(
                f"{fault}: {label!r} could be {_ORDERS[first]} or {_ORDERS[order]}, and no other "
                f"value settles it. {_ADVICE}",
                shareable=f"{fault} in the order of day and month.",
            )
    return np.array(times)


def _words(label: str) -> list[str]:
    label = _WEEKDAY.sub("", label.lower())
    label = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|\b(?:of|de)\b|[年月日]", " ", label)
    label = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", label)
    return re.findall(r"\d+|[^\W\d_]+", label)


def _within_year(words: list[str]) -> int | None:
    """The number of a month, quarter or week that is given without its year."""
    match words:
        case [name]:
            return _MONTHS.get(name)
        case ["q" | "quarter" | "m" | "month" | "w" | "week", number] if number.isdecimal():
            return int(number) if len(number) < 4 else None
    return None


def _start(words: list[str], order: str) -> float | None:
    """Seconds since 1970, or None if the words are no date in this order."""
    try:
        return _date(words, order).timestamp()
    except (ValueError, OverflowError):
        return None


def _date(words: list[str], order: str) -> datetime:
    match [word.removesuffix("uarter") for word in words if word != "fy"]:
        case ["q", quarter, year] if len(quarter) == 1:
            return _day(year, 3 * int(quarter) - 2, 1)
        case [year, "q", quarter] if len(quarter) == 1:
            return _day(year, 3 * int(quarter) - 2, 1)
        case [quarter, "q", year]:
            return _day(year, 3 * int(quarter) - 2, 1)
        case [year, "w", week]:
            return datetime.fromisocalendar(int(year), int(week), 1).replace(tzinfo=UTC)
        case [year, "m", month]:
            return _day(year, int(month), 1)
        case [month, year] if month in _MONTHS or (len(year) == 4 and year.isdecimal()):
            return _day(year, _month(month), 1)
        case [year, month] if month in _MONTHS or len(year) == 4:
            return _day(year, _month(month), 1)
        case [year, month, day] if len(year) == 4 and year.isdecimal():
            return _day(year, _month(month), int(day))
        case [month, day, year] if month in _MONTHS:
            return _day(year, _month(month), int(day))
        case [day, month, year] if month in _MONTHS:
            return _day(year, _month(month), int(day))
        case [_, _, _] as parts:
            year, month, day = (parts[order.index(letter)] for letter in "ymd")
            return _day(year, int(month), int(day))
    raise ValueError(words)


def _month(word: str) -> int:
    return _MONTHS.get(word) or int(word)


def _day(year: str, month: int, day: int) -> datetime:
    if len(year) not in (2, 4):
        raise ValueError(year)
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    return datetime(century + int(year), month, day, tzinfo=UTC)


def _not_a_time(column: str, label: str) -> FedfairError:
    fault = f"Column {column!r} should hold dates, months or numbers"
    return FedfairError(
        f"{fault}, all of one kind, but it has {label[:60]!r} in it. {_ADVICE}",
        shareable=f"{fault}, but holds other text.",
    )
