"""Whether counts have moved from earlier ones: how far, and how far beyond chance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from fedfair.metrics.confusion import Estimate
from fedfair.metrics.intervals import Z, wilson

LEAST_SHARE = 1e-4
"""In a PSI, a bin with less counts as so much."""


@dataclass(frozen=True)
class Counted:
    """Rows by cell, and how far they can be trusted."""

    counts: np.ndarray
    repeats: float = 1
    """So many rows tell as much as one independent row, if a customer's rows all fare alike."""
    noise: float = 0
    """The standard deviation of what privacy added to each count."""

    @classmethod
    def of_rate(cls, rate: Estimate, rows: float | None) -> Self:
        """Misses and hits, from a rate with its Wilson interval, which says what it rests on."""
        value, interval, _ = rate
        if value is None or not interval or not rows:
            return cls(np.zeros(2))
        end = interval[value < 0.5]
        independent = Z**2 * end * (1 - end) / max((end - value) ** 2, 1e-18)
        return cls(rows * np.array([1 - value, value]), rows / max(independent, 1e-9))

    def __add__(self, other: "Counted") -> "Counted":
        """As if no customer were in both."""
        squares = self.total * self.repeats + other.total * other.repeats
        repeats = squares / total if (total := self.total + other.total) else 1
        return Counted(self.counts + other.counts, repeats, math.hypot(self.noise, other.noise))

    def __bool__(self) -> bool:
        """Whether any rows stand out from the noise."""
        return self.total > 3 * self.noise * math.sqrt(len(self.counts))

    @property
    def total(self) -> float:
        return max(float(self.counts.sum()), 0)

    @property
    def independent(self) -> float:
        return max(self.total / self.repeats, 1e-9)

    @property
    def shares(self) -> np.ndarray:
        return (self.counts / (self.total or 1)).clip(0, 1)

    @property
    def blur(self) -> float:
        """The noise in each share."""
        return self.noise / (self.total or 1)

    def part(self, cells: slice) -> "Counted":
        return Counted(self.counts[cells], self.repeats, self.noise)

    def one_against_the_rest(self, cell: int) -> "Counted":
        """Misses and hits. A share that is near 1 has the noise of all the other cells."""
        hits, share = self.counts[cell], self.shares[cell]
        spread = math.hypot(1 - share, share * math.sqrt(len(self.counts) - 1))
        return Counted(np.array([self.total - hits, hits]), self.repeats, self.noise * spread)

    def rate(self) -> Estimate:
        """Of misses and hits."""
        if not self:
            return Estimate(None)
        rate = float(self.shares[1])
        spread = max(rate * (1 - rate), self.blur, 1e-9)
        rows = 1 / (1 / self.independent + self.blur**2 / spread)
        return Estimate(rate, wilson(rate * rows, rows))


def blend(earlier: Counted, later: Counted, weight: float) -> Counted:
    """A population of which `weight` is like `later`."""
    scales = (1 - weight) / earlier.total, weight / later.total
    first, second = (
        Counted(one.counts * scale, one.repeats * scale, one.noise * scale)
        for one, scale in zip((earlier, later), scales, strict=True)
    )
    return first + second


def psi(one: Counted, other: Counted) -> float:
    """The population stability index. Shares that the noise could hide count as equal."""
    least = max(LEAST_SHARE, one.blur, other.blur)
    first, second = one.shares.clip(least), other.shares.clip(least)
    return float(((first - second) * np.log(first / second)).sum())


def bar_for(chance: float, tests: float) -> float:
    """The deviations that any of so many two-sided tests passes with at most this chance."""
    return -NormalDist().inv_cdf(chance / (2 * max(tests, 1)))


def looks_at(one: Counted) -> int:
    """The tests that `deviations` makes."""
    return max(2 * len(one.counts) - 3, 1)


def deviations(one: Counted, other: Counted) -> float:
    """How far beyond chance they differ, in any one cell or below any one edge.

    A likelihood ratio holds for small counts, and a normal test for the noise. The lesser counts.
    """
    size = len(one.counts)
    cells = np.append(np.ones(size), np.arange(1, size + 1))
    shares = np.array(
        [np.append(side.counts, side.counts.cumsum()) / (side.total or 1) for side in (one, other)]
    ).clip(1e-12, 1 - 1e-12)
    rows = np.array([[one.independent], [other.independent]])
    both = ((rows * shares).sum(axis=0) / rows.sum()).clip(1e-12, 1 - 1e-12)
    apart = shares * np.log(shares / both) + (1 - shares) * np.log((1 - shares) / (1 - both))
    found = 2 * (rows * apart).sum(axis=0)
    if blur := one.blur**2 + other.blur**2:
        noise = blur * (cells * (1 - both) ** 2 + (size - cells) * both**2)
        chance = (shares * (1 - shares) / rows).sum(axis=0)
        found = np.minimum(found, (shares[0] - shares[1]) ** 2 / (chance + noise + 1e-24))
    return math.sqrt(max(found.max(), 0))


def log_rate(one: Counted) -> float:
    """Of misses and hits. No hit counts as half of one, or as what the noise could hide."""
    rows = one.independent
    return math.log(max((one.shares[1] * rows + 0.5) / (rows + 1), one.blur))


def log_odds(one: Counted) -> float:
    return log_rate(one) - log_rate(one.part(slice(None, None, -1)))


def relative_change(now: Sequence[Counted], before: Sequence[Counted]) -> tuple[float, float]:
    """Each holds a group and the rest. The log of how the group's rate moved beside the rest's.

    With it, its deviations. Few hits are skewed, so the variance is taken halfway to the rates
    that no change would give.
    """
    sides, signs = [*now, *before], np.array([1, -1, -1, 1])
    logs = np.array([log_rate(one) for one in sides])
    rows, blurs = np.array([(one.independent, one.blur) for one in sides]).T

    def variances(rates: np.ndarray) -> np.ndarray:
        return (1 - rates).clip(1 / (rows + 1)) / (rates * rows) + (blurs / rates) ** 2

    change, own = float(signs @ logs), variances(np.exp(logs))
    halfway = np.exp(logs - signs * change * own / own.sum() / 2)
    return change, abs(change) / math.sqrt(variances(halfway).sum())
