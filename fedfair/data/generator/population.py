"""Who applies: the shares of months, labels, ages and categories, worked out from the facts."""

from functools import cache

import numpy as np

from fedfair.data.generator import facts
from fedfair.data.generator.columns import AGE_TILTS

AGES = np.array(list(facts.AGES))
# Decades from 30. The other columns hardly change with age beyond 60.
AGE_DRIVER = ((np.minimum(AGES, 60) - 30) / 10).astype(np.float32)


def cell_shares(variant: facts.Variant) -> np.ndarray:
    """The share of rows by [month, label, age]."""
    months = np.array(facts.ROWS_BY_MONTH) / sum(facts.ROWS_BY_MONTH)
    prevalence = _prevalence(variant, months)
    ages = _by_label(facts.AGES)
    older = AGES >= facts.OLDER_FROM
    shares = np.empty((len(months), *ages.shape))
    for group, (members, size) in enumerate(
        [(~older, 1 - variant.older_share), (older, variant.older_share)]
    ):
        labels = np.column_stack([1 - prevalence[:, group], prevalence[:, group]])
        within = ages[:, members] / ages[:, members].sum(axis=1, keepdims=True)
        shares[:, :, members] = size * months[:, None, None] * labels[:, :, None] * within
    return shares


@cache
def category_shares(column: str) -> np.ndarray:
    """A text column's shares by [label, age, value]: tilted by age, yet adding up to Base's."""
    values = facts.CATEGORIES[column]
    tilts = [AGE_TILTS.get(column, {}).get(value, 0.0) for value in values]
    by_value, by_age = _by_label(values)[:, None, :], _by_label(facts.AGES)[:, :, None]
    counts = by_value * np.exp(np.outer(AGE_DRIVER, tilts))
    for _ in range(50):  # iterative proportional fitting
        counts *= by_value / counts.sum(axis=1, keepdims=True)
        counts *= by_age / counts.sum(axis=2, keepdims=True)
    return counts / by_age


def _prevalence(variant: facts.Variant, months: np.ndarray) -> np.ndarray:
    """The fraud rate by [month, group]: Base's drift, scaled to the variant's averages."""
    drift = np.array(facts.FRAUD_PERCENT_BY_MONTH)
    periods = [(slice(None), variant.prevalence)]
    if variant.test_prevalence:
        periods = [
            (slice(facts.FIRST_TEST_MONTH), variant.prevalence),
            (slice(facts.FIRST_TEST_MONTH, None), variant.test_prevalence),
        ]
    return np.concatenate(
        [
            np.outer(drift[period] / np.average(drift[period], weights=months[period]), averages)
            for period, averages in periods
        ]
    )


def _by_label(table: dict) -> np.ndarray:
    rows, frauds = np.array(list(table.values()), dtype=float).T
    return np.array([rows - frauds, frauds])
