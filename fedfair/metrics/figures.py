"""The reported figures, from counts. A figure that cannot be known is None, with the reason."""

from typing import Any, NamedTuple

import numpy as np

from fedfair.metrics.intervals import Interval, ratio_interval, wilson

MIN_EXPECTED_FLAGS = 5
"""A group that expects fewer false positives at the target rate is left out of the ratio."""
_MIN_ROWS_FOR_ACCURACY = 10


class Ratio(NamedTuple):
    value: float | None
    interval: Interval | None = None
    reason: str | None = None


def share(hits: Any, total: Any) -> float | None:
    return float(hits / total) if total else None


def large_enough(totals: np.ndarray, fpr: float) -> np.ndarray:
    return totals * fpr >= MIN_EXPECTED_FLAGS - 1e-9


def ratio(
    hits: np.ndarray, totals: np.ndarray, counted: np.ndarray, window: np.ndarray | None = None
) -> Ratio:
    """The lowest rate over the highest, among the `counted` groups.

    `window`, cuts by groups, is for a threshold that was set on these very counts.
    """
    if counted.sum() < 2:
        return Ratio(None, reason="not enough data: fewer than two groups are large enough")
    hits, totals = hits[counted], totals[counted]
    if not hits.any():
        return Ratio(None, reason="nobody was flagged")
    slopes = None
    if window is not None and (moved := (window[0] - window[2])[counted]).any():
        slopes = moved / totals / (moved.sum() / totals.sum())
    rates = hits / totals
    return Ratio(float(rates.min() / rates.max()), ratio_interval(hits, totals, slopes))


def grouping_figures(
    names: list[str],
    totals: np.ndarray,
    flagged: np.ndarray,
    fpr: float,
    window: np.ndarray | None = None,
) -> dict[str, Any]:
    """`totals` and `flagged` are groups by labels, and `window` is cuts by groups by labels."""
    counted = large_enough(totals[:, 0], fpr)
    fpr_ratio = ratio(
        flagged[:, 0], totals[:, 0], counted, None if window is None else window[..., 0]
    )
    rows = totals.sum(axis=1)
    parity = ratio(flagged.sum(axis=1), rows, large_enough(rows, fpr))
    groups = {
        name: {
            "rows": int(negatives + positives),
            "negatives": int(negatives),
            "positives": int(positives),
            "false_positives": int(false),
            "true_positives": int(true),
            "fpr": share(false, negatives) if enough else None,
            "fpr_interval": wilson(false, negatives) if enough else None,
            "tpr": share(true, positives) if positives >= MIN_EXPECTED_FLAGS else None,
            "tpr_interval": wilson(true, positives) if positives >= MIN_EXPECTED_FLAGS else None,
            "in_ratio": bool(enough),
        }
        for name, (negatives, positives), (false, true), enough in zip(
            names, totals, flagged, counted, strict=True
        )
        if negatives + positives
    }
    return {
        "fpr_ratio": fpr_ratio.value,
        "fpr_ratio_interval": fpr_ratio.interval,
        "no_ratio_because": fpr_ratio.reason,
        "parity_ratio": parity.value,
        "parity_ratio_interval": parity.interval,
        "groups": groups,
    }


def correct(totals: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """True negatives and true positives, where labels are the last axis."""
    return totals[..., 0] - flagged[..., 0] + flagged[..., 1]


def worst_accuracy(totals: np.ndarray, flagged: np.ndarray) -> float | None:
    rows = totals.sum(axis=1)
    counted = rows >= _MIN_ROWS_FOR_ACCURACY
    return (
        float((correct(totals, flagged)[counted] / rows[counted]).min()) if counted.any() else None
    )
