"""A threshold for each group, after Hardt, Price and Srebro (2016).

It needs the group at decision time, which is unlawful in some uses.
"""

import numpy as np

from fedfair.evaluation.snapshot import STEPS_IN_LEVEL, take_snapshots
from fedfair.fairness.method import Method
from fedfair.federation.questions import Exchange
from fedfair.metrics.curve import flagged_by_cut, lowest_cut
from fedfair.models.model import Model
from fedfair.models.scorer import threshold_at


class Thresholds(Method):
    def finish(self, model: Model) -> Exchange[Model]:
        (constraint,) = self.job.constraints
        (snapshot,) = yield from take_snapshots(
            model.dataset, model.scorer, "validation", groupings=1
        )
        flagged = flagged_by_cut(snapshot.whole[constraint.grouping])
        compared = constraint.compared(flagged)
        totals, each = compared[:, 0], snapshot.per_negative
        aimed = flagged.sum(axis=1) if model.alert_rate else flagged[:, 0]
        share = model.alert_rate or model.fpr
        common = lowest_cut(aimed.sum(axis=0), share)
        counted = constraint.steerable(totals / each, compared[:, common] / each)

        def cuts_at(rate: float) -> np.ndarray:
            own = np.abs(compared - rate * totals[:, None]).argmin(axis=1)
            return np.where(counted, own, common)

        # The rate that all groups share is the one that gives the target FPR or alert rate overall.
        low, high = 0.0, 1.0
        for _ in range(20):
            middle = (low + high) / 2
            fits = aimed[np.arange(len(totals)), cuts_at(middle)].sum() <= share * aimed[:, 0].sum()
            low, high = (middle, high) if fits else (low, middle)
        return model.but(
            threshold=threshold_at(common * STEPS_IN_LEVEL),
            group_thresholds=tuple(threshold_at(int(cut) * STEPS_IN_LEVEL) for cut in cuts_at(low)),
        )
