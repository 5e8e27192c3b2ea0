"""What one model gives up against another, in positives missed or in negatives flagged."""

import numpy as np

from fedfair.evaluation.assessment import CountSteps, score_curve
from fedfair.evaluation.difference import tpr_difference
from fedfair.federation.questions import Exchange, together
from fedfair.metrics.curve import Curve
from fedfair.models.model import Model
from fedfair.report.results.study import Price


def price_of(model: Model, against: Model) -> Exchange[Price]:
    """On the test rows, with both thresholds set on them."""
    (cost, interval, _), own, other = yield from together(
        tpr_difference(against, model),
        *(score_curve(CountSteps(model=one, part="test")) for one in (model, against)),
    )
    extra = None
    if cost is not None and (caught := other.flagged[1, other.aimed_window(against)[1]]):
        share = caught / other.positives
        extra = _least_fpr(own, share) - _least_fpr(other, share)
    return {"cost": cost, "cost_interval": interval, "extra_fpr": extra}


def _least_fpr(curve: Curve, tpr: float) -> float:
    """At the highest cut that catches this share."""
    cut = np.flatnonzero(curve.flagged[1] / curve.positives >= tpr)[-1]
    return float(curve.flagged[0, cut] / curve.negatives)
