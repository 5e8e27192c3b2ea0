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
_WEIGHTS = [tenth / 10 for tenth in range(11)]


@dataclass(frozen=True)
class Check:
    size: Callable[[Tables, Tables], float]
    """Of a difference, where 1 is just large enough to matter."""
    deviations: Callable[[Tables, Tables], float] = lambda now, was: deviations(now[0], was[0])

    def has_moved(self, earlier: Tables, later: Tables) -> bool:
        bar = bar_for(_MOVED_BY_CHANCE, looks_at(later[0]))
        return all(earlier) and all(later) and self.deviations(later, earlier) > bar

    def likest_blend(self, sides: Sequence[Sequence[Tables]]) -> float:
        """The weight of the later rows that best fits all of these `now`, `earlier` and `later`."""
        return min(
            _WEIGHTS,
            key=lambda one: sum(self.size(now, _blend(one, *card)) for now, *card in sides),
        )

    def departure(
        self, sides: Sequence[Tables], bar: float, weight: float | None, *, one_period: bool
    ) -> Tables | None:
        """What was expected of the first of `sides`, if it departs from that.

        Where the card's training rows and its test rows differ, a blend of them is expected: that
        of `weight`, or else the nearest. Such a figure moves from period to period, so a single
        period may stray as far again.
        """
        now, earlier, later = sides
        expected: Tables = list(map(Counted.__add__, earlier, later))
        if not (all(now) and all(expected)) or self.size(now, expected) < 1:
            return None
        room = 0.0
        if self.has_moved(earlier, later):
            weight = self.likest_blend([sides]) if weight is None else weight
            expected, room = _blend(weight, earlier, later), self.size(later, earlier) * one_period
        if (size := self.size(now, expected)) < 1 + room:
            return None
        # So much of the size is sure, and chance must not carry a period out of its room either.
        sure = size * (1 - bar / max(self.deviations(now, expected), 1e-9))
        return expected if sure > room else None


def _blend(weight: float, earlier: Tables, later: Tables) -> Tables:
    return [blend(*pair, weight) for pair in zip(earlier, later, strict=True)]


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
