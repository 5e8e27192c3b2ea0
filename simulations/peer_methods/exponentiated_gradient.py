"""Fairlearn's ExponentiatedGradient around XGBoost, traced by its bound on the FPR difference.

Its costs are set so that it decides near 5% FPR. Its own flags are random draws among its members,
which hit no exact FPR, so the score here is the members' weighted mean.
"""

from fairlearn.reductions import ErrorRate, ExponentiatedGradient, FalsePositiveRateParity
from xgboost import XGBClassifier

from simulations.peer_methods import pooled_xgboost
from simulations.peer_methods.pooled_xgboost import score
from simulations.peer_methods.rows import threshold

BOUNDS = [0.01, 0.004, 0.0]
_ITERATIONS = 6
_SHORTER = 2.5
"""It fits dozens of models for a setting, so each has fewer trees, at a higher rate."""


def run(rows):
    tuned, train, test = pooled_xgboost.tuned(rows), rows.train, rows.test
    learner = XGBClassifier(**tuned.get_params()).set_params(
        n_estimators=int(tuned.best_iteration / _SHORTER) + 1,
        learning_rate=tuned.learning_rate * _SHORTER,
        early_stopping_rounds=None,
    )
    yield "plain", score(learner.fit(train.matrix, train.labels), test.matrix)

    cut = threshold(score(learner, rows.validation.matrix), rows.validation.labels)
    for bound in BOUNDS[-1:] if rows.quick or rows.strictest else BOUNDS:
        reduction = ExponentiatedGradient(
            learner,
            FalsePositiveRateParity(difference_bound=bound),
            objective=ErrorRate(costs={"fp": cut, "fn": 1 - cut}),
            max_iter=2 if rows.quick else _ITERATIONS,
        ).fit(train.matrix, train.labels, sensitive_features=train.group(0))
        members = reduction.weights_[reduction.weights_ > 0].items()
        scores = sum(weight * score(reduction.predictors_[i], test.matrix) for i, weight in members)
        yield f"bound {bound}", scores
