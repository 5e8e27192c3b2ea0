"""A study's runs as lines of a comparison, from the content of results.json."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fedfair.metrics.constraint import MEASURES, Measure, fair_ratio
from fedfair.metrics.figures import Decisions, estimate, pooled_ratio
from fedfair.metrics.intervals import Interval
from fedfair.report.advice import Advice, Others, summed_gain
from fedfair.report.document import Cell
from fedfair.report.results.study import FEW_POSITIVES, Run, StudyResults
from fedfair.report.verdicts import Served
from fedfair.report.wording import figure, nouns_for, tpr_name

_ARM_ORDER = ("local", "federated", "private", "centralized", "xgboost")
"""From what a site can do alone, through what the consortium can, to pooling the rows."""


@dataclass(frozen=True)
class Averaged:
    value: float | None
    interval: Interval | None = None
    spread: float | None = None
    """The standard deviation over seeds, where there are several."""

    def cell(self, text: Callable[[float], str]) -> Cell:
        if self.value is not None and self.spread is not None:
            return Cell(text(self.value), f"± {text(self.spread).removesuffix('%')}")
        return figure(text, self.value, self.interval)


@dataclass(frozen=True, eq=False)
class Line:
    """One arm and recipe, over all its seeds."""

    runs: list[Run]
    tpr: Averaged
    ratios: dict[str, Averaged]
    """At the saved threshold, and the lowest among the steered groupings."""
    auc: Averaged
    worst_accuracy: Averaged

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def arm(self) -> str:
        names = {"local": f"{self.first.site} alone", "xgboost": "stock XGBoost"}
        return names.get(self.first.arm, self.first.arm)

    @property
    def name(self) -> str:
        return self.first.name


class Summary:
    def __init__(self, results: StudyResults) -> None:
        self.results, self.options, self.data = results, results.options, results.data
        self.lines = _lines(results)
        self.fair_ratio, self.measure = fair_ratio(self.options), MEASURES[self.options.constraint]
        self.ratio_name = self.measure.name_over(len(results.constraints))
        self.tpr_name = tpr_name(self.options)
        self.recommended = next(iter(results.recommended_runs()), None)
        self.best = next((one for one in self.lines if one.first is self.recommended), None)
        self.main = [line for line in self.lines if self.best and line.arm == self.best.arm]
        """The lines that the recommended one was chosen from."""
        self.nouns = nouns_for(self.data)
        self.noisy = bool(self.recommended and self.recommended.epsilon is not None)
        self.noisy_sizes = self.noisy and not results.simulation
        """A simulation counts its rows exactly."""
        self.positives = max(self.data["parts"]["test"]["positives"] or 0, 0)
        shared = self.served(self.recommended) if self.recommended else None
        self.too_few = shared.too_few if shared else self.positives < FEW_POSITIVES
        gain = None if self.too_few else summed_gain(results.sites)
        others = Others(shared, gain) if shared else None
        self.sites = [Advice(site, self.options, self.nouns, others) for site in results.sites]

    @property
    def private(self) -> Run | None:
        """The run that a deployment would train in place of the recommended one."""
        path = (price := self.results.privacy_price) and price.get("path")
        return next((run for run in self.results.runs if path and run.path == path), None)

    def served(self, run: Run) -> Served:
        figures, noisy = run.test["frozen"], run.epsilon is not None
        if noisy and self.data.get("by_customer") and (found := figures.get("positives")):
            figures = {**figures, "positive_customers": found}  # Noisy counts are of customers.
        return Served(figures, self.options, self.nouns, self.positives, FEW_POSITIVES, noisy)

    def ratio(self, line: Line) -> Averaged:
        """The ratio that the study steered."""
        return line.ratios[self.measure.key]


def _lines(results: StudyResults) -> list[Line]:
    """Every arm of each recipe in turn."""
    grouped: dict[tuple, list] = defaultdict(list)
    for run in (run for run in results.runs if run.arm != "adapted"):
        grouped[run.name, run.arm, run.site].append(run)
    order = list(dict.fromkeys(key[0] for key in grouped))
    keys = sorted(grouped, key=lambda key: (order.index(key[0]), _ARM_ORDER.index(key[1])))
    return [_line(grouped[key], results) for key in keys]


def _line(runs: list[Run], results: StudyResults) -> Line:
    tests = [run.test for run in runs if not run.skipped]
    frozen = [test["frozen"] for test in tests]
    ratios = {one.key: _lowest_ratio(frozen, one, results) for one in MEASURES.values()}
    tpr, auc, worst = (
        _averaged(tests, key) for key in ("tpr_at_fpr", "auc", "worst_group_accuracy")
    )
    return Line(runs, tpr, ratios, auc, worst)


def _lowest_ratio(frozen: list[Decisions], measure: Measure, results: StudyResults) -> Averaged:
    ratios, share = [], results.options.alert_rate or results.options.fpr
    for spec in (constraint.spec for constraint in results.constraints):
        ratio = _averaged([one["groupings"][spec] for one in frozen], measure.key)
        if ratio.spread is not None:
            ratio = replace(ratio, value=pooled_ratio(frozen, measure.rate, share, spec))
        if ratio.value is not None:
            ratios.append(ratio)
    return min(ratios, key=lambda ratio: ratio.value or 0, default=Averaged(None))


def _averaged(tests: Sequence[Mapping[str, Any]], key: str) -> Averaged:
    """Over seeds the intervals are averaged, not narrowed: the seeds draw on the same rows."""
    estimates = [estimate(test, key) for test in tests]
    values = [one.value for one in estimates if one.value is not None]
    if not values:
        return Averaged(None)
    intervals = [one.interval for one in estimates if one.interval]
    return Averaged(
        float(np.mean(values)),
        tuple(np.mean(intervals, axis=0).tolist()) if intervals else None,
        float(np.std(values, ddof=1)) if len(values) > 1 else None,
    )
