"""The comparison that both the terminal and the page show, from the content of results.json."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedfair.evaluation.intervals import Interval
from fedfair.evaluation.metrics import large_enough, ratio

NO_DATA = "not enough data"
_ARM_ORDER = {"local": 0, "federated": 1, "centralized": 2, "xgboost": 3}
_ARM_NAMES = {"federated": "federated", "centralized": "centralized", "xgboost": "stock XGBoost"}


@dataclass(frozen=True)
class Figure:
    value: float | None
    interval: Interval | None = None
    spread: float | None = None
    """The standard deviation over seeds, where there are several."""

    def text(self, digits: int = 3) -> str:
        if self.value is None:
            return NO_DATA
        if self.spread is not None:
            return f"{self.value:.{digits}f} ± {self.spread:.{digits}f}"
        if not self.interval:
            return f"{self.value:.{digits}f}"
        places = digits if self.interval[1] - self.interval[0] < 0.1 else 2
        return (
            f"{self.value:.{digits}f} ({self.interval[0]:.{places}f}–{self.interval[1]:.{places}f})"
        )


@dataclass(frozen=True)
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
    def recipe(self) -> tuple[str, str, str]:
        return self.first["model"], self.first["fairness"], self.first["resample"]


def lines(results: dict[str, Any]) -> list[Line]:
    """Sites alone first, then federated and the pooled arms, for each recipe in turn."""
    grouped: dict[tuple, list] = defaultdict(list)
    for run in results["runs"]:
        grouped[run["model"], run["fairness"], run["resample"], run["arm"], run["site"]].append(run)
    order = list(dict.fromkeys(key[:3] for key in grouped))
    keys = sorted(grouped, key=lambda key: (order.index(key[:3]), _ARM_ORDER[key[3]]))
    return [_line(grouped[key], results["options"]["fpr"]) for key in keys]


def findings(results: dict[str, Any]) -> list[str]:
    """The recommendation, the gain from federating and the price of fairness, as sentences."""
    if not (recommended := results["recommended"]):
        return []
    every = lines(results)
    best = next(line for line in every if recommended["path"] in (r["path"] for r in line.runs))
    sentences = [_recommendation(best, results)]
    known = [line for line in every if line.tpr.value is not None]
    if best not in known:
        return sentences

    alone = [line for line in known if line.first["arm"] == "local" and line.recipe == best.recipe]
    if alone and best.first["arm"] == "federated":
        gains = sorted(100 * (_tpr(best) - _tpr(line)) for line in alone)
        reach = f"{gains[0]:+.1f}" + (f" to {gains[-1]:+.1f}" if len(gains) > 1 else "")
        clear = sum(_apart(best.tpr, line.tpr) for line in alone)
        sentences.append(
            f"Federating changes TPR by {reach} points against a site alone. For {clear} of "
            f"{len(alone)} sites that is beyond what the intervals allow by chance."
        )
    peers = [
        line for line in known if line.arm == best.arm and line.recipe[::2] == best.recipe[::2]
    ]
    plain = next((line for line in peers if line.recipe[1] == "none"), None)
    fair = best if best is not plain else next((one for one in peers if one is not plain), None)
    if plain and fair:
        cost = 100 * (_tpr(plain) - _tpr(fair))
        name, kind = _ratio_name(results), f"{results['options']['constraint']}_ratio"
        before, after = getattr(plain, kind), getattr(fair, kind)
        moved = (
            f" and moves the {name} from {before.value:.2f} to {after.value:.2f}"
            if before.value is not None and after.value is not None
            else ""
        )
        doubt = "" if _apart(plain.tpr, fair.tpr) else " The two TPRs' intervals overlap."
        verb = f"costs {cost:.1f}" if cost >= 0 else f"gains {-cost:.1f}"
        sentences.append(f"Fairness ({fair.recipe[1]}) {verb} points of TPR{moved}.{doubt}")
    return sentences


def _recommendation(best: Line, results: dict[str, Any]) -> str:
    model, fairness, resample = best.recipe
    recommended, name = results["recommended"], _ratio_name(results)
    words = [best.arm, model, "unmitigated" if fairness == "none" else f"with {fairness}"]
    opening = f"Recommended: {' '.join(words)}{'' if resample == 'none' else f' and {resample}'}"
    if recommended["fair"] is None:
        return f"{opening}. Its fairness is unknown, as the validation rows give no {name}."
    measured = f"{name} {recommended['validation_ratio']:.2f}"
    if recommended["fair"]:
        return f"{opening}. It catches most among the models fair on validation rows ({measured})."
    return (
        f"{opening}. No model is fair on the validation rows, and this is the fairest ({measured})."
    )


def _ratio_name(results: dict[str, Any]) -> str:
    return "FPR ratio" if results["options"]["constraint"] == "fpr" else "parity ratio"


def _tpr(line: Line) -> float:
    return line.tpr.value or 0.0


def _apart(one: Figure, other: Figure) -> bool:
    return bool(
        one.interval
        and other.interval
        and (one.interval[0] > other.interval[1] or other.interval[0] > one.interval[1])
    )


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
