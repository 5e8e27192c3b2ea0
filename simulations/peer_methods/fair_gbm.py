"""FairGBM on the tuned LightGBM's settings, traced by its tolerance for the FPR difference.

Six settings of its own are tried with no tolerance, and the best on the validation rows is kept.
"""

import fairgbm

from fedfair.metrics.verdict import FAIR_RATIO
from simulations.peer_methods import pooled_lightgbm
from simulations.peer_methods.frontier import rates
from simulations.peer_methods.rows import threshold

TOLERANCES = [0.02, 0.008]
_PRICE_OF_RATIO = 0.3
"""In TPR, for each unit by which the ratio is short of 0.8."""


def run(rows):
    plain, train, validation = pooled_lightgbm.tuned(rows), rows.train, rows.validation
    yield "plain", plain.predict(rows.test.matrix)

    def fitted(setting):
        parameters = {name: plain.params[name] for name in ("num_leaves", "feature_fraction")}
        parameters |= pooled_lightgbm.FIXED | {"seed": rows.seed, "constraint_type": "FPR"}
        parameters |= {"objective": "constrained_cross_entropy", **setting}
        data = fairgbm.Dataset(train.matrix, train.labels, constraint_group=train.group(0))
        return fairgbm.train(parameters, data, plain.best_iteration)

    def merit(model):
        scores = model.predict(validation.matrix)
        flags = scores > threshold(scores, validation.labels)
        (tpr,), _, (quotient,) = rates(flags[None], validation.labels, validation.group(0))
        return tpr - _PRICE_OF_RATIO * max(0, FAIR_RATIO - min(quotient, 1 / quotient))

    cut = threshold(plain.predict(validation.matrix), validation.labels)
    settings = [
        {"multiplier_learning_rate": rate, "score_threshold": at, "constraint_fpr_tolerance": 0}
        for rate in (0.1, 1, 10)
        for at in (cut, 0.5)
    ]
    tried = ((setting, fitted(setting)) for setting in rows.budget(settings))
    setting, strictest = max(tried, key=lambda pair: merit(pair[1]))
    for tolerance in [] if rows.strictest else TOLERANCES:
        model = fitted(setting | {"constraint_fpr_tolerance": tolerance})
        yield f"tolerance {tolerance}", model.predict(rows.test.matrix)
    yield "tolerance 0", strictest.predict(rows.test.matrix)
