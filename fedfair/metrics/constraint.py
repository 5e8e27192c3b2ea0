"""What fairness asks of a model: that one rate is about equal among one grouping's groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedfair.metrics.confusion import Estimate, Rate, large_enough
from fedfair.metrics.figures import FAIR_RATIO, Decisions, estimate
from fedfair.options import Options


@dataclass(frozen=True)
class Measure:
    """A rate that can be equalised."""

    rate: Rate
    labels: tuple[bool, bool]
    """For negatives and positives: whether their flags count in it."""
    key: str
    name: str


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

    def compared(self, counts: np.ndarray) -> np.ndarray:
        """From counts by group and label to those by group of the rows whose flags count."""
        return counts[:, list(self.measure.labels)].sum(axis=1)

    def steerable(self, counts: np.ndarray) -> np.ndarray:
        """From rows by group and label: whether each group is large enough to steer."""
        return large_enough(self.compared(counts), self.fpr)

    def ratio(self, figures: Decisions) -> Estimate:
        return estimate(figures["groupings"][self.spec], self.measure.key)


def constraints_of(options: Options, specs: Sequence[str]) -> tuple[Constraint, ...]:
    """What a run steers and is judged by, given its groupings."""
    measure = MEASURES[options.constraint]
    return tuple(
        Constraint(measure, index, spec, options.target_ratio, options.fpr)
        for index, spec in enumerate(specs[:1])
    )


def fair_ratio(options: Options) -> float:
    """The ratio from which a model counts as fair."""
    return min(FAIR_RATIO, options.target_ratio)


def lowest_ratio(constraints: Sequence[Constraint], figures: Decisions) -> float | None:
    ratios = [constraint.ratio(figures).value for constraint in constraints]
    return min((ratio for ratio in ratios if ratio is not None), default=None)
