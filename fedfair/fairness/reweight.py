"""Reweighting in a closed loop, after Kamiran and Calders (2012) and Jiang and Nachum (2020).

A group that is flagged too often has its negatives weighted up and its positives down. The saved
model needs no group to decide.
"""

from functools import reduce
from typing import Any

import numpy as np

from fedfair.evaluation.snapshot import Snapshot
from fedfair.fairness.loop import RatioLoop
from fedfair.fairness.method import Job, Method, Weighting
from fedfair.schema.part import Part

_GAIN, _LIMIT = 0.35, 8
_POSITIVE_SHARE = 0.5
"""Weighting negatives alone is optimal in theory, but runs out of reach where proxies are weak."""
_NEAR_MISS, _NEAR_PRICE, _FAR_PRICE = 0.09, 0.17, 2.0
"""A round just short of the target is kept if the last step costs much; one far short never is."""


class GroupWeights(Weighting):
    table: np.ndarray
    """Groups by labels."""
    grouping: int = 0

    def weights(self, part: Part) -> np.ndarray:
        return self.table.astype(np.float32).take(part.group_and_label(self.grouping))


class Product(Weighting):
    factors: tuple[Weighting, ...]

    def weights(self, part: Part) -> np.ndarray:
        return reduce(np.multiply, (factor.weights(part) for factor in self.factors))


class Reweight(Method):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        sizes = job.dataset.schema.sizes
        self.loops = [RatioLoop(one, sizes[one.grouping], _GAIN, _LIMIT) for one in job.constraints]

    def weighting(self) -> Weighting | None:
        factors = tuple(self._weights(loop) for loop in self.loops if loop.multipliers.any())
        return Product(factors=factors) if factors else None

    def steer(self, snapshot: Snapshot) -> dict[str, Any]:
        for loop in self.loops:
            loop.update(snapshot, self.job.lag)
        return {"lambda": max(float(np.ptp(loop.multipliers)) for loop in self.loops)}

    def penalty(self, snapshot: Snapshot) -> float:
        shortfalls = [loop.shortfall(snapshot) for loop in self.loops]
        return sum(_NEAR_PRICE * one + _FAR_PRICE * max(0, one - _NEAR_MISS) for one in shortfalls)

    def _weights(self, loop: RatioLoop) -> GroupWeights:
        grouping = loop.constraint.grouping
        counts = self.job.group_counts[grouping][0]
        table = np.exp(np.outer(loop.multipliers, [1, -_POSITIVE_SHARE]))
        # Each label keeps its total weight, so that the loop moves the groups and not the prior.
        table *= counts.sum(axis=0) / (table * counts).sum(axis=0)
        return GroupWeights(table=table.astype(np.float32), grouping=grouping)
