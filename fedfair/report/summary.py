"""A study's runs as lines of a comparison, from the content of results.json."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from fedfair.metrics.constraint import MEASURES, fair_ratio
from fedfair.metrics.figures import Figures, estimate, pooled_ratio
from fedfair.metrics.intervals import Interval
from fedfair.report.document import Cell, figure, tpr_name
from fedfair.report.results.study import Run, StudyResults

_ARM_ORDER = {"private": 9, "local": 0, "federated": 1, "centralized": 2, "xgboost": 3}
_ARM_NAMES = {"federated": "federated", "centralized": "centralized", "xgboost": "stock XGBoost"}


@dataclass(frozen=True)
class Averaged:
    value: float | None
    interval: Interval | None = None
    spread: float | None = None
    """The standard deviation over seeds, where there are several."""

    def cell(self, digits: int = 3) -> Cell:
        if self.value is not None and self.spread is not None:
            return Cell(f"{self.value:.{digits}f}", f"± {self.spread:.{digits}f}")
        return figure(self.value, self.interval, digits)


@dataclass(frozen=True, eq=False)
class Line:
    """One arm and recipe, over all its seeds."""

    runs: list[Run]
    tpr: Averaged
    ratios: dict[str, Averaged]
    auc: Averaged
    worst_accuracy: Averaged

    @property
    def first(self) -> Run:
        return self.runs[0]

    @property
    def arm(self) -> str:
        return _ARM_NAMES.get(self.first.arm) or f"{self.first.site} alone"

    @property
    def name(self) -> str:
        return self.first.name


class Summary:
    def __init__(self, results: StudyResults) -> None:
        self.results, self.options, self.data = results, results.options, results.data
        self.lines = lines(results)
        self.fair_ratio, self.measure = fair_ratio(self.options), MEASURES[self.options.constraint]
        self.ratio_name = self.measure.name
        self.tpr_name = tpr_name(self.options)
        self.recommended = next(iter(results.recommended_runs()), None)
        self.best = next((one for one in self.lines if one.first is self.recommended), None)
        self.main = [line for line in self.lines if self.best and line.arm == self.best.arm]
        """The lines that the recommended one was chosen from."""

    def ratio(self, line: Line) -> Averaged:
        """The ratio that the study steered."""
        return line.ratios[self.measure.key]


def lines(results: StudyResults) -> list[Line]:
    """Sites alone first, then federated and the pooled arms, for each recipe in turn."""
    grouped: dict[tuple, list] = defaultdict(list)
    for run in (run for run in results.runs if run.arm != "adapted"):
        grouped[run.name, run.arm, run.site].append(run)
    order = list(dict.fromkeys(key[0] for key in grouped))
    keys = sorted(grouped, key=lambda key: (order.index(key[0]), _ARM_ORDER[key[1]]))
    return [_line(grouped[key], results.options.fpr) for key in keys]


def _line(runs: list[Run], fpr: float) -> Line:
    tests = [run.test for run in runs if not run.skipped]
    ratios = {measure.key: _averaged(tests, measure.key) for measure in MEASURES.values()}
    for measure in MEASURES.values():
        if (averaged := ratios[measure.key]).spread is not None:
            ratios[measure.key] = replace(averaged, value=pooled_ratio(tests, measure.rate, fpr))
    tpr, auc, worst = (
        _averaged(tests, key) for key in ("tpr_at_fpr", "auc", "worst_group_accuracy")
    )
    return Line(runs, tpr, ratios, auc, worst)


def _averaged(tests: list[Figures], key: str) -> Averaged:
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
