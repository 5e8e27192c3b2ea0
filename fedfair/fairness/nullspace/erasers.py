"""LEACE and INLP. Both need only the moments, so they give the pooled answer from sums."""

import numpy as np
from threadpoolctl import threadpool_limits

from fedfair.fairness.nullspace.moments import Moments
from fedfair.models.projection import Eraser

_NEGLIGIBLE = 1e-6
_MAX_CLASSIFIERS = 50
_AT_CHANCE = 1e-4
"""A classifier that explains this share of a group's variance has an AUC of about 0.505."""


def fit_eraser(name: str, moments: Moments) -> Eraser:
    with threadpool_limits(1):  # The last bits must not depend on the machine's cores.
        reads, removes = {"leace": leace, "inlp": inlp}[name](moments)
    return Eraser(mean=moments.mean.tolist(), reads=reads.T.tolist(), removes=removes.T.tolist())


def leace(moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """The least change that leaves the groups with equal means (Belrose et al. 2023)."""
    variances, axes = np.linalg.eigh(_shrunk(moments.covariance, moments.rows))
    varying = variances > variances[-1] * len(variances) * np.finfo(float).eps
    spreads, axes = np.sqrt(variances[varying]), axes[:, varying]
    directions = _span((axes / spreads).T @ moments.cross, floor=_NEGLIGIBLE)
    return axes / spreads @ directions, axes * spreads @ directions


def inlp(moments: Moments) -> tuple[np.ndarray, np.ndarray]:
    """Project out linear classifiers until none finds the group (Ravfogel et al. 2020).

    They are ridge classifiers, which the moments determine, so an iteration costs no round.
    """
    covariance, cross, width = moments.covariance, moments.cross, len(moments.mean)
    shares = moments.counts / moments.rows
    ridge = np.eye(width) * (np.trace(covariance) / width or 1)
    removed = np.empty((width, 0))
    for _ in range(_MAX_CLASSIFIERS):
        best = np.linalg.solve(covariance + _NEGLIGIBLE * ridge, cross)
        if ((best * cross).sum(axis=0) <= _AT_CHANCE * shares * (1 - shares)).all():
            break
        weights = np.linalg.solve(covariance + ridge, cross)
        weights -= removed @ (removed.T @ weights)
        new = _span(weights, floor=_NEGLIGIBLE * np.linalg.norm(weights))
        removed = np.hstack([removed, new])
        covariance = covariance - new @ (new.T @ covariance)
        covariance, cross = covariance - covariance @ new @ new.T, cross - new @ (new.T @ cross)
    return removed, removed


def _span(columns: np.ndarray, floor: float) -> np.ndarray:
    basis, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, sizes > floor]


def _shrunk(covariance: np.ndarray, rows: int) -> np.ndarray:
    """Optimal linear shrinkage (Bodnar, Gupta and Parolya 2014), for rows few beside the width."""
    width, trace = len(covariance), np.trace(covariance)
    excess = np.square(covariance).sum() - trace**2 / width
    share = min(trace**2 / rows / excess, 1) if excess > 0 else 0
    return (1 - share) * covariance + share * trace / width * np.eye(width)
