"""LEACE and INLP. Both need only the moments, so they give the pooled answer from sums."""

from functools import cached_property
from typing import Self

import numpy as np
from numba import njit
from pydantic import FiniteFloat, model_validator
from threadpoolctl import threadpool_limits

from fedfair.fairness.nullspace.moments import Moments
from fedfair.federation.wire import Value

_NEGLIGIBLE = 1e-6
_MAX_CLASSIFIERS = 50
_AT_CHANCE = 1e-4
"""A classifier that explains this share of a group's variance has an AUC of about 0.505."""


class Eraser(Value):
    """x − Σ ⟨x − mean, reads[k]⟩ × removes[k]."""

    mean: tuple[FiniteFloat, ...]
    reads: tuple[tuple[FiniteFloat, ...], ...]
    removes: tuple[tuple[FiniteFloat, ...], ...]

    @model_validator(mode="after")
    def _shapes_fit(self) -> Self:
        widths = {len(row) for row in (self.mean, *self.reads, *self.removes)}
        if len(widths) > 1 or len(self.reads) != len(self.removes):
            raise ValueError("the projection's directions do not fit each other")
        return self

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`mean`, `reads` and `removes`."""
        reads, removes = np.reshape([self.reads, self.removes], (2, -1, len(self.mean)))
        return np.array(self.mean), reads, removes

    @property
    def affine(self) -> tuple[np.ndarray, np.ndarray]:
        """The same map as x @ matrix + offset."""
        mean, reads, removes = self.arrays
        with threadpool_limits(1):
            return np.eye(len(mean)) - reads.T @ removes, mean @ reads.T @ removes

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        """In the vectors' own precision. A row's result does not depend on the other rows."""
        mean, reads, removes = self.arrays
        if vectors.shape[1:] != mean.shape:
            raise ValueError("the projection does not fit the vectors")
        erased = np.array(vectors, order="C")
        _erase(erased, mean, reads.T.copy(), removes)
        return erased

    def spread(self, moments: Moments) -> np.ndarray:
        """Each coordinate's standard deviation afterwards."""
        matrix = self.affine[0]
        return np.sqrt((moments.covariance @ matrix * matrix).sum(axis=0).clip(0))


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


@njit(cache=True, nogil=True)
def _erase(vectors: np.ndarray, mean: np.ndarray, reads: np.ndarray, removes: np.ndarray) -> None:
    amounts, change = np.empty(len(removes)), np.empty(len(mean))
    for vector in vectors:
        amounts[:], change[:] = 0, 0
        for place in range(len(mean)):
            for direction in range(len(amounts)):
                amounts[direction] += (vector[place] - mean[place]) * reads[place, direction]
        for direction in range(len(amounts)):
            for place in range(len(mean)):
                change[place] += amounts[direction] * removes[direction, place]
        for place in range(len(mean)):
            vector[place] -= change[place]
