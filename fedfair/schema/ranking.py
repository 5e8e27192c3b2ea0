"""Categories in an order that lets one split part the risky from the safe."""

from typing import NamedTuple

import numpy as np

from fedfair.schema.categories import Categories
from fedfair.schema.edges import MAX_BINS
from fedfair.schema.rows import FOLDS

_ALWAYS_RANKED = 32
_SURE_OF_ITS_RATE = 100
"""Rows of the rarer label, from which one row hardly moves its category."""


class Ranking(NamedTuple):
    categories: tuple[str | None, ...]
    rows: np.ndarray
    out_of_fold: np.ndarray | None = None


def rank_categories(found: Categories, totals: np.ndarray) -> Ranking:
    """`found` counts rows by fold and label, and `totals` is all training rows by label."""
    by_fold = found.rows.reshape(len(found.rows), FOLDS, 2)
    counts, usual = by_fold.sum(axis=1), totals[1] / totals.sum()
    rows, many = counts.sum(axis=1), len(counts) > MAX_BINS
    prior = _prior_rows(counts, usual) if many else 2 / min(usual, 1 - usual)

    def rates(counts: np.ndarray) -> np.ndarray:
        return (counts[..., 1] + prior * usual) / (counts.sum(axis=-1) + prior)

    own = rates(counts)
    if not many:  # Each has a bin. The rare rank as average: their rate would only recall labels.
        common = np.argsort(np.argsort(-rows, kind="stable")) < _ALWAYS_RANKED
        own = np.where(common | (rows >= 10 * prior), own, usual)
    order, labels = np.argsort(own, kind="stable"), [*found.labels, None]
    ranking = Ranking(tuple(labels[index] for index in order), rows[order].clip(1))
    if not many:
        return ranking
    places = np.searchsorted(own[order], rates(counts[:, None] - by_fold)[order].T)
    stays = (rows >= rows.sum() / MAX_BINS) | (counts.min(axis=1) >= _SURE_OF_ITS_RATE)
    places = np.where(stays[order], np.arange(len(order)), places.clip(max=len(order) - 1))
    return ranking._replace(out_of_fold=places.astype(np.float32))


def _prior_rows(counts: np.ndarray, usual: float) -> float:
    """How many rows at the usual rate to add to each category: the fewer, the more they differ.

    It is the beta-binomial model's estimate by moments.
    """
    rows = counts.sum(axis=1)
    spread = ((counts[:, 1] - usual * rows) ** 2 / rows.clip(1)).sum() / (usual * (1 - usual))
    likeness = (spread - np.count_nonzero(rows) + 1) / (rows.sum() - rows @ rows / rows.sum())
    return float(np.clip(1 / max(likeness, 1e-9) - 1, 1, 1e4))
