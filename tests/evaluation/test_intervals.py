"""Seeded simulations in which the true TPR and FPR ratio are known in closed form."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binomtest, norm

from fedfair.metrics.confusion import Confusion, Floor
from fedfair.metrics.curve import Curve
from fedfair.metrics.intervals import wilson

FPR, SEPARATION, TRIALS = 0.05, 1.7, 1000
EDGES = np.r_[-np.inf, np.linspace(0.5, 3, 500), np.inf]


def coverage(negatives, positives, shares, shifts):
    """Scores are normal, moved up by the group's shift and by the label."""
    shares, shifts, rng = np.array(shares), np.array(shifts), np.random.default_rng(0)
    threshold = brentq(lambda cut: shares @ norm.sf(cut - shifts) - FPR, -5, 9)
    fprs, tpr = norm.sf(threshold - shifts), shares @ norm.sf(threshold - shifts - SEPARATION)
    chances = [
        np.diff(norm.cdf(EDGES - shifts[:, None] - label * SEPARATION)) * shares[:, None]
        for label in (0, 1)
    ]
    covered = {"tpr": 0, "ratio": 0, "tpr at a fixed threshold": 0}
    for _ in range(TRIALS):
        drawn = zip((negatives, positives), chances, strict=True)
        counts = np.stack([rng.multinomial(n, p.ravel()).reshape(p.shape) for n, p in drawn], 1)
        confusion = Confusion.at(counts, *Curve(counts.sum(axis=0)).window(FPR))
        intervals = (
            (confusion.overall.rate("tpr").interval, tpr),
            (confusion.ratio("fpr", Floor(FPR)).interval, fprs.min() / fprs.max()),
            (wilson(confusion.flagged[:, 1].sum(), positives), tpr),
        )
        for name, ((low, high), truth) in zip(covered, intervals, strict=True):
            covered[name] += low <= truth <= high
    return {name: hits / TRIALS for name, hits in covered.items()}


@pytest.mark.parametrize("shift", [0.55, 0.1, 0], ids=["ratio 0.34", "ratio 0.82", "ratio 1"])
@pytest.mark.parametrize("rows", [(900, 40), (1400, 1800), (20_000, 220), (200_000, 2200)], ids=str)
def test_intervals_cover_the_truth_93_to_98_times_in_100(rows, shift):
    covered = coverage(*rows, [0.82, 0.18], [0, shift])
    assert 0.93 <= covered["tpr"] <= 0.98
    assert 0.93 <= covered["ratio"] <= 0.98


def test_an_interval_that_ignores_the_threshold_falls_short():
    assert coverage(1400, 1800, [0.82, 0.18], [0, 0.55])["tpr at a fixed threshold"] < 0.75


@pytest.mark.parametrize("shifts", [[0, 0.2, 0.5], [0, 0, 0]], ids=str)
def test_three_groups_are_covered_too(shifts):
    assert 0.93 <= coverage(4000, 500, [0.5, 0.3, 0.2], shifts)["ratio"] <= 0.98


def test_groups_that_tie_for_an_extreme_make_the_interval_err_wide():
    assert coverage(4000, 500, [1 / 6] * 6, [0, 0, 0, 0.3, 0.3, 0.3])["ratio"] >= 0.95


@pytest.mark.parametrize(("hits", "total"), [(0, 7), (3, 3), (17, 19), (500, 10_000)])
def test_wilson_equals_scipy(hits, total):
    expected = binomtest(hits, total).proportion_ci(method="wilson")
    assert wilson(hits, total) == pytest.approx(tuple(expected))
