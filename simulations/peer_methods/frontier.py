"""Figures from flags, and the TPR at which a method's frontier reaches an FPR ratio of 0.8."""

import numpy as np
import pandas as pd

from fedfair.metrics.verdict import FAIR_RATIO

_RESAMPLES = 300


def rates(flags: np.ndarray, labels: np.ndarray, groups: np.ndarray, weights=1.0):
    """TPR, FPR and group 0's FPR over group 1's. `flags` is settings by rows."""
    cells = np.array([labels == 1, labels == 0, *((labels == 0) & (groups == g) for g in (0, 1))])
    cells = (cells * weights).astype(np.float32)
    tpr, fpr, first, second = cells @ flags.T.astype(np.float32) / cells.sum(axis=1)[:, None]
    return tpr, fpr, first.clip(1e-9) / second.clip(1e-9)


def tpr_when_fair(tpr: np.ndarray, quotient: np.ndarray, bar: float = FAIR_RATIO) -> float:
    """Interpolated where the settings, in order, first reach `bar`. NaN if they never do.

    The ratio keeps the plain model's direction, so a setting that overshoots counts as past it.
    """
    ratio = quotient if quotient[0] <= 1 else 1 / quotient
    if not (ratio >= bar).any():
        return np.nan
    first = int(np.argmax(ratio >= bar))
    around = slice(max(first - 1, 0), first + 1)
    return float(np.interp(bar, ratio[around], tpr[around]))


def price_of_fairness(frontiers: dict[str, np.ndarray], flags, labels, groups) -> pd.DataFrame:
    """What each method keeps and loses at 0.8. `frontiers` gives its settings' places in `flags`.

    `lead` is the first method's TPR at 0.8 less this one's. Its 95% interval comes from resampling
    the test rows, among the resamples in which both reach 0.8.
    """

    def when_fair(weights):
        tpr, _, quotient = rates(flags, labels, groups, weights)
        return np.array([tpr_when_fair(tpr[at], quotient[at]) for at in frontiers.values()])

    rng = np.random.default_rng(0)
    resampled = np.array([when_fair(rng.poisson(size=len(labels))) for _ in range(_RESAMPLES)])
    leads = pd.DataFrame(resampled[:, :1] - resampled).quantile([0.025, 0.975]).to_numpy()
    fair, tpr = when_fair(1.0), rates(flags, labels, groups)[0]
    plain = np.array([tpr[at[0]] for at in frontiers.values()])
    low, high = np.where(np.isnan(fair[0] - fair), np.nan, leads)
    return pd.DataFrame(
        {"method": list(frontiers), "plain_tpr": plain, "fair_tpr": fair, "lost": plain - fair}
    ).assign(lead=fair[0] - fair, lead_low=low, lead_high=high)
