"""What the coordinator sees of a model in each round: rows by group, label and score.

Scores are counted in steps of 1/64 in log-odds. That keeps the reply small, and is fine enough
for the loss, the calibration and the global rates.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from pydantic import Field

from fedfair.data.sites import Site
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.metrics.confusion import Confusion, Floor
from fedfair.metrics.constraint import MEASURES, Constraint
from fedfair.metrics.curve import Aim, Curve, flagged_by_cut, window_rates
from fedfair.models.scorer import MARGIN_LIMIT, MARGIN_UNIT, Scorer
from fedfair.schema.counting import tables_in
from fedfair.schema.dataset import Dataset
from fedfair.schema.rows import PartName
from fedfair.schema.thinning import UNTHINNED, Thinning
from fedfair.schema.weights import Weights
from fedfair.threads import kernel

STEPS_IN_LEVEL = 64
"""Steps of the score grid in one level."""
_LEVELS = 2 * MARGIN_LIMIT // STEPS_IN_LEVEL
LOG_ODDS = ((np.arange(_LEVELS) + 0.5) * STEPS_IN_LEVEL - MARGIN_LIMIT) / MARGIN_UNIT
_SIGNS = np.array([[1.0], [-1.0]])
_SLOPE_PRIOR = 10.0
_FLAGS_TO_TRUST = 30


class CountScores(Question, family="evaluation"):
    dataset: Dataset
    scorer: Scorer
    parts: tuple[PartName, ...]
    groupings: int = Field(ge=0)
    """How many of the schema's groupings to count by."""
    thinning: Thinning = UNTHINNED

    def answer(self, site: Site) -> Sums:
        sums: Sums = {}
        for name in self.parts:
            part = self.dataset.part(site, name).thinned(self.thinning)
            margins, sizes = self.scorer.margins(part), self.dataset.schema.sizes[: self.groupings]
            weights = np.empty(0) if part.weights is None else part.weights
            for grouping, size in enumerate(sizes or [1]):
                places = part.group_and_label(grouping) if sizes else part.labels.astype(np.int16)
                sums[f"{name} {grouping}"] = counts = np.zeros((size, 2, _LEVELS), np.int64)
                _count(margins, places, weights, counts.reshape(-1, _LEVELS))
        return sums


def take_snapshots(
    dataset: Dataset,
    scorer: Scorer,
    *parts: PartName,
    groupings: int = 0,
    thinning: Thinning = UNTHINNED,
) -> Exchange[list["Snapshot"]]:
    question = CountScores(
        dataset=dataset, scorer=scorer, parts=parts, groupings=groupings, thinning=thinning
    )
    total = yield from ask(question)
    if thinning.thins:
        total = {name: thinning.scaled_up(counts) for name, counts in total.items()}
    return [Snapshot.of(tables_in(total, f"{part} "), dataset.schema.weight) for part in parts]


class Snapshot:
    def __init__(self, *counts: np.ndarray, per_negative: float = 1) -> None:
        """For each grouping, its groups by labels by all the levels of `LOG_ODDS`.

        `per_negative` is the count that tells as much as one negative row.
        """
        occupied = np.flatnonzero(counts[0].any(axis=(0, 1)))
        span = slice(occupied[0], occupied[-1] + 1) if len(occupied) else slice(1)
        self.whole, self.per_negative = counts, per_negative
        self.counts = [one[..., span].copy() for one in counts]
        self.log_odds = LOG_ODDS[span]
        self.curve = Curve(self.counts[0].sum(axis=0))

    @classmethod
    def of(cls, counts: Sequence[np.ndarray], weights: Weights | None) -> "Snapshot":
        """Sums of quanta become as many rows of the rarer label as would tell as much."""
        if not weights:
            return cls(*counts)
        each = weights.evidence[weights.rarer]
        return cls(*(one / each for one in counts), per_negative=weights.evidence[0] / each)

    def __add__(self, other: "Snapshot") -> "Snapshot":
        return Snapshot(*map(np.add, self.whole, other.whole), per_negative=self.per_negative)

    def rates(self, constraint: Constraint) -> tuple[np.ndarray, np.ndarray]:
        """For each group, a steady estimate of the flags that count, and the rows that do."""
        fpr, counts = (
            self.curve.fpr_at(constraint),
            self.counts[constraint.grouping] / self.per_negative,
        )
        high, _, low = window_rates(fpr)
        rows, negatives = counts.sum(axis=1), counts[:, 0]
        totals = constraint.compared(counts).sum(axis=1)
        if all(constraint.measure.labels):
            return self._flagged(rows, low, high), totals
        # A small group has a handful of false positives, but its positives and the negatives
        # further down also say how many to expect. Using them about halves the noise.
        slope, offset = self.calibration
        expected = rows * (1 - np.tanh((slope * self.log_odds + offset) / 2)) / 2
        wide = low, min(5 * fpr, (1 + fpr) / 2)
        surprise = (self._flagged(negatives, *wide) + 0.5) / (self._flagged(expected, *wide) + 0.5)
        modelled = self._flagged(expected, low, high) * surprise
        counted = self._flagged(negatives, low, high)
        modelled *= counted.sum() / max(modelled.sum(), 1e-9)
        trust = totals * fpr / (totals * fpr + _FLAGS_TO_TRUST)
        return trust * counted + (1 - trust) * modelled, totals

    def _flagged(self, counts: np.ndarray, low: float, high: float) -> np.ndarray:
        """The mean count above the cuts between two FPRs. Tied rows count in part."""
        overall = self.curve.flagged[0, ::-1] / max(self.curve.negatives, 1)
        places = np.interp(np.linspace(low, high, 15), overall, np.arange(len(overall)))
        below = places.astype(int).clip(max=len(overall) - 2)
        flagged, part = flagged_by_cut(counts)[:, ::-1], places - below
        return (flagged[:, below] * (1 - part) + flagged[:, below + 1] * part).mean(axis=1)

    def confusion(self, aim: Aim, constraint: Constraint | None = None) -> Confusion:
        """By the constraint's groups, or else of all rows."""
        fpr = self.curve.fpr_at(aim)
        if constraint is None:
            return Confusion.at(self.curve.counts[None], self.curve.cut(fpr))
        counts = self.counts[constraint.grouping] / self.per_negative
        return Confusion.at(counts, self.curve.cut(fpr), is_group=constraint.is_group)

    def figures(self, aim: Aim, constraints: Sequence[Constraint]) -> dict[str, float | None]:
        """Each ratio is the lowest among the constraints' groupings."""
        figures = {
            "loss": self.loss(),
            "auc": self.curve.auc(),
            "tpr_at_fpr": self.confusion(aim).rate("tpr").value,
        }
        floor = Floor(self.curve.fpr_at(aim))
        confusions = [self.confusion(aim, constraint) for constraint in constraints]
        for measure in MEASURES.values():
            ratios = [one.ratio(measure.rate, floor, interval=False).value for one in confusions]
            figures[measure.key] = min((r for r in ratios if r is not None), default=None)
        return figures

    def loss(self, slope: float = 1, offset: float = 0) -> float:
        """The mean log loss."""
        losses = np.logaddexp(0, _SIGNS * (slope * self.log_odds + offset))
        return float((self.curve.counts * losses).sum() / self.curve.counts.sum())

    def threshold_log_odds(self, aim: Aim) -> float:
        """Where flags begin."""
        cut = self.curve.cut(self.curve.fpr_at(aim))
        return float(self.log_odds[min(cut, len(self.log_odds) - 1)])

    @cached_property
    def calibration(self) -> tuple[float, float]:
        """Platt's slope and offset. A prior holds the slope near 1 when rows are few."""
        rows, positives = self.curve.counts.sum(axis=0), self.curve.counts[1]
        centre = rows @ self.log_odds / rows.sum()
        design = np.array([self.log_odds - centre, np.ones(len(rows))])
        prior = np.array([_SLOPE_PRIOR, 1e-3])
        start = np.array([1, np.log((self.curve.positives + 0.5) / (self.curve.negatives + 0.5))])
        fit, ends = start.copy(), design[0, [0, -1]]
        for _ in range(50):
            chance = (1 + np.tanh(fit @ design / 2)) / 2
            gradient = design @ (rows * chance - positives) + prior * (fit - start)
            hessian = (design * rows * chance * (1 - chance)) @ design.T + np.diag(prior)
            step = np.linalg.solve(hessian, gradient)
            # The order of rows must not flip, and margins must stay inside the grid.
            room = (0.9 * LOG_ODDS[-1] - np.sign(ends) * fit[1]) / np.abs(ends).clip(1e-9)
            slope = np.clip(fit[0] - step[0], 0.05, max(room.min(), 1))
            step[0] = fit[0] - slope
            step[1] = (gradient[1] - hessian[1, 0] * step[0]) / hessian[1, 1]
            fit -= step / max(1, 2 * abs(step[0]), abs(step[1]))
            if np.abs(step).max() < 1e-6:
                break
        return round(float(fit[0]), 4), round(float(fit[1] - fit[0] * centre), 4)


@kernel
def _count(
    margins: np.ndarray, places: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> None:
    for row in range(len(margins)):
        level = min(max((margins[row] + MARGIN_LIMIT) // STEPS_IN_LEVEL, 0), _LEVELS - 1)
        counts[places[row], level] += np.int64(weights[row]) if len(weights) else 1
