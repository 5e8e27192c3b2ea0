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
    if cost is not None and (caught := other.flagged[1, other.cut(against.fpr)]):
        extra = (_fewest_wrong(own, caught) - _fewest_wrong(other, caught)) / own.negatives
    return {"cost": cost, "cost_interval": interval, "extra_fpr": extra}


def _fewest_wrong(curve: Curve, caught: float) -> float:
    """The negatives flagged at the highest cut that catches so many."""
    return float(curve.flagged[0, np.flatnonzero(curve.flagged[1] >= caught)[-1]])
