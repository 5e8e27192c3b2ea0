"""When a difference from the card is worth an alert: it must be both large and beyond chance."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from fedfair.metrics.shift import (
    Counted,
    bar_for,
    blend,
    deviations,
    log_odds,
    log_rate,
    looks_at,
    psi,
    relative_change,
)

Tables: TypeAlias = Sequence[Counted]
FALSE_ALARMS = 0.01
"""The chance that undisturbed rows raise any alert, over all columns, groups and periods."""
_PSI, _ODDS, _SHARE, _RATE, _TPR = 0.1, 1.5, 0.005, 1.25, 0.85
_MOVED_BY_CHANCE = 0.01


@dataclass(frozen=True)
class Check:
    size: Callable[[Tables, Tables], float]
    """Of a difference, where 1 is just large enough to matter."""
    deviations: Callable[[Tables, Tables], float] = lambda now, was: deviations(now[0], was[0])

    def has_moved(self, earlier: Tables, later: Tables) -> bool:
        bar = bar_for(_MOVED_BY_CHANCE, looks_at(later[0]))
        return all(earlier) and all(later) and self.deviations(later, earlier) > bar

    def departure(
        self, now: Tables, earlier: Tables, later: Tables, bar: float, *, one_period: bool
    ) -> Tables | None:
        """What was expected, if `now` departs from it.

        Where the card's training rows and its test rows differ, any blend of them is as expected.
        Such a figure moves from period to period, so a single period may stray as far again.
        """
        expected: Tables = list(map(Counted.__add__, earlier, later))
        if not (all(now) and all(expected)) or self.size(now, expected) < 1:
            return None
        room = 0.0
        if self.has_moved(earlier, later):
            pairs = list(zip(earlier, later, strict=True))
            blends = ([blend(*pair, tenth / 10) for pair in pairs] for tenth in range(11))
            expected = min(blends, key=lambda one: self.size(now, one))
            room = self.size(later, earlier) * one_period
        if (size := self.size(now, expected)) < 1 + room:
            return None
        # So much of the size is sure, and chance must not carry a period out of its room either.
        sure = size * (1 - bar / max(self.deviations(now, expected), 1e-9))
        return expected if sure > room else None


def _feed(now: Tables, was: Tables) -> float:
    odds = abs(log_odds(now[0]) - log_odds(was[0])) / math.log(_ODDS)
    return min(odds, abs(float(now[0].shares[1] - was[0].shares[1])) / _SHARE)


def _times(factor: float) -> Check:
    return Check(lambda now, was: abs((log_rate(now[0]) - log_rate(was[0])) / math.log(factor)))


FEED = Check(_feed)
DRIFT = Check(lambda now, was: math.sqrt(psi(now[0], was[0]) / _PSI))
RATE, CAUGHT = _times(_RATE), _times(_TPR)
BESIDE_THE_REST = Check(
    lambda now, was: abs(relative_change(now, was)[0]) / math.log(_RATE),
    lambda now, was: relative_change(now, was)[1],
)
