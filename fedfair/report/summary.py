"""A study's runs as lines of a comparison, from the content of results.json."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedfair.metrics.figures import large_enough, ratio
from fedfair.metrics.intervals import Interval
from fedfair.options import FAIR_RATIO
from fedfair.report.document import Cell, figure
from fedfair.report.runs import recommended_run, run_name

_ARM_ORDER = {"local": 0, "federated": 1, "centralized": 2, "xgboost": 3}
_ARM_NAMES = {"federated": "federated", "centralized": "centralized", "xgboost": "stock XGBoost"}


@dataclass(frozen=True)
class Figure:
    value: float | None
    interval: Interval | None = None
    spread: float | None = None
    """The standard deviation over seeds, where there are several."""

    def cell(self, digits: int = 3) -> Cell:
        if self.value is not None and self.spread is not None:
            return Cell(f"{self.value:.{digits}f}", f"± {self.spread:.{digits}f}")
        return figure(self.value, self.interval, digits)

    def lead_over(self, other: "Figure") -> Interval:
        """Newcombe's interval for the difference. It errs wide, as both share their test rows."""
        mine, theirs = self.value or 0, other.value or 0
        (my_low, my_high), (their_low, their_high) = (
            self.interval or (0, 1),
            other.interval or (0, 1),
        )
        return (
            mine - theirs - math.hypot(mine - my_low, their_high - theirs),
            mine - theirs + math.hypot(my_high - mine, theirs - their_low),
        )


@dataclass(frozen=True, eq=False)
class Line:
    """One arm and recipe, over all its seeds."""

    runs: list[dict[str, Any]]
    tpr: Figure
    fpr_ratio: Figure
    parity_ratio: Figure
    auc: Figure
    worst_accuracy: Figure

    @property
    def first(self) -> dict[str, Any]:
        return self.runs[0]

    @property
    def arm(self) -> str:
        return _ARM_NAMES.get(self.first["arm"]) or f"{self.first['site']} alone"

    @property
    def name(self) -> str:
        return run_name(self.first)


class Summary:
    def __init__(self, results: dict[str, Any]) -> None:
        self.results, self.options, self.data = results, results["options"], results["data"]
        self.lines = lines(results)
        self.fair_ratio = min(FAIR_RATIO, self.options["target_ratio"])
        self.ratio_key = f"{self.options['constraint']}_ratio"
        self.ratio_name = "FPR ratio" if self.ratio_key == "fpr_ratio" else "parity ratio"
        self.tpr_name = f"TPR@{100 * self.options['fpr']:g}%FPR"
        self.recommended = recommended_run(results)
        self.best = next((one for one in self.lines if self.recommended in one.runs), None)
        self.main = [line for line in self.lines if self.best and line.arm == self.best.arm]
        """The lines that the recommended one was chosen from."""

    def ratio(self, line: Line) -> Figure:
        """The ratio that the study steered."""
        return getattr(line, self.ratio_key)

    def baseline(self, line: Line) -> Line | None:
        """The same arm and model with no fairness method, and if possible the same resampling."""
        plain = [
            other
            for other in self.lines
            if (other.arm, other.first["model"]) == (line.arm, line.first["model"])
            and other.first["fairness"] == "none"
        ]
        plain.sort(key=lambda other: other.first["resample"] != line.first["resample"])
        return next(iter(plain), None)


def lines(results: dict[str, Any]) -> list[Line]:
    """Sites alone first, then federated and the pooled arms, for each recipe in turn."""
    grouped: dict[tuple, list] = defaultdict(list)
    for run in results["runs"]:
        grouped[run_name(run), run["arm"], run["site"]].append(run)
    order = list(dict.fromkeys(key[0] for key in grouped))
    keys = sorted(grouped, key=lambda key: (order.index(key[0]), _ARM_ORDER[key[1]]))
    return [_line(grouped[key], results["options"]["fpr"]) for key in keys]


def _line(runs: list[dict[str, Any]], fpr: float) -> Line:
    tests = [run["test"] for run in runs if not run["skipped"]]
    fpr_ratio = _figure(tests, "fpr_ratio", "fpr_ratio_interval")
    if fpr_ratio.spread is not None:
        fpr_ratio = Figure(pooled_fpr_ratio(tests, fpr), fpr_ratio.interval, fpr_ratio.spread)
    return Line(
        runs,
        _figure(tests, "tpr_at_fpr", "tpr_interval"),
        fpr_ratio,
        _figure(tests, "parity_ratio", "parity_ratio_interval"),
        _figure(tests, "auc", "auc_interval"),
        _figure(tests, "worst_group_accuracy", ""),
    )


def _figure(tests: list[dict[str, Any]], key: str, interval_key: str) -> Figure:
    """Over seeds the intervals are averaged, not narrowed: the seeds draw on the same rows."""
    values = [test[key] for test in tests if test.get(key) is not None]
    if not values:
        return Figure(None)
    intervals = [test[interval_key] for test in tests if test.get(interval_key)]
    return Figure(
        float(np.mean(values)),
        tuple(np.mean(intervals, axis=0).tolist()) if intervals else None,
        float(np.std(values, ddof=1)) if len(values) > 1 else None,
    )


def pooled_fpr_ratio(tests: list[dict[str, Any]], fpr: float) -> float | None:
    """One ratio from the counts of several folds or seeds. A mean of ratios is biased low."""
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2, np.int64))
    for test in tests:
        for name, group in next(iter(test["groupings"].values()))["groups"].items():
            counts[name] += group["false_positives"], group["negatives"]
    hits, totals = np.array(list(counts.values())).T
    return ratio(hits, totals, large_enough(totals / len(tests), fpr)).value
