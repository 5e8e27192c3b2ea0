"""The figures that results hold, from a `Confusion`. One that cannot be known is None."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from typing_extensions import TypedDict

from fedfair.metrics.confusion import RATES, Confusion, Estimate, Floor, Rate
from fedfair.metrics.intervals import Interval
from fedfair.metrics.verdict import FAIR_RATIO, Verdict, verdict_on

RATIOS: dict[str, Rate] = {
    "predictive_equality": "fpr",
    "equal_opportunity": "tpr",
    "predictive_parity": "precision",
    "accuracy_equality": "accuracy",
    "statistical_parity": "selection_rate",
}
_COUNTS = ("negatives", "positives"), ("false_positives", "true_positives")


class Rates(TypedDict, total=False):
    """Where rows have weights, the counts are sums of those."""

    rows: int
    customers: int | None
    """Only with weights: the real ones."""
    negatives: int | None
    positives: int | None
    false_positives: int | None
    true_positives: int | None
    positive_customers: int
    """Only where a customer may have several rows: those who have a positive one."""
    tpr: float | None
    tpr_interval: Interval | None
    fpr: float | None
    fpr_interval: Interval | None
    precision: float | None
    precision_interval: Interval | None
    recall: float | None
    recall_interval: Interval | None
    f1: float | None
    f1_interval: Interval | None
    accuracy: float | None
    accuracy_interval: Interval | None
    selection_rate: float | None
    selection_rate_interval: Interval | None


class GroupRates(Rates, total=False):
    in_ratio: bool
    left_out: list[Rate]
    """The rates that count in no ratio or range."""
    no_group: bool
    """True for the rows whose group is unknown."""


class Ratio(TypedDict):
    rate: Rate
    value: float | None
    interval: Interval | None
    fair: bool | None
    no_ratio_because: str | None


class MainRatios(TypedDict, total=False):
    """The two ratios that training can steer."""

    fpr_ratio: float | None
    fpr_ratio_interval: Interval | None
    no_ratio_because: str | None
    parity_ratio: float | None
    parity_ratio_interval: Interval | None


class GroupingFigures(MainRatios, total=False):
    verdict: Verdict
    """On the FPR ratio."""
    ratios: dict[str, Ratio]
    ranges: dict[Rate, float | None]
    groups: dict[str, GroupRates]


class Decisions(Rates, MainRatios, total=False):
    """At one threshold: the rates of all rows, the first grouping's ratios, and every grouping."""

    groupings: dict[str, GroupingFigures]
    amount_caught: float | None
    """Only with an amount: the share of the positives' that is flagged."""
    amount_caught_interval: Interval | None


class PeriodFigures(TypedDict):
    """One period of the time column, at the model's own threshold."""

    period: str
    rates: Rates
    """The counts, TPR, FPR and the share that is flagged."""
    ratios: dict[str, Ratio]
    """For each grouping, that of the rate which the model equalises."""


class Figures(Decisions, total=False):
    """A model on validation or test rows, with the threshold set on those rows.

    The accuracies are at a score of 0.5.
    """

    auc: float | None
    auc_interval: Interval | None
    tpr_at_fpr: float | None
    threshold: float
    worst_group_accuracy: float | None
    frozen: Decisions
    """At the model's own threshold."""
    periods: list[PeriodFigures]
    """Only with a time column."""
    effective_positives: int
    """Only with exact weights: so many positives of equal weight would tell as much."""


def estimate(figures: Mapping[str, Any], key: str) -> Estimate:
    """A figure with its interval."""
    return Estimate(figures.get(key), figures.get(f"{key.removesuffix('_at_fpr')}_interval"))


def rates_of(
    confusion: Confusion,
    group: int = 0,
    unknown: Sequence[Rate] = (),
    rates: Sequence[Rate] = RATES,
) -> Rates:
    counts = [confusion.rows[group], *confusion.totals[group], *confusion.flagged[group]]
    names = ["rows", *_COUNTS[0], *_COUNTS[1]]
    figures: dict[str, Any] = dict(
        zip(names, (round(float(count)) for count in counts), strict=True)
    )
    if confusion.weighted:
        figures["customers"] = round(float(confusion.customers[group]))
    for rate in rates:
        found = Estimate(None) if rate in unknown else confusion.rate(rate, group)
        figures |= {rate: found.value, f"{rate}_interval": found.interval}
    return cast(Rates, figures)


def counts_in(figures: Mapping[str, Any]) -> np.ndarray:
    """The inverse of `rates_of`: all rows and the flagged ones, by label. Hidden counts are 0."""
    return np.array([[figures.get(key) or 0 for key in pair] for pair in _COUNTS], np.float64)


def grouping_figures(names: Sequence[str], confusion: Confusion, floor: Floor) -> GroupingFigures:
    known = {rate: confusion.known(rate, floor) for rate in RATES}
    counted = {rate: confusion.counted(rate, floor) for rate in RATES}
    groups: dict[str, GroupRates] = {}
    for index in np.flatnonzero(confusion.rows).tolist():
        rates = rates_of(confusion, index, [rate for rate in RATES if not known[rate][index]])
        if confusion.customers[index] < floor.rows_to_show:
            rates = cast(Rates, dict.fromkeys(rates) | {"rows": rates["rows"]})
        left_out = [rate for rate in RATES if not counted[rate][index]]
        groups[names[index]] = {**rates, "in_ratio": "fpr" not in left_out, "left_out": left_out}
        if not np.broadcast_to(confusion.is_group, len(names))[index]:
            groups[names[index]]["no_group"] = True
    found = {rate: confusion.ratio(rate, floor) for rate in RATIOS.values()}
    return {
        "fpr_ratio": found["fpr"].value,
        "fpr_ratio_interval": found["fpr"].interval,
        "no_ratio_because": found["fpr"].unknown_because,
        "parity_ratio": found["selection_rate"].value,
        "parity_ratio_interval": found["selection_rate"].interval,
        "verdict": verdict_on(found["fpr"].interval),
        "ratios": {name: _ratio(rate, found[rate]) for name, rate in RATIOS.items()},
        "ranges": {rate: confusion.range(rate, floor) for rate in RATES},
        "groups": groups,
    }


def decisions(
    overall: Confusion, groupings: Mapping[str, tuple[Sequence[str], Confusion]], floor: Floor
) -> Decisions:
    """`groupings` holds, for each spec, its groups' names and counts."""
    figures = {spec: grouping_figures(*counts, floor) for spec, counts in groupings.items()}
    first: Mapping[str, Any] = next(iter(figures.values()), {"no_ratio_because": "no group is set"})
    ratios = cast(MainRatios, {key: first.get(key) for key in MainRatios.__annotations__})
    return {**rates_of(overall), **ratios, "groupings": figures}


def period_figures(
    name: str, confusions: Sequence[Confusion], specs: Sequence[str], rate: Rate, floor: Floor
) -> PeriodFigures:
    overall = confusions[0].overall
    shown: tuple[Rate, ...] = "tpr", "fpr", "selection_rate"
    unknown = [one for one in shown if not overall.known(one, floor)[0]]
    groupings = zip(specs, confusions, strict=False)
    return {
        "period": name,
        "rates": rates_of(overall, 0, unknown, shown),
        "ratios": {spec: _ratio(rate, own.ratio(rate, floor)) for spec, own in groupings},
    }


def amount_caught(confusion: Confusion | None, floor: Floor) -> Decisions:
    """From counts in which each positive weighs its amount. A few large ones are no evidence."""
    found = (
        confusion.rate("tpr") if confusion and confusion.known("tpr", floor)[0] else Estimate(None)
    )
    return {"amount_caught": found.value, "amount_caught_interval": found.interval}


def pooled_ratio(
    tests: Sequence[Decisions], rate: Rate, fpr: float, spec: str | None = None
) -> float | None:
    """One ratio from the counts of several folds or seeds. A mean of ratios is biased low."""
    groupings = [test["groupings"][spec or next(iter(test["groupings"]))] for test in tests]
    names = sorted(
        {
            name
            for grouping in groupings
            for name, group in grouping["groups"].items()
            if not group.get("no_group")
        }
    )

    if not names:
        return None
    tables = [[counts_in(one["groups"].get(name, {})) for name in names] for one in groupings]
    # Seeds draw on the same rows, so a group is no larger for being counted in each of them.
    totals, flagged = np.mean(tables, axis=0).swapaxes(0, 1)
    return Confusion(totals, flagged).ratio(rate, Floor(fpr), interval=False).value


def _ratio(rate: Rate, found: Estimate) -> Ratio:
    return {
        "rate": rate,
        "value": found.value,
        "interval": found.interval,
        "fair": None if found.value is None else found.value >= FAIR_RATIO - 1e-12,
        "no_ratio_because": found.unknown_because,
    }
