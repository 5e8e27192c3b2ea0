"""The ROC curve, from counts of negatives and positives at each distinct score."""

from functools import cached_property
from typing import Protocol

import numpy as np

from fedfair.metrics.intervals import Interval, Z

_LEAST_FPR = 1e-4


class Aim(Protocol):
    """Where a threshold is to lie: at `alert_rate` of all rows, or else at `fpr`."""

    @property
    def fpr(self) -> float: ...
    @property
    def alert_rate(self) -> float | None: ...


class Curve:
    """`counts` is labels by levels, lowest score first. A cut flags its level and all above it."""

    def __init__(self, counts: np.ndarray, sizes: np.ndarray | None = None) -> None:
        """Where `counts` are weights, `sizes` has the rows of each label that tell as much."""
        self.counts, totals = counts, counts.sum(axis=1)
        self.negatives, self.positives = totals.tolist()
        self.sizes = totals if sizes is None else sizes

    @cached_property
    def flagged(self) -> np.ndarray:
        """Labels by cuts."""
        return flagged_by_cut(self.counts)

    def cut(self, fpr: float) -> int:
        """The lowest cut at a row's score whose FPR is at most `fpr`, or the one above all rows."""
        lowest = lowest_cut(self.flagged[0], fpr)
        occupied = np.flatnonzero(self.counts[:, lowest:].any(axis=0))
        return lowest + int(occupied[0]) if len(occupied) else lowest

    def window(self, fpr: float) -> list[int]:
        """The cuts at a higher FPR, at `fpr` and at a lower one, which show how rates move."""
        return [self.cut(share) for share in window_rates(fpr)]

    def aimed_window(self, aim: Aim) -> list[int]:
        if not aim.alert_rate:
            return self.window(aim.fpr)
        return Curve(np.array([self.counts.sum(axis=0), 0 * self.counts[1]])).window(aim.alert_rate)

    def fpr_at(self, aim: Aim) -> float:
        """An alert rate as the FPR that it means for these scores. Tied rows count in part."""
        if not aim.alert_rate:
            return aim.fpr
        alerts, false = self.flagged.sum(axis=0)[::-1], self.flagged[0, ::-1]
        fpr = np.interp(aim.alert_rate * alerts[-1], alerts, false) / max(false[-1], 1e-9)
        return float(np.clip(fpr, _LEAST_FPR, 1 - _LEAST_FPR))

    def auc(self) -> float | None:
        if not (self.negatives and self.positives):
            return None
        return float(self.counts[1] @ self._placements[1] / self.positives)

    def auc_variance(self) -> float:
        """DeLong's."""
        totals = np.array([self.negatives, self.positives])
        return float((self.counts * self.influences**2).sum(axis=1) @ (totals / (self.sizes - 1)))

    def auc_interval(self, variance: float | None = None) -> Interval | None:
        """On the logit scale, with DeLong's variance unless one is given."""
        auc = self.auc()
        if auc is None or self.sizes.min() < 2:
            return None
        variance = variance or self.auc_variance()
        if not 0 < auc < 1:
            doubt = min(1, 3 / float(self.sizes.min()))  # The rule of three.
            return (1 - doubt, 1.0) if auc else (0.0, doubt)
        reach = Z * np.sqrt(variance) / (auc * (1 - auc))
        low, high = 1 / (1 + (1 - auc) / auc * np.exp([reach, -reach]))
        return float(low), float(high)

    @property
    def influences(self) -> np.ndarray:
        """Labels by levels: how far one such row moves the AUC."""
        return (np.array(self._placements) - self.auc()) / self.counts.sum(axis=1, keepdims=True)

    @cached_property
    def _placements(self) -> tuple[np.ndarray, np.ndarray]:
        """For a negative and a positive in each level, the share of the others that it beats."""
        above = self.flagged[:, :-1] - self.counts / 2
        return above[1] / self.positives, 1 - above[0] / self.negatives


def lowest_cut(flagged: np.ndarray, fpr: float) -> int:
    """From the negatives flagged at each cut: the first that flags at most `fpr` of them."""
    return int(np.argmax(flagged / max(flagged[0], 1) <= fpr))


def window_rates(fpr: float) -> tuple[float, float, float]:
    reach = 0.4 * min(fpr, 1 - fpr)
    return fpr + reach, fpr, fpr - reach


def flagged_by_cut(counts: np.ndarray) -> np.ndarray:
    """Along the last axis, the rows at or above each level, and then 0."""
    flagged = np.zeros((*counts.shape[:-1], counts.shape[-1] + 1), counts.dtype)
    np.cumsum(counts[..., ::-1], axis=-1, out=flagged[..., -2::-1])
    return flagged
