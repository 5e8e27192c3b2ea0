"""The closed loop that steers the consortium's ratio to its target.

It is dual ascent on one constraint for each ordered pair of groups: log rate(a) − log rate(b) may
not exceed −log(target). A pair's multiplier rises while that is broken, falls when the loop has
overshot, and never goes below 0, so a model that is already fair is left alone.
"""

import numpy as np

from fedfair.evaluation.snapshot import Snapshot
from fedfair.metrics.constraint import Constraint

_FAR_OFF = 0.2
_TRUSTED_ERROR = 0.4
"""A gap with a larger standard error than this is partly put down to noise."""


class RatioLoop:
    def __init__(
        self, constraint: Constraint, groups: int, gain: float = 0.3, limit: float = 6
    ) -> None:
        self.constraint, self._gain, self._limit = constraint, gain, limit
        self._pairs = np.zeros((groups, groups))
        self._rounds_far_off = 0
        self.multipliers = np.zeros(groups)
        """λ for each group: positive where it is flagged too often, 0 where it is left alone."""

    def update(self, snapshot: Snapshot, lag: float = 0) -> None:
        """The model takes `lag` rounds to follow λ. Looking that far ahead damps swings."""
        excess, errors = self._excess(snapshot)
        # Among many groups some gap is large by chance, so each must be the surer.
        surety = max(1, np.log((excess > -1).any(axis=1).sum().clip(1)) ** 0.5)
        moving = (self._pairs > 0) | (excess > surety * errors)
        # A group in many pairs takes their mean step, not their sum.
        partners = (moving | moving.T).sum(axis=1)
        # A model that stays far off answers weakly to λ, so it gets larger steps.
        self._rounds_far_off = self._rounds_far_off + 1 if excess.max() > _FAR_OFF else 0
        gain = self._gain * np.clip(self._rounds_far_off / (10 + 4 * lag), 1, 2.5)
        steps = gain * excess.clip(-1, 1) / np.maximum.outer(partners, partners).clip(1)
        steps = np.where(moving, steps, 0)
        self._pairs = self._within_limit((self._pairs + steps).clip(0))
        ahead = self._within_limit((self._pairs + lag * steps).clip(0))
        self.multipliers = np.round(_by_group(ahead), 6)

    def _within_limit(self, pairs: np.ndarray) -> np.ndarray:
        return pairs * self._limit / max(np.ptp(_by_group(pairs)), self._limit)

    def shortfall(self, snapshot: Snapshot) -> float:
        """By how much the log ratio misses its target, or 0."""
        return float(self._excess(snapshot)[0].max(initial=0))

    def _excess(self, snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
        constraint = self.constraint.on(snapshot.curve)
        hits, totals = snapshot.rates(constraint)
        log_rates = np.log((hits + 0.5) / (totals + 0.5 / constraint.fpr))
        # A group that is flagged far more often than expected is known better than its size says.
        expected = np.maximum(totals * hits.sum() / totals.sum(), np.maximum(hits / 2, 1e-9))
        errors = np.sqrt(np.add.outer(1 / expected, 1 / expected))
        slack = -np.log(constraint.target) + (errors - _TRUSTED_ERROR).clip(0)
        counted = constraint.steerable(totals, hits)
        excess = np.subtract.outer(log_rates, log_rates) - slack
        return np.where(np.outer(counted, counted), excess, -1), errors


def _by_group(pairs: np.ndarray) -> np.ndarray:
    return (pairs.sum(axis=1) - pairs.sum(axis=0)) / 2
