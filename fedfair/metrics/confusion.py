"""Rows by group, label and flag. They add, and every figure of every command comes from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.metrics.curve import flagged_by_cut
from fedfair.metrics.intervals import Interval, ratio_interval, tpr_interval, wilson

Rate: TypeAlias = Literal["tpr", "fpr", "precision", "recall", "f1", "accuracy", "selection_rate"]
RATES: tuple[Rate, ...] = get_args(Rate)
MIN_EXPECTED_FLAGS = 5
MIN_GROUP = 30


class Estimate(NamedTuple):
    value: float | None
    interval: Interval | None = None
    unknown_because: str | None = None


def large_enough(totals: np.ndarray, fpr: float) -> np.ndarray:
    """Whether so many rows expect enough flags for a ratio."""
    return totals * fpr >= MIN_EXPECTED_FLAGS - 1e-9


@dataclass(frozen=True)
class Floor:
    """Which groups' rates rest on enough rows."""

    fpr: float
    """The rate at which false positives are expected."""
    min_group: int | None = None
    """The user's own rule: every rate of a group with so many rows counts."""

    @property
    def rows_to_show(self) -> int:
        return min(self.min_group or MIN_GROUP, MIN_ROWS_TO_NAME)


@dataclass(frozen=True)
class Confusion:
    totals: np.ndarray
    """Groups by labels."""
    flagged: np.ndarray
    nearby: np.ndarray | None = None
    """Where the threshold was set on these rows: `flagged` at a higher FPR, and at a lower one."""

    @classmethod
    def at(cls, counts: np.ndarray, *cuts: int) -> "Confusion":
        """From rows by group, label and level of score. Give one cut, or a `Curve.window`."""
        flagged = np.moveaxis(flagged_by_cut(counts)[..., list(cuts)], -1, 0)
        return cls(counts.sum(axis=-1), flagged[len(cuts) // 2], flagged[::2] if cuts[1:] else None)

    def __add__(self, other: "Confusion") -> "Confusion":
        nearby = None if self.nearby is None or other.nearby is None else self.nearby + other.nearby
        return Confusion(self.totals + other.totals, self.flagged + other.flagged, nearby)

    @cached_property
    def overall(self) -> "Confusion":
        """All rows as one group."""
        counts = self.totals, self.flagged, self.nearby
        return Confusion(*(c if c is None else c.sum(axis=-2, keepdims=True) for c in counts))  # type: ignore[arg-type]

    @cached_property
    def rows(self) -> np.ndarray:
        return self.totals.sum(axis=1)

    @cached_property
    def fractions(self) -> dict[Rate, tuple[np.ndarray, np.ndarray]]:
        """Each rate's numerator and denominator in each group."""
        (negatives, positives), (false, true) = self.totals.T, self.flagged.T
        return {
            "tpr": (true, positives),
            "fpr": (false, negatives),
            "precision": (true, true + false),
            "recall": (true, positives),
            "f1": (2 * true, true + false + positives),
            "accuracy": (true + negatives - false, self.rows),
            "selection_rate": (true + false, self.rows),
        }

    def rate(self, rate: Rate, group: int = 0) -> Estimate:
        hits, total = (float(counts[group]) for counts in self.fractions[rate])
        if not total:
            return Estimate(None)
        interval = wilson(hits, total)
        if rate == "f1":  # It is no proportion, but 2J / (1 + J) of one: TP / (TP + FP + FN).
            low, high = wilson(hits / 2, total - hits / 2) or (0, 1)
            interval = 2 * low / (1 + low), 2 * high / (1 + high)
        elif rate in ("tpr", "recall") and self.nearby is not None:
            # The threshold rests on the negatives of all groups.
            window = np.insert(self.nearby, 1, self.flagged, axis=0)
            moving = np.column_stack([window[..., 0].sum(axis=1), window[:, group, 1]])
            interval = tpr_interval(moving, np.array([self.totals[:, 0].sum(), total]))
        return Estimate(hits / total, interval)

    def known(self, rate: Rate, floor: Floor) -> np.ndarray:
        """For each group, whether this rate rests on enough rows to be shown."""
        hits, totals = self.fractions[rate]
        if floor.min_group:
            return totals >= 1
        known = totals >= MIN_EXPECTED_FLAGS
        if rate == "fpr":
            known &= large_enough(totals, max(floor.fpr, hits.sum() / max(totals.sum(), 1)))
        return known

    def counted(self, rate: Rate, floor: Floor) -> np.ndarray:
        """For each group, whether this rate counts in its ratio and its range."""
        return self.known(rate, floor) & (self.rows >= (floor.min_group or MIN_GROUP))

    def ratio(self, rate: Rate, floor: Floor, *, interval: bool = True) -> Estimate:
        """The lowest rate over the highest, among the groups that count."""
        counted = self.counted(rate, floor)
        hits, totals = (counts[counted] for counts in self.fractions[rate])
        if rate != "accuracy" and self.rows.any() and not self.flagged.any():
            return Estimate(None, None, "nobody was flagged")
        if len(totals) < 2:
            return Estimate(None, None, "not enough data: fewer than two groups are large enough")
        if not hits.any():
            return Estimate(None, None, "the rate is 0 in every group that counts")
        slopes, rates = None, hits / totals
        if rate == "fpr" and self.nearby is not None:
            moved = (self.nearby[0] - self.nearby[1])[counted, 0]
            slopes = moved / totals / (moved.sum() / totals.sum()) if moved.any() else None
        value = float(rates.min() / rates.max())
        return Estimate(value, ratio_interval(hits, totals, slopes) if interval else None)

    def range(self, rate: Rate, floor: Floor) -> float | None:
        """The highest rate less the lowest, among the groups that count."""
        hits, totals = (counts[self.counted(rate, floor)] for counts in self.fractions[rate])
        return float(np.ptp(hits / totals)) if len(totals) > 1 else None

    def worst_accuracy(self) -> float | None:
        """Among the groups that are large enough to name."""
        hits, totals = (c[self.rows >= MIN_ROWS_TO_NAME] for c in self.fractions["accuracy"])
        return float((hits / totals).min()) if len(totals) else None
