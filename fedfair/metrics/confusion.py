"""Rows by group, label and flag. They add, and every figure of every command comes from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.metrics.curve import flagged_by_cut
from fedfair.metrics.evidence import MIN_EXPECTED_FLAGS, large_enough, stands_out
from fedfair.metrics.intervals import Interval, ratio_interval, tpr_interval, wilson

Rate: TypeAlias = Literal["tpr", "fpr", "precision", "recall", "f1", "accuracy", "selection_rate"]
RATES: tuple[Rate, ...] = get_args(Rate)
MIN_GROUP = 30
_TERMS: dict[Rate, tuple[tuple[int, ...], tuple[int, ...]]] = {
    "tpr": ((0, 0, 0, 1), (0, 0, 1, 1)),
    "fpr": ((0, 1, 0, 0), (1, 1, 0, 0)),
    "precision": ((0, 0, 0, 1), (0, 1, 0, 1)),
    "recall": ((0, 0, 0, 1), (0, 0, 1, 1)),
    "f1": ((0, 0, 0, 2), (0, 1, 1, 2)),
    "accuracy": ((1, 0, 0, 1), (1, 1, 1, 1)),
    "selection_rate": ((0, 1, 0, 1), (1, 1, 1, 1)),
}
"""Each rate's numerator and denominator, in the counts of TN, FP, FN and TP."""
_HITS_TO_TRUST = 4


class Estimate(NamedTuple):
    value: float | None
    interval: Interval | None = None
    unknown_because: str | None = None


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


class Clusters(NamedTuple):
    """How rows hang together by customer: for each group, and last for all rows."""

    customers: np.ndarray
    products: np.ndarray
    """The sums over customers of the products of their counts of TN, FP, FN and TP."""


@dataclass(frozen=True)
class Confusion:
    totals: np.ndarray
    """Groups by labels."""
    flagged: np.ndarray
    nearby: np.ndarray | None = None
    """Where the threshold was set on these rows: `flagged` at a higher FPR, and at a lower one."""
    is_group: np.ndarray | bool = True
    """False for the rows whose group is unknown. They are reported, and stay out of every ratio."""
    clusters: Clusters | None = None
    noise: float = 0
    """The standard deviation of what privacy added to each count of TN, FP, FN and TP."""
    labels_apart: bool = False
    """Whether a customer counts once for each label, so that no rate may mix the two."""
    weighted: bool = False
    """Whether the counts are sums of weights. Then `clusters` or `scales` tell of the real rows."""
    scales: np.ndarray | None = None
    """For noisy counts of weights: each label's mean weight, and its `Weights.spreads`."""

    @classmethod
    def at(cls, counts: np.ndarray, *cuts: int, **known: Any) -> "Confusion":
        """From rows by group, label and level of score. Give one cut, or a `Curve.window`."""
        flagged = np.moveaxis(flagged_by_cut(counts)[..., list(cuts)], -1, 0)
        nearby = flagged[::2] if cuts[1:] else None
        return cls(counts.sum(axis=-1), flagged[len(cuts) // 2], nearby, **known)

    def __add__(self, other: "Confusion") -> "Confusion":
        nearby = None if self.nearby is None or other.nearby is None else self.nearby + other.nearby
        clusters = (
            self.clusters
            and other.clusters
            and Clusters(*map(np.add, self.clusters, other.clusters))
        )
        totals, flagged = self.totals + other.totals, self.flagged + other.flagged
        return Confusion(
            totals, flagged, nearby, self.is_group, clusters or None, weighted=self.weighted
        )

    @cached_property
    def overall(self) -> "Confusion":
        """All rows as one group."""
        return replace(
            self,
            totals=self.totals.sum(axis=0, keepdims=True),
            flagged=self.flagged.sum(axis=0, keepdims=True),
            nearby=None if self.nearby is None else self.nearby.sum(axis=1, keepdims=True),
            is_group=True,
            clusters=self.clusters and Clusters(*(sums[[-1, -1]] for sums in self.clusters)),
            noise=self.noise * np.count_nonzero(self.rows) ** 0.5,
        )

    @cached_property
    def rows(self) -> np.ndarray:
        return self.totals.sum(axis=1)

    @property
    def customers(self) -> np.ndarray:
        if self.scales is not None:
            return self.totals @ (1 / self.scales[0])
        return self.clusters.customers[:-1] if self.clusters else self.rows

    def fraction(self, rate: Rate) -> tuple[np.ndarray, np.ndarray]:
        """The rate's numerator and denominator in each group."""
        hits, totals = np.array(_TERMS[rate]) @ self._outcomes.T
        if self.labels_apart and rate not in ("tpr", "fpr", "recall"):
            return 0 * hits, 0 * totals
        return hits, totals

    def effective(self, rate: Rate) -> tuple[np.ndarray, np.ndarray]:
        """As `fraction`, in as many independent rows as would tell as much."""
        hits, totals = self.fraction(rate)
        effects = self._design_effects(rate)[:-1]
        return hits / effects, totals / effects

    def rate(self, rate: Rate, group: int = 0) -> Estimate:
        hits, total = (float(counts[group]) for counts in self.fraction(rate))
        if not total:
            return Estimate(None)
        effect = self._design_effects(rate)[group]
        interval = wilson(hits / effect, total / effect)
        if rate == "f1":  # It is no proportion, but 2J / (1 + J) of one: TP / (TP + FP + FN).
            low, high = wilson(hits / 2 / effect, (total - hits / 2) / effect) or (0, 1)
            interval = 2 * low / (1 + low), 2 * high / (1 + high)
        elif rate in ("tpr", "recall") and self.nearby is not None:
            # The threshold rests on the negatives of all groups.
            window = np.insert(self.nearby, 1, self.flagged, axis=0)
            moving = np.column_stack([window[..., 0].sum(axis=1), window[:, group, 1]])
            effects = np.array([self._design_effects("fpr")[-1], effect])
            totals = np.array([self.totals[:, 0].sum(), total])
            interval = tpr_interval(moving / effects, totals / effects)
        return Estimate(hits / total, interval)

    def known(self, rate: Rate, floor: Floor) -> np.ndarray:
        """For each group, whether this rate rests on enough evidence to be shown."""
        hits, totals = self.effective(rate)
        if floor.min_group:
            return totals > 0
        known = totals >= MIN_EXPECTED_FLAGS
        if rate == "fpr":
            known &= totals * self._usual(rate, floor) >= MIN_EXPECTED_FLAGS - 1e-9
        return known | stands_out(hits, totals)

    def counted(self, rate: Rate, floor: Floor) -> np.ndarray:
        """For each group, whether this rate counts in its ratio and its range."""
        hits, totals = (counts * self.is_group for counts in self.effective(rate))
        if floor.min_group:
            return (totals > 0) & (self.customers >= floor.min_group)
        expected = (totals >= MIN_EXPECTED_FLAGS) & (self.customers >= MIN_GROUP)
        if rate in ("fpr", "selection_rate"):
            expected &= large_enough(totals, self._usual(rate, floor))
        return expected | (stands_out(hits, totals) & (self.customers >= MIN_ROWS_TO_NAME))

    def ratio(self, rate: Rate, floor: Floor, *, interval: bool = True) -> Estimate:
        """The lowest rate over the highest, among the groups that count."""
        counted = self.counted(rate, floor)
        if merged := self._with_small_as_one(rate, floor, counted):
            return merged.ratio(rate, floor, interval=interval)
        hits, totals = (counts[counted] for counts in self.fraction(rate))
        if rate != "accuracy" and self.rows.any() and not self.flagged.any():
            return Estimate(None, None, "nobody was flagged")
        if len(totals) < 2:
            return Estimate(None, None, "not enough data: fewer than two groups are large enough")
        if not hits.any():
            return Estimate(None, None, "the rate is 0 in every group that counts")
        slopes, rates = None, hits / totals
        if not interval:
            return Estimate(float(rates.min() / rates.max()))
        if rate == "fpr" and self.nearby is not None:
            moved = (self.nearby[0] - self.nearby[1])[counted, 0]
            slopes = moved / totals / (moved.sum() / totals.sum()) if moved.any() else None
        hits, totals = (counts[counted] for counts in self.effective(rate))
        return Estimate(float(rates.min() / rates.max()), ratio_interval(hits, totals, slopes))

    def range(self, rate: Rate, floor: Floor) -> float | None:
        """The highest rate less the lowest, among the groups that count."""
        hits, totals = (counts[self.counted(rate, floor)] for counts in self.fraction(rate))
        return float(np.ptp(hits / totals)) if len(totals) > 1 else None

    def worst_accuracy(self) -> float | None:
        """Among the groups that are large enough to name."""
        named = (self.customers >= MIN_ROWS_TO_NAME) & self.is_group
        hits, totals = (counts[named] for counts in self.fraction("accuracy"))
        return float((hits / totals).min()) if totals.any() else None

    def _with_small_as_one(
        self, rate: Rate, floor: Floor, counted: np.ndarray
    ) -> "Confusion | None":
        """Groups that are each too small to judge count as one, if together they stand out."""
        small = ~counted & self.is_group & (self.rows > 0)
        if small.sum() < 2 or floor.min_group:
            return None

        def merged(table: np.ndarray) -> np.ndarray:
            return np.concatenate([table[small].sum(axis=0, keepdims=True), table[counted]])

        clusters = self.clusters and Clusters(
            *(np.concatenate([merged(sums[:-1]), sums[-1:]]) for sums in self.clusters)
        )
        nearby = None if self.nearby is None else np.array([merged(one) for one in self.nearby])
        result = replace(
            self,
            totals=merged(self.totals),
            flagged=merged(self.flagged),
            nearby=nearby,
            is_group=True,
            clusters=clusters,
            noise=self.noise * small.sum() ** 0.5,
        )
        return result if stands_out(*result.effective(rate))[0] else None

    @cached_property
    def _outcomes(self) -> np.ndarray:
        return np.stack([self.totals - self.flagged, self.flagged], axis=-1).reshape(-1, 4)

    def _usual(self, rate: Rate, floor: Floor) -> float:
        hits, totals = self.fraction(rate)
        return max(floor.fpr, hits.sum() / max(totals.sum(), 1))

    def _design_effects(self, rate: Rate) -> np.ndarray:
        """For each group and for all rows: the rate's variance, over that on independent rows.

        A few hits show little of how they cluster, so a group leans on all rows, and those on the
        worst case, in which a customer's rows all fare alike.
        """
        if not (self.clusters or self.noise):
            return np.ones(len(self.totals) + 1)
        each, spreads = np.ones((2, 4)) if self.scales is None else self.scales.repeat(2, axis=1)
        outcomes = np.vstack([self._outcomes, self._outcomes.sum(axis=0)]) + each * self.noise / 2
        above, below = np.array(_TERMS[rate])
        totals = (outcomes @ below).clip(1e-9)
        residuals = above - np.outer(outcomes @ above / totals, below)
        independent = (residuals**2 * outcomes).sum(axis=1)
        if not self.clusters:  # Noisy counts weigh each customer once, so only the noise is left.
            cells = np.append(np.ones(len(self.totals)), np.count_nonzero(self.rows))
            sampling = (residuals**2 * outcomes * each * spreads).sum(axis=1)
            return (sampling + cells * self.noise**2 * (residuals**2 @ each**2)) / independent
        spread = np.einsum("gi,gij,gj->g", residuals, self.clusters.products, residuals)
        worst = np.einsum("i,gij,j->g", below, self.clusters.products, below) / totals
        overall = (spread[-1] + worst[-1]) / (independent[-1] + 1)
        if self.weighted:  # A group of heavy rows has the fewer of them.
            overall = overall * worst / max(worst[-1], 1e-9)
        prior = np.minimum(overall, worst)
        weight = _HITS_TO_TRUST * prior
        effects = (spread + weight * prior) / (independent + weight).clip(1e-9)
        return np.where(worst > 0, effects, 1).clip(min=np.minimum(worst, 1).clip(1e-9))
