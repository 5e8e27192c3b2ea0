"""An audit's figures for one model, from its counts. See docs/audit.md for the keys."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.evaluation.audit.counting import Tally
from fedfair.metrics.figures import MIN_EXPECTED_FLAGS, Ratio, large_enough, ratio, share
from fedfair.metrics.intervals import tpr_interval, wilson
from fedfair.options import FAIR_RATIO
from fedfair.schema.groups import Grouping

MIN_GROUP = 30
RATES = ("tpr", "fpr", "precision", "recall", "f1", "accuracy", "selection_rate")
RATIOS = {
    "predictive_equality": "fpr",
    "equal_opportunity": "tpr",
    "predictive_parity": "precision",
    "accuracy_equality": "accuracy",
    "statistical_parity": "selection_rate",
}


def model_figures(
    tally: Tally, groupings: Sequence[Grouping], fpr: float, min_group: int | None
) -> dict[str, Any]:
    """Three cuts in `tally` mean that the middle one was set on these rows.

    Without `min_group`, a rate that rests on too few rows is unknown, and stays out of its ratio.
    """
    overall = _rates(tally.totals[0][0], tally.flagged[0][:, 0], tally)
    usual_fpr = max(fpr, overall["fpr"] or 0)
    figures = {
        grouping.spec: _grouping(grouping.names, totals, flagged, tally, usual_fpr, min_group)
        for grouping, totals, flagged in zip(
            groupings, tally.totals[1:], tally.flagged[1:], strict=True
        )
    }
    ranges = {rate: [one["ranges"][rate] for one in figures.values()] for rate in RATES}
    known = {rate: [gap for gap in gaps if gap is not None] for rate, gaps in ranges.items()}
    return {
        "unscored": tally.unscored,
        "overall": overall,
        "groupings": figures,
        "summed_ranges": {rate: sum(gaps) if gaps else None for rate, gaps in known.items()},
    }


def _fractions(totals: np.ndarray, flagged: np.ndarray) -> dict[str, tuple[Any, Any]]:
    """Each rate's numerator and denominator, where labels are the last axis."""
    (negatives, positives), (false, true) = totals.T, flagged.T
    return {
        "tpr": (true, positives),
        "fpr": (false, negatives),
        "precision": (true, true + false),
        "recall": (true, positives),
        "f1": (2 * true, true + false + positives),
        "accuracy": (true + negatives - false, negatives + positives),
        "selection_rate": (true + false, negatives + positives),
    }


def _rates(totals: np.ndarray, window: np.ndarray, tally: Tally) -> dict[str, Any]:
    false, true = flagged = window[len(window) // 2]
    figures: dict[str, Any] = {
        "rows": int(totals.sum()),
        "negatives": int(totals[0]),
        "positives": int(totals[1]),
        "false_positives": int(false),
        "true_positives": int(true),
    }
    for rate, (hits, total) in _fractions(totals, flagged).items():
        figures |= {rate: share(hits, total), f"{rate}_interval": wilson(hits, total)}
    # F1 is no proportion, but it is 2J / (1 + J) of one: TP / (TP + FP + FN).
    if jaccard := wilson(true, totals[1] + false):
        figures["f1_interval"] = tuple(2 * end / (1 + end) for end in jaccard)
    if len(window) > 1:
        # The threshold rests on the negatives of all groups.
        moving = np.column_stack([tally.flagged[0][:, 0, 0], window[:, 1]])
        interval = tpr_interval(moving, np.array([tally.totals[0][0, 0], totals[1]]))
        figures |= {"tpr_interval": interval, "recall_interval": interval}
    return figures


def _grouping(
    names: list[str],
    totals: np.ndarray,
    window: np.ndarray,
    tally: Tally,
    usual_fpr: float,
    min_group: int | None,
) -> dict[str, Any]:
    rows, least = totals.sum(axis=1), min_group or MIN_GROUP
    fractions = _fractions(totals, window[len(window) // 2])
    fewest = 1 if min_group else MIN_EXPECTED_FLAGS
    known = {rate: total >= fewest for rate, (_, total) in fractions.items()}
    if not min_group:
        known["fpr"] &= large_enough(totals[:, 0], usual_fpr)
    counted = {rate: known[rate] & (rows >= least) for rate in RATES}

    groups = {}
    for index in np.flatnonzero(rows):
        figures = _rates(totals[index], window[:, index], tally)
        for rate in (rate for rate in RATES if not known[rate][index]):
            figures |= {rate: None, f"{rate}_interval": None}
        if rows[index] < min(least, MIN_ROWS_TO_NAME):
            figures = dict.fromkeys(figures) | {"rows": figures["rows"]}
        left_out = [rate for rate in RATES if not counted[rate][index]]
        groups[names[index]] = figures | {"in_ratio": "fpr" not in left_out, "left_out": left_out}

    ratios = {}
    for name, rate in RATIOS.items():
        moving = window[..., 0] if rate == "fpr" and len(window) > 1 else None
        found = ratio(*fractions[rate], counted[rate], moving)
        if rate != "accuracy" and not window[len(window) // 2].any():
            found = Ratio(None, reason="nobody was flagged")
        elif found.value is None and counted[rate].sum() > 1:
            found = Ratio(None, reason="the rate is 0 in every group that counts")
        ratios[name] = {
            "rate": rate,
            "value": found.value,
            "interval": found.interval,
            "fair": None if found.value is None else found.value >= FAIR_RATIO - 1e-12,
            "no_ratio_because": found.reason,
        }
    spans = {rate: hits[counted[rate]] / n[counted[rate]] for rate, (hits, n) in fractions.items()}
    return {
        "fpr_ratio": ratios["predictive_equality"]["value"],
        "fpr_ratio_interval": ratios["predictive_equality"]["interval"],
        "no_ratio_because": ratios["predictive_equality"]["no_ratio_because"],
        "ratios": ratios,
        "ranges": {r: float(np.ptp(s)) if len(s) > 1 else None for r, s in spans.items()},
        "groups": groups,
    }
