"""A model's exact global figures on validation or test rows, in two rounds."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from fedfair.data.sites import Site
from fedfair.evaluation.decisions import Tally, count_decisions
from fedfair.federation.questions import Exchange, Question, Sums, ask, to_fixed_point, together
from fedfair.metrics.confusion import Confusion, Floor
from fedfair.metrics.curve import Curve
from fedfair.metrics.figures import Decisions, Figures, decisions
from fedfair.metrics.intervals import Interval
from fedfair.models.model import Model
from fedfair.models.scorer import MARGIN_LIMIT, SCORES, grid_steps, step_at, threshold_at
from fedfair.schema.dataset import Part
from fedfair.schema.rows import PartName

# Near 1, neighbouring steps round to one float32 score. Those rows are tied.
_FIRST_OF_TIE = np.flatnonzero(np.diff(SCORES, prepend=-1))
_SQUARE_UNIT = 2.0**50


def count_steps(steps: np.ndarray, labels: np.ndarray) -> Sums:
    """Rows at each step of the score grid: negatives in the low 32 bits, positives in the high."""
    counts = np.zeros(len(SCORES), np.int64)
    np.add.at(counts, steps, 1 << 32 * labels.astype(np.int64))
    return {"counts": counts}


class CountSteps(Question, family="evaluation"):
    model: Model
    part: PartName

    def answer(self, site: Site) -> Sums:
        part = self.model.dataset.part(site, self.part)
        return count_steps(grid_steps(self.model.decision_margins(part)), part.labels)


class CountFlags(Question, family="evaluation"):
    """For each grouping: rows by group, label and the number of `cuts` that they reach."""

    model: Model
    part: PartName
    cuts: tuple[int, ...]

    def answer(self, site: Site) -> Sums:
        part = self.model.dataset.part(site, self.part)
        reached = np.searchsorted(self.cuts, grid_steps(self.model.decision_margins(part)), "right")
        schema = self.model.schema
        return count_decisions(
            part, schema.sizes, reached, len(self.cuts), by_customer=schema.split.by_customer
        )


class SumSquaredInfluences(Question, family="evaluation"):
    model: Model
    part: PartName
    steps: np.ndarray
    influences: np.ndarray
    """Labels by `steps`."""

    def answer(self, site: Site) -> Sums:
        part = self.model.dataset.part(site, self.part)
        steps = grid_steps(self.model.decision_margins(part))
        negative, positive = (np.interp(steps, self.steps, one) for one in self.influences)
        return sum_squares(np.where(part.labels, positive, negative), part)


def sum_squares(moves: np.ndarray, part: Part) -> Sums:
    """A figure's variance, from how far each row moves it. A customer's rows move it together."""
    if part.customers is not None:
        order = np.lexsort((moves, part.customers))  # The same sums in any order of rows.
        moves = np.bincount(pd.factorize(part.customers[order])[0], moves[order])
    return {"squares": to_fixed_point(moves**2, _SQUARE_UNIT, "A variance").sum(keepdims=True)}


def variance_from(question: Question) -> Exchange[float]:
    """From a question that is answered by `sum_squares`."""
    return float((yield from ask(question))["squares"][0] / _SQUARE_UNIT)


def _auc_variance(model: Model, part: PartName, curve: Curve) -> Exchange[float | None]:
    """Where rows hang together by customer (Obuchowski 1997). Else the curve knows it."""
    if not model.schema.split.by_customer or curve.auc() is None:
        return None
    shares = (curve.counts / curve.counts.sum(axis=1, keepdims=True)).mean(axis=0).cumsum()
    steps = np.unique(np.searchsorted(shares, np.linspace(1e-9, 1 - 1e-9, 256)))
    question = SumSquaredInfluences(
        model=model, part=part, steps=steps, influences=curve.influences[:, steps]
    )
    return (yield from variance_from(question))


def score_curve(question: Question) -> Exchange[Curve]:
    """From a question that is answered by `count_steps`."""
    packed = (yield from ask(question))["counts"]
    tied = np.zeros_like(packed)
    tied[_FIRST_OF_TIE] = np.add.reduceat(packed, _FIRST_OF_TIE)
    return Curve(np.array([tied & 0xFFFFFFFF, tied >> 32]))


def window_steps(curve: Curve, fpr: float) -> list[int]:
    """The lowest flagged step at a higher FPR, at `fpr` and at a lower one."""
    return [_whole_tie(cut) for cut in curve.window(fpr)]


def assess(model: Model, part: PartName, curve: Curve | None = None) -> Exchange[Figures]:
    """The figures with the threshold set on these rows, and under "frozen" with the model's own."""
    curve = curve or (yield from score_curve(CountSteps(model=model, part=part)))
    window, saved = window_steps(curve, model.fpr), step_at(model.threshold)
    cuts = sorted({*window, saved, MARGIN_LIMIT})
    total, variance = yield from together(
        ask(CountFlags(model=model, part=part, cuts=tuple(cuts))), _auc_variance(model, part, curve)
    )
    at = Tally(total, cuts, model.schema.groupings).at
    figures = figures_of(model, at, window, curve.auc(), curve.auc_interval(variance))
    if "positive customers" in total:
        figures["frozen"]["positive_customers"] = int(total["positive customers"][0])
    return figures


def figures_of(
    model: Model,
    at: Callable[..., list[Confusion]],
    window: list[int],
    auc: float | None,
    interval: Interval | None,
) -> Figures:
    """`at` gives the counts at steps of the score grid."""

    def decided(confusions: list[Confusion]) -> Decisions:
        groupings = zip(model.schema.groupings, confusions, strict=False)
        named = {grouping.spec: (grouping.names, counts) for grouping, counts in groupings}
        return decisions(confusions[0].overall, named, Floor(model.fpr))

    here, likelier = decided(at(*window)), at(MARGIN_LIMIT)
    accuracy = likelier[0].overall.rate("accuracy")
    worst = [lowest for one in likelier if (lowest := one.worst_accuracy()) is not None]
    return {
        **here,
        "auc": auc,
        "auc_interval": interval,
        "tpr_at_fpr": here["tpr"] if here["negatives"] else None,
        "threshold": threshold_at(window[1]),
        "accuracy": accuracy.value,
        "accuracy_interval": accuracy.interval,
        "worst_group_accuracy": min(worst, default=None),
        "frozen": decided(at(step_at(model.threshold))),
    }


def _whole_tie(step: int) -> int:
    """The first step from here that starts a score, so that equal scores are flagged together."""
    return int(np.append(_FIRST_OF_TIE, len(SCORES))[np.searchsorted(_FIRST_OF_TIE, step)])
