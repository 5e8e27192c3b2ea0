"""95% intervals from counts.

Where the threshold was set on the same rows, its own uncertainty is counted by the delta method.
A `window` holds the flagged counts at a higher FPR, at the threshold, and at a lower FPR.
"""

from statistics import NormalDist
from typing import TypeAlias

import numpy as np

Interval: TypeAlias = tuple[float, float]
Z = NormalDist().inv_cdf(0.975)


def wilson(hits: float, total: float) -> Interval | None:
    if total <= 0:
        return None
    centre = (hits + Z**2 / 2) / (total + Z**2)
    reach = Z * (hits * (total - hits) / total + Z**2 / 4) ** 0.5 / (total + Z**2)
    return max(0.0, float(centre - reach)), min(1.0, float(centre + reach))


def tpr_interval(window: np.ndarray, totals: np.ndarray) -> Interval | None:
    """`window` is cuts by labels. Wilson's interval, on as many rows as give the same variance."""
    if not totals.all():
        return None
    (wide, at, narrow), (negatives, positives) = window / totals, totals
    slope = (wide[1] - narrow[1]) / (wide[0] - narrow[0]) if wide[0] > narrow[0] else 0
    tpr = (window[1, 1] + 0.5) / (positives + 1)
    variance = tpr * (1 - tpr) / positives + slope**2 * at[0] * (1 - at[0]) / negatives
    effective = tpr * (1 - tpr) / variance
    return wilson(at[1] * effective, effective)


def ratio_interval(
    hits: np.ndarray, totals: np.ndarray, slopes: np.ndarray | None = None
) -> Interval:
    """For the lowest of these groups' rates over the highest.

    `slopes` says how fast each rate moves with the overall rate, where that one is held fixed.
    The interval is the range of the ratio over intervals for every pair, so it reaches 1 when the
    groups cannot be told apart.
    """
    rates = (hits + 0.5) / (totals + 1)
    variances = rates * (1 - rates) / totals
    pair_variance = np.add.outer(variances / rates**2, variances / rates**2)
    if slopes is not None:
        shares = totals / totals.sum()
        pull = np.subtract.outer(slopes / rates, slopes / rates)
        own = np.subtract.outer(shares * variances / rates, shares * variances / rates)
        pair_variance += pull**2 * (shares**2 @ variances) - 2 * pull * own
    np.fill_diagonal(pair_variance, 0)
    pairs = len(rates) * (len(rates) - 1) / 2
    gaps, errors = np.subtract.outer(np.log(rates), np.log(rates)), np.sqrt(pair_variance.clip(0))
    # The largest of many gaps is biased up, so only the claim of unfairness is widened for them.
    low = np.exp(-(gaps + Z * errors).max()) if hits.all() else 0.0
    high = np.exp(-(gaps - NormalDist().inv_cdf(1 - 0.025 / pairs) * errors).max())
    observed = (hits / totals).min() / (hits / totals).max()
    return float(min(low, observed)), float(max(high, observed))
