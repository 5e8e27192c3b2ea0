"""What fairness asks of a model: that one rate is about equal among one grouping's groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.metrics.confusion import Estimate, Rate
from fedfair.metrics.curve import Curve
from fedfair.metrics.evidence import large_enough, stands_out
from fedfair.metrics.figures import Decisions, estimate
from fedfair.metrics.verdict import FAIR_RATIO, Judgement, judged
from fedfair.options import Options
from fedfair.schema.schema import Schema


@dataclass(frozen=True)
class Measure:
    """A rate that can be equalised."""

    rate: Rate
    labels: tuple[bool, bool]
    """For negatives and positives: whether their flags count in it."""
    key: str
    name: str

    def name_over(self, groupings: int) -> str:
        """Of several groupings' ratios, the lowest is given."""
        return f"lowest {self.name}" if groupings > 1 else self.name


MEASURES = {
    "fpr": Measure("fpr", (True, False), "fpr_ratio", "FPR ratio"),
    "parity": Measure("selection_rate", (True, True), "parity_ratio", "parity ratio"),
}


@dataclass(frozen=True)
class Constraint:
    measure: Measure
    grouping: int
    """Its place among the schema's groupings."""
    spec: str
    target: float
    fpr: float
    """Of all rows, at the threshold where the ratio is taken."""
    is_group: np.ndarray | bool = True
    rows_per_customer: float = 1
    alert_rate: float | None = None
    """Where it sets the threshold, `fpr` is a guess until there are scores."""

    def on(self, curve: Curve) -> Self:
        """With the FPR that it means for these scores."""
        return replace(self, fpr=curve.fpr_at(self))

    def compared(self, counts: np.ndarray) -> np.ndarray:
        """From counts by group and label to those by group of the rows whose flags count."""
        return counts[:, list(self.measure.labels)].sum(axis=1)

    def steerable(self, totals: np.ndarray, hits: np.ndarray | None = None) -> np.ndarray:
        """Whether each group, with so many rows that count and so many flagged, is steered."""
        totals = totals * self.is_group
        steerable = large_enough(totals, self.fpr)
        if hits is not None:
            people = totals / self.rows_per_customer
            odd = stands_out(hits * self.is_group / self.rows_per_customer, people)
            steerable |= odd & (people >= MIN_ROWS_TO_NAME)
        return steerable

    def ratio(self, figures: Decisions) -> Estimate:
        return estimate(figures["groupings"][self.spec], self.measure.key)


def constraints_of(options: Options, specs: Sequence[str]) -> tuple[Constraint, ...]:
    """What a run is judged by, given the groupings that it steers."""
    measure = MEASURES[options.constraint]
    alerts = options.alert_rate
    return tuple(
        Constraint(
            measure, index, spec, options.target_ratio, alerts or options.fpr, alert_rate=alerts
        )
        for index, spec in enumerate(specs)
    )


def steered(options: Options, schema: Schema, rows_per_customer: float) -> tuple[Constraint, ...]:
    """The same, with what steering needs to know of the rows."""
    return tuple(
        replace(
            one,
            is_group=schema.groupings[one.grouping].is_group,
            rows_per_customer=rows_per_customer,
        )
        for one in constraints_of(options, schema.steered)
    )


def fair_ratio(options: Options) -> float:
    """The ratio from which a model counts as fair."""
    return min(FAIR_RATIO, options.target_ratio)


def lowest_ratio(constraints: Sequence[Constraint], figures: Decisions) -> float | None:
    ratios = [constraint.ratio(figures).value for constraint in constraints]
    return min((ratio for ratio in ratios if ratio is not None), default=None)


def judgements(options: Options, figures: Decisions) -> dict[str, Judgement]:
    """On every grouping, steered or watched."""
    every = constraints_of(options, list(figures.get("groupings", ())))
    rows = figures.get("customers") or figures["rows"]
    return {one.spec: judged(one.ratio(figures), rows) for one in every}
