"""The periods in which figures are given. Each lies wholly before the test rows, or among them."""

from typing import Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from fedfair.federation.wire import Value

EARLIEST_DATE = 1e8
"""In seconds since 1970. A period below it is a plain number, such as a month or 20240131."""
_MOST_PERIODS, _EQUAL_SPANS = 24, 10
_CALENDAR = ("D", 1), ("D", 7), ("M", 1), ("M", 3), ("Y", 1), ("Y", 5), ("Y", 20)
_LATEST_SHARE = 0.1
"""Of the rows before the test period: at least so many are the latest."""


class Timeline(Value):
    starts: tuple[FiniteFloat, ...] = Field(max_length=4 * _MOST_PERIODS)
    """Of each period but the first."""
    names: tuple[str, ...]
    first_latest: int = Field(ge=0)
    """From this period on, the rows before the test period set the threshold."""
    first_test: int = Field(ge=1)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if not self.first_latest < self.first_test < len(self.names) == len(self.starts) + 1:
            raise ValueError("the periods do not fit together")
        return self

    @classmethod
    def of(cls, cuts: np.ndarray, counts: np.ndarray, test_from: float) -> Self:
        """From `counts` of rows in spans of time, and the `cuts` between those."""
        before = counts.cumsum()[:-1] / counts.sum()
        if is_date(test_from):
            starts, names = _by_calendar(
                cuts[np.searchsorted(before, 0.01).clip(max=len(cuts) - 1)], cuts[-1], test_from
            )
        else:
            starts, names = _by_number(cuts, before, test_from)
        first_test = int(np.searchsorted(starts, test_from, "right"))
        earlier = np.append(0, np.interp(starts[:first_test], cuts, before))
        first_latest = np.flatnonzero(earlier[:-1] <= (1 - _LATEST_SHARE) * earlier[-1])[-1]
        return cls(
            starts=tuple(starts.tolist()),
            names=tuple(names),
            first_latest=int(first_latest),
            first_test=first_test,
        )

    def periods(self, times: np.ndarray) -> np.ndarray:
        """The period of each time, or −1 where that is unknown."""
        periods = -np.isnan(times).astype(np.int8)
        for start in self.starts:
            periods += times >= start
        return periods


def is_date(time: float) -> bool:
    return EARLIEST_DATE < time < 1e10


def _by_calendar(first: float, last: float, test_from: float) -> tuple[np.ndarray, list[str]]:
    """Days, weeks, months or longer. The one in which the test rows begin is two periods."""
    ends = np.clip([min(first, test_from), max(last, test_from)], 0, 1e10).astype("datetime64[s]")
    for unit, step in _CALENDAR:
        low, high = ends.astype(f"datetime64[{unit}]")
        if len(dates := np.arange(low + 1, high + 1, step)) < _MOST_PERIODS:
            break
    seconds = dates.astype("datetime64[s]").astype(float)
    named = {
        start: f"from {date}" if step > 1 else str(date)
        for start, date in zip(seconds.tolist(), dates, strict=True)
    }
    named.setdefault(
        test_from, f"from {np.datetime64(int(np.ceil(test_from)), 's').astype('datetime64[D]')}"
    )
    return _with_open_ends(named)


def _by_number(
    cuts: np.ndarray, before: np.ndarray, test_from: float
) -> tuple[np.ndarray, list[str]]:
    """Each value where they are few, and else spans with about as many rows each."""
    if len(cuts) >= _MOST_PERIODS:
        places = np.searchsorted(before, np.arange(1, _EQUAL_SPANS) / _EQUAL_SPANS)
        near_test = np.abs(before - np.interp(test_from, cuts, before)) < 0.5 / _EQUAL_SPANS
        cuts = cuts[np.setdiff1d(places.clip(max=len(cuts) - 1), np.flatnonzero(near_test))]
    starts = np.union1d(cuts, [test_from])
    if len(starts) > 1 and (np.diff(starts) == 1).all():
        return starts, [f"{start:.10g}" for start in (starts[0] - 1, *starts)]
    return _with_open_ends({start: f"from {start:.10g}" for start in starts.tolist()})


def _with_open_ends(named: dict[float, str]) -> tuple[np.ndarray, list[str]]:
    starts = sorted(named)
    first, *_ = names = [named[start] for start in starts]
    names[-1] = "from " + names[-1].removeprefix("from ")
    return np.array(starts), ["before " + first.removeprefix("from "), *names]
