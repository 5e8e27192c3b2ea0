"""Which groups have enough evidence to count in a ratio."""

from statistics import NormalDist

import numpy as np

from fedfair.metrics.intervals import Z

MIN_EXPECTED_FLAGS = 5
_CHANCE = 0.05


def large_enough(totals: np.ndarray, rate: float) -> np.ndarray:
    """Whether each group expects enough flags at this rate.

    The extremes of many noisy rates lie far apart by chance, so the more groups, the more it takes.
    """
    others = max(int(np.count_nonzero(totals)) - 1, 1)
    allowance = (NormalDist().inv_cdf(1 - _CHANCE / 2 / others) / Z) ** 2
    return totals * rate >= MIN_EXPECTED_FLAGS * allowance - 1e-9


def stands_out(hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Whether chance cannot explain how far each group's rate is from the overall one.

    By Chernoff's bound, which holds for the smallest counts, shared among the groups.
    """
    usual = np.clip(hits.sum() / max(totals.sum(), 1e-9), 1e-9, 1 - 1e-9)
    own = (hits / totals.clip(1e-9)).clip(1e-12, 1 - 1e-12)
    surprise = totals * (own * np.log(own / usual) + (1 - own) * np.log((1 - own) / (1 - usual)))
    return surprise >= np.log(max(int(np.count_nonzero(totals)), 1) / _CHANCE)
