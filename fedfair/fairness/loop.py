"""The closed loop that steers the consortium's ratio to its target.

It is dual ascent on one constraint for each ordered pair of groups: log rate(a) − log rate(b) may
not exceed −log(target). A pair's multiplier rises while that is broken, falls when the loop has
overshot, and never goes below 0, so a model that is already fair is left alone.
"""

import numpy as np

from fedfair.evaluation.metrics import large_enough
from fedfair.evaluation.snapshot import Snapshot
from fedfair.options import Options

_TRUSTED_ERROR = 0.2
"""A gap with a larger standard error than this is partly put down to noise."""


class RatioLoop:
    def __init__(self, options: Options, groups: int, gain: float = 0.3, limit: float = 6) -> None:
        self._options, self._gain, self._limit = options, gain, limit
        self._pairs = np.zeros((groups, groups))

    @property
    def multipliers(self) -> np.ndarray:
        """λ for each group: positive where it is flagged too often, and 0 where it is left alone."""
        return (self._pairs.sum(axis=1) - self._pairs.sum(axis=0)) / 2

    def update(self, snapshot: Snapshot) -> None:
        excess, errors = self._excess(snapshot)
        moving = (self._pairs > 0) | (excess > errors)
        # A group in many pairs takes their mean step, not their sum.
        partners = (moving | moving.T).sum(axis=1)
        steps = self._gain * excess.clip(-1, 1) / np.maximum.outer(partners, partners).clip(1)
        pairs = np.where(moving, self._pairs + steps, 0).clip(0)
        self._pairs = np.round(pairs, 6)
        if (spread := np.ptp(self.multipliers)) > self._limit:
            self._pairs *= self._limit / spread

    def shortfall(self, snapshot: Snapshot) -> float:
        """By how much the log ratio misses its target, or 0."""
        return float(self._excess(snapshot)[0].max(initial=0))

    def _excess(self, snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
        options = self._options
        hits, totals = snapshot.rates(options.fpr, options.constraint)
        log_rates = np.log((hits + 0.5) / (totals + 0.5 / options.fpr))
        expected = np.maximum(totals * hits.sum() / totals.sum(), 1e-9)
        errors = np.sqrt(np.add.outer(1 / expected, 1 / expected))
        slack = -np.log(options.target_ratio) + 2 * (errors - _TRUSTED_ERROR).clip(0)
        counted = large_enough(totals, options.fpr)
        excess = np.subtract.outer(log_rates, log_rates) - slack
        return np.where(np.outer(counted, counted), excess, -1), errors
