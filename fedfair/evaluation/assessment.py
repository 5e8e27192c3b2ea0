"""A model's exact global figures on validation or test rows, in two rounds."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import Field

from fedfair.data.indexing import counts_of
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.errors import refusal
from fedfair.evaluation.decisions import Tally, count_decisions
from fedfair.evaluation.periods import figures_by_period
from fedfair.federation.questions import (
    Exchange,
    Question,
    Sums,
    ask,
    at_once,
    to_fixed_point,
    together,
)
from fedfair.metrics.confusion import Confusion, Floor
from fedfair.metrics.curve import Aim, Curve
from fedfair.metrics.figures import Decisions, Figures, amount_caught, decisions
from fedfair.metrics.intervals import Interval
from fedfair.models.model import Model
from fedfair.models.scorer import MARGIN_LIMIT, SCORES, grid_steps, step_at, threshold_at
from fedfair.schema.part import Part
from fedfair.schema.rows import PartName, rows_at
from fedfair.schema.schema import Schema
from fedfair.schema.weights import QUANTA

# Near 1, neighbouring steps round to one float32 score. Those rows are tied.
_FIRST_OF_TIE = np.flatnonzero(np.diff(SCORES, prepend=-1))
_MOVE_UNIT, _SQUARE_UNIT = 2.0**46, 2.0**50


def count_steps(steps: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> Sums:
    """Rows at each step of the score grid: negatives in the low 32 bits, positives in the high.

    Weights take more room, and so a row for each label.
    """
    if weights is not None:
        sums = np.bincount(steps + labels * np.intp(len(SCORES)), weights, 2 * len(SCORES))
        squares = np.bincount(labels, weights**2, 2)
        return {
            "weights": sums.reshape(2, -1).astype(np.int64),
            "squares": squares.astype(np.int64),
        }
    counts, positives = counts_of(steps, len(SCORES)), steps[labels == 1]
    np.add.at(counts, positives, (1 << 32) - 1)
    return {"counts": counts}


class CountSteps(Question, family="evaluation"):
    model: Model
    part: PartName

    def answer(self, site: Site) -> Sums:
        part = self.model.dataset.part(site, self.part)
        return count_steps(grid_steps(self.model.decision_margins(part)), part.labels, part.weights)


class CountFlags(Question, family="evaluation"):
    """For each grouping: rows by group, label and the number of `cuts` that they reach."""

    model: Model
    part: PartName
    cuts: tuple[int, ...] = Field(max_length=100)

    def answer(self, site: Site) -> Sums:
        part, reached = self.reached(site)
        return self.counted(part, self.model.schema.sizes, reached)

    def reached(self, site: Site) -> tuple[Part, np.ndarray]:
        part = self.model.dataset.part(site, self.part)
        steps = grid_steps(self.model.decision_margins(part))
        return part, sum((steps >= cut for cut in self.cuts), np.zeros(len(steps), np.int32))

    def counted(self, part: Part, sizes: Sequence[int], reached: np.ndarray) -> Sums:
        by_customer = self.model.schema.split.by_customer
        return count_decisions(part, sizes, reached, len(self.cuts), by_customer=by_customer)


class CountAmounts(CountFlags, family="evaluation"):
    """Of all rows as one group, where each positive weighs its amount."""

    def answer(self, site: Site) -> Sums:
        part, reached = self.reached(site)
        return self.counted(with_amounts(site, self.model.schema, self.part, part), [], reached)


def with_amounts(site: Site, schema: Schema, name: PartName, part: Part) -> Part:
    """The same rows in no groups. The negatives keep their weights, as they set the threshold."""
    if not schema.amount:
        raise refusal("A question is malformed: its model has no amount.")
    rows = rows_at(site, schema)
    amounts = schema.amount.quanta(site, rows.labels)[rows.positions[name]]
    weights = np.where(part.labels, amounts, QUANTA if part.weights is None else part.weights)
    return replace(part, groups=[], chances=[], weights=weights)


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
        return sum_squares(part.weighted(np.where(part.labels, positive, negative)), part)


def sum_squares(moves: np.ndarray, part: Part) -> Sums:
    """A figure's variance, from how far each row moves it. A customer's rows move it together."""
    if part.customers is not None:
        whole = np.rint(moves * _MOVE_UNIT)  # The same sums in any order of rows.
        moves = np.bincount(pd.factorize(part.customers)[0], whole) / _MOVE_UNIT
    return {"squares": to_fixed_point(moves**2, _SQUARE_UNIT, "A variance").sum(keepdims=True)}


def variance_from(question: Question) -> Exchange[float]:
    """From a question that is answered by `sum_squares`."""
    return float((yield from ask(question))["squares"][0] / _SQUARE_UNIT)


def _auc_variance(model: Model, part: PartName, curve: Curve) -> Exchange[float | None]:
    """Where rows hang together by customer (Obuchowski 1997), or weigh unequally."""
    if not (model.schema.split.by_customer or model.schema.weight) or curve.auc() is None:
        return None
    shares = (curve.counts / curve.counts.sum(axis=1, keepdims=True)).mean(axis=0).cumsum()
    steps = np.unique(np.searchsorted(shares, np.linspace(1e-9, 1 - 1e-9, 256)))
    question = SumSquaredInfluences(
        model=model, part=part, steps=steps, influences=curve.influences[:, steps]
    )
    return (yield from variance_from(question))


def score_curve(question: Question) -> Exchange[Curve]:
    """From a question that is answered by `count_steps`."""
    total = yield from ask(question)
    counts = total["weights" if "weights" in total else "counts"]
    tied = np.zeros_like(counts)
    tied[..., _FIRST_OF_TIE] = np.add.reduceat(counts, _FIRST_OF_TIE, axis=-1)
    if "weights" in total:
        return Curve(tied, tied.sum(axis=1, dtype=float) ** 2 / total["squares"].clip(1))
    return Curve(np.array([tied & 0xFFFFFFFF, tied >> 32]))


def window_steps(curve: Curve, aim: Aim | float) -> list[int]:
    """The lowest flagged step at a higher rate, at the aim or FPR, and at a lower one."""
    window = curve.window(aim) if isinstance(aim, float | int) else curve.aimed_window(aim)
    return [_whole_tie(cut) for cut in window]


def assess(model: Model, part: PartName, curve: Curve | None = None) -> Exchange[Figures]:
    """The figures with the threshold set on these rows, and under "frozen" with the model's own."""
    curve = curve or (yield from score_curve(CountSteps(model=model, part=part)))
    window, saved = window_steps(curve, model), step_at(model.threshold)
    cuts = sorted({*window, saved, MARGIN_LIMIT})
    schema = model.schema
    # A total over a few positives would be those customers' amounts.
    amounts_hide = schema.amount and curve.sizes[1] >= MIN_ROWS_TO_NAME
    total, periods, variance, amounts = yield from together(
        ask(CountFlags(model=model, part=part, cuts=tuple(cuts))),
        figures_by_period(model, part),
        _auc_variance(model, part, curve),
        ask(CountAmounts(model=model, part=part, cuts=tuple(cuts)))
        if amounts_hide
        else at_once(None),
    )
    at = Tally(total, cuts, schema.groupings, schema.weight).at
    amount_at = Tally(amounts, cuts, [], schema.amount).at if amounts else None
    figures = figures_of(model, at, window, curve.auc(), curve.auc_interval(variance), amount_at)
    if schema.weight:
        figures["effective_positives"] = round(float(curve.sizes[1]))
    if periods:
        figures["periods"] = periods
    if "positive customers" in total:
        figures["frozen"]["positive_customers"] = int(total["positive customers"][0])
    return figures


def figures_of(
    model: Model,
    at: Callable[..., list[Confusion]],
    window: list[int],
    auc: float | None,
    interval: Interval | None,
    amount_at: Callable[..., list[Confusion]] | None,
) -> Figures:
    """`at` gives the counts at steps of the score grid, and `amount_at` the amounts."""

    def decided(*steps: int) -> Decisions:
        confusions, floor = at(*steps), Floor(model.fpr)
        groupings = zip(model.schema.groupings, confusions, strict=False)
        named = {grouping.spec: (grouping.names, counts) for grouping, counts in groupings}
        found = decisions(confusions[0].overall, named, floor)
        if model.schema.amount:
            found.update(amount_caught(amount_at(*steps)[0] if amount_at else None, floor))
        return found

    here, likelier = decided(*window), at(MARGIN_LIMIT)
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
        "frozen": decided(step_at(model.threshold)),
    }


def _whole_tie(step: int) -> int:
    """The first step from here that starts a score, so that equal scores are flagged together."""
    return int(np.append(_FIRST_OF_TIE, len(SCORES))[np.searchsorted(_FIRST_OF_TIE, step)])
