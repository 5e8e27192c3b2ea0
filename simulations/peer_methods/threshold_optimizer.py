"""Fairlearn's ThresholdOptimizer on the tuned XGBoost. It needs the group to decide.

It cannot be asked for 5% FPR. It maximises accuracy, so one label's validation rows are repeated,
as often as brings its validation FPR nearest to 5%.
"""

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.frozen import FrozenEstimator

from simulations.peer_methods import pooled_xgboost
from simulations.peer_methods.rows import threshold
from simulations.studies import FPR


class _Float64(FrozenEstimator):
    """With pandas 3, ThresholdOptimizer fails on XGBoost's float32 scores."""

    def predict_proba(self, matrix):
        return self.estimator.predict_proba(matrix).astype(np.float64)


def run(rows):
    model, validation = _Float64(pooled_xgboost.tuned(rows.pooled or rows)), rows.validation
    labels = validation.labels
    cut = threshold(pooled_xgboost.score(model, validation.matrix), labels)

    def fitted(odds):
        at = np.concatenate(
            [
                np.resize(np.flatnonzero(labels == label), int((labels == label).sum() * repeats))
                for label, repeats in enumerate([max(odds, 1), max(1 / odds, 1)])
            ]
        )
        return ThresholdOptimizer(
            estimator=model, constraints="false_positive_rate_parity", prefit=True
        ).fit(validation.matrix[at], labels[at], sensitive_features=validation.group(0)[at])

    def flags(optimizer, part):
        given = {"sensitive_features": part.group(0), "random_state": rows.seed}
        return optimizer.predict(part.matrix, **given) == 1

    optimizers = (fitted(cut / (1 - cut) * k) for k in rows.budget([1, 0.85, 0.7, 0.55, 0.4, 1.2]))
    best = min(optimizers, key=lambda one: abs(flags(one, validation)[labels == 0].mean() - FPR))
    yield "equal FPR", flags(best, rows.test)
