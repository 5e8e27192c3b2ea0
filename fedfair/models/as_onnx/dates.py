"""From dates as strings to seconds since 1970, in float64.

It reads ISO dates, and numeric ones in the model's order of day and month. Anything else stops the
run, as a date that cannot be read stops fedfair.
"""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from fedfair.models.as_onnx.graph import Graph, Tensor
from fedfair.models.as_onnx.patterns import PADS, either
from fedfair.models.as_onnx.text import any_missing_word, number_of
from fedfair.schema.columns import Column


def _digits(numbers: range, lead: str = "0") -> dict[int, str]:
    return {number: f"{lead * (number < 10)}{number}" for number in numbers}


_FIELDS: dict[str, dict[int, str]] = {
    "century": _digits(range(100)),
    "year": _digits(range(100)),
    "month": _digits(range(1, 13), "0?"),
    "day": _digits(range(1, 32), "0?"),
    "hour": _digits(range(24), "0?"),
    "minute": _digits(range(60)),
    "second": _digits(range(60)),
    "fraction": {0: "0+", 1: r"0*[1-9]\d*"},
    "west": {0: r"\+", 1: "-"},
    "hours": _digits(range(24)),
    "minutes": _digits(range(60)),
}
_ANY = {
    **dict.fromkeys(["century", "year"], r"\d\d"),
    "month": "(?:0?[1-9]|1[0-2])",
    "day": r"(?:0?[1-9]|[12]\d|3[01])",
    "hour": r"(?:[01]?\d|2[0-3])",
    "hours": r"(?:[01]\d|2[0-3])",
    **dict.fromkeys(["minute", "second", "minutes"], r"[0-5]\d"),
    "fraction": r"\d+",
    "west": "[+-]",
}
# Each layout is a pattern in which a field's name stands for that field.
_YEAR, _MARK = ["century", "year"], "[-/.]"
_DAYS = {
    "ymd": [*_YEAR, _MARK, "month", _MARK, "day"],
    "dmy": ["day", _MARK, "month", _MARK, *_YEAR],
    "mdy": ["month", _MARK, "day", _MARK, *_YEAR],
}
_MONTH = [*_YEAR, "-", "month"]
_MINUTE = ["[T ]", "hour", ":", "minute"]
_CLOCKS = [_MINUTE, [*_MINUTE, ":", "second"], [*_MINUTE, ":", "second", r"\.", "fraction"]]
_ZONES = [["Z?"], ["west", "hours"], ["west", "hours", ":?", "minutes"]]
_TIMES = [[], *([*clock, *zone] for clock in _CLOCKS for zone in _ZONES)]
_DAYS_TO_1970 = 719_468
"""From 1 March of the year 0."""


def seconds(graph: Graph, strings: Tensor, column: Column) -> Tensor:
    days = [_DAYS[order] for order in dict.fromkeys(["ymd", column.date_order or "ymd"])]
    any_day, any_time = (either(map(_pattern, layouts)) for layouts in (days, _TIMES))

    def field(name: str) -> Tensor:
        """A layout that lacks the field gives 0."""
        if name in _DAYS["ymd"]:
            before, layouts, after = PADS, [*days, _MONTH], any_time + PADS
        else:
            before, layouts, after = PADS + any_day, _TIMES, PADS
        spelled = {
            number: either(_pattern(one, {name: digits}) for one in layouts if name in one)
            for number, digits in _FIELDS[name].items()
        }
        return number_of(graph, strings, before, spelled, after)

    def total(**worths: int) -> Tensor:
        return reduce(graph.Add, (graph.Mul(field(name), worth) for name, worth in worths.items()))

    month = graph.Max(total(century=1200, year=12, month=1), 3)
    day = graph.Add(_first_day(graph, month), graph.Max(graph.Sub(field("day"), 1), 0))
    ahead = graph.Mul(total(hours=3600, minutes=60), graph.Add(total(west=-2), 1))
    clock = graph.Sub(total(hour=3600, minute=60, second=1), ahead)
    whole = graph.cast(graph.Add(graph.Mul(day, 86_400), clock), np.float64)
    # A float32 holds no part of a second, but any part decides a tie in its rounding.
    moment = graph.Add(whole, graph.Mul(graph.cast(field("fraction"), np.float64), 0.5))

    gap = graph.RegexFullMatch(strings, pattern=PADS + any_missing_word() + PADS)
    known = PADS + either([any_day + any_time, _pattern(_MONTH)]) + PADS
    exists = graph.Less(day, _first_day(graph, graph.Add(month, 1)))
    sound = graph.Or(gap, graph.And(graph.RegexFullMatch(strings, pattern=known), exists))
    # ONNX cannot raise an error, but an index out of range does, and names its node.
    fault = f"{column.name} holds a date that cannot be read. Write it like 2024-01-31"
    zero = graph.Gather([0.0], graph.cast(graph.Not(sound), np.int64), name=fault)
    return graph.Where(gap, np.nan, graph.Add(moment, zero))


def _pattern(layout: list[str], given: Mapping[str, str] | None = None) -> str:
    return "".join((given or {}).get(part) or _ANY.get(part, part) for part in layout)


def _first_day(graph: Graph, month: Tensor) -> Tensor:
    """Of month number 12 × year + month, in days since 1970. Years start after the leap day."""
    since_march = graph.Sub(month, 3)
    year, within = graph.Div(since_march, 12), graph.Mod(since_march, 12)
    leaps = graph.Add(graph.Sub(graph.Div(year, 4), graph.Div(year, 100)), graph.Div(year, 400))
    starts = (153 * np.arange(12) + 2) // 5 - _DAYS_TO_1970
    return graph.Add(graph.Add(graph.Mul(year, 365), leaps), graph.Gather(starts, within))
