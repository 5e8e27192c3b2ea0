"""How much more one model catches than another, on the same rows and at the same FPR.

Two models make mostly the same mistakes, so the interval comes from the rows on which they differ.
"""

import numpy as np

from fedfair.data.sites import Site
from fedfair.evaluation.assessment import (
    CountSteps,
    score_curve,
    sum_squares,
    variance_from,
    window_steps,
)
from fedfair.federation.questions import Exchange, Question, Sums, together
from fedfair.metrics.confusion import Estimate
from fedfair.metrics.intervals import Z
from fedfair.models.model import Model
from fedfair.models.scorer import grid_steps
from fedfair.schema.rows import PartName


class SumDisagreements(Question, family="evaluation"):
    models: tuple[Model, Model]
    part: PartName
    cuts: tuple[int, int]
    moves: np.ndarray
    """How far a row moves each model's TPR: by label, and whether that model flags it."""

    def answer(self, site: Site) -> Sums:
        moved = []
        for model, cut, moves in zip(self.models, self.cuts, self.moves, strict=True):
            part = model.dataset.part(site, self.part)
            flags = (grid_steps(model.decision_margins(part)) >= cut).astype(np.intp)
            moved.append(part.weighted(moves[part.labels, flags]))
        return sum_squares(moved[0] - moved[1], part)


def tpr_difference(first: Model, second: Model, part: PartName = "test") -> Exchange[Estimate]:
    """The first's TPR less the second's, each with its threshold set on these rows."""
    curves = yield from together(
        *(score_curve(CountSteps(model=one, part=part)) for one in (first, second))
    )
    if not (curves[0].positives and curves[0].negatives):
        return Estimate(None, None, "not enough data")
    windows = [window_steps(curve, first) for curve in curves]
    moves, flagged = [], np.arange(2)
    for curve, window in zip(curves, windows, strict=True):
        fpr, tpr = curve.flagged[:, window] / curve.flagged[:, :1]
        # A false positive raises the threshold, and so costs true ones.
        slope = (tpr[0] - tpr[2]) / (fpr[0] - fpr[2]) if fpr[0] > fpr[2] else 0
        own = [-slope * (flagged - fpr[1]) / curve.negatives, (flagged - tpr[1]) / curve.positives]
        moves.append((tpr[1], np.array(own)))
    (tpr, mine), (other_tpr, theirs) = moves
    question = SumDisagreements(
        models=(first, second),
        part=part,
        cuts=(windows[0][1], windows[1][1]),
        moves=np.array([mine, theirs]),
    )
    # One more disagreement than was seen, so that none seen does not mean none possible.
    reach = Z * np.sqrt((yield from variance_from(question)) + 1 / curves[0].sizes[1] ** 2)
    gain = float(tpr - other_tpr)
    return Estimate(gain, (max(gain - float(reach), -1), min(gain + float(reach), 1)))
