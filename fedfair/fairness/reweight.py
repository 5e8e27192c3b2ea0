"""Reweighting in a closed loop, after Kamiran and Calders (2012) and Jiang and Nachum (2020).

A group that is flagged too often has its negatives weighted up and its positives down. The saved
model needs no group to decide.
"""

from typing import Any

import numpy as np

from fedfair.data.dataset import Part
from fedfair.evaluation.snapshot import Snapshot
from fedfair.fairness.loop import RatioLoop
from fedfair.fairness.method import Job, Method, Weighting

_POSITIVE_SHARE = 1
_GAIN = 0.3
_PENALTY = 0.5


class GroupWeights(Weighting):
    table: np.ndarray
    """Groups by labels."""

    def weights(self, part: Part) -> np.ndarray:
        return self.table.astype(np.float32).take(part.cells)


class Reweight(Method):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.loop = RatioLoop(job.options, job.dataset.layout.group_count, _GAIN)

    def weighting(self) -> Weighting | None:
        multipliers, counts = self.loop.multipliers, self.job.counts[0]
        if not multipliers.any():
            return None
        table = np.exp(np.outer(multipliers, [1, -_POSITIVE_SHARE]))
        # Each label keeps its total weight, so that the loop moves the groups and not the prior.
        table *= counts.sum(axis=0) / (table * counts).sum(axis=0)
        return GroupWeights(table=table.astype(np.float32))

    def steer(self, snapshot: Snapshot) -> dict[str, Any]:
        self.loop.update(snapshot)
        return {"lambda": float(np.ptp(self.loop.multipliers))}

    def penalty(self, snapshot: Snapshot) -> float:
        return _PENALTY * self.loop.shortfall(snapshot)
