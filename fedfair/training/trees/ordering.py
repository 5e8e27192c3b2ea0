"""Move a finished tree's leaves as little as it takes to make the tree monotone.

Gradients change between a tree's levels, so bounds that were handed down from a split would be
stale. Here only those leaves are held in order between which one row can really move.
"""

import numpy as np

from fedfair.schema.edges import MAX_BINS
from fedfair.threads import kernel

_SWEEPS = 200


def in_order(
    splits: np.ndarray, values: np.ndarray, weights: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """`values` and their `weights` are trees by leaves, and `signs` those of `monotone_signs`."""
    if not signs.any():
        return values
    values = values.copy()
    for tree, own, weight in zip(splits, values, weights, strict=True):
        used, places = np.unique(tree[:, 0], return_inverse=True)
        if signs[used].any():
            pairs = _ordered_pairs(tree.astype(np.int64), places, signs[used])
            _project(own, weight + 1e-9, pairs)
    return values


@kernel
def _ordered_pairs(splits: np.ndarray, places: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The leaves (lower, higher) that a change of one monotone input alone leads between."""
    shape = 2 * len(splits) + 1, len(signs)
    # Each node's box: a span of bins for each feature, and whether a missing value gets there.
    low, high, gaps = np.ones(shape, np.int64), np.full(shape, MAX_BINS), np.ones(shape, np.bool_)
    for node in range(len(splits)):
        at, cut, left, right = places[node], splits[node, 1], 2 * node + 1, 2 * node + 2
        for other in range(len(signs)):
            low[left, other] = low[right, other] = low[node, other]
            high[left, other] = high[right, other] = high[node, other]
            gaps[left, other] = gaps[right, other] = gaps[node, other]
        high[left, at], low[right, at] = min(high[node, at], cut), max(low[node, at], cut + 1)
        gaps[left if splits[node, 2] else right, at] = False
    first, count = len(splits), 0
    pairs = np.empty(((first + 1) ** 2, 2), np.int64)
    for one in range(first, shape[0]):
        for other in range(first, shape[0]):
            apart, rises = 0, False
            for at in range(len(signs)):
                meet = max(low[one, at], low[other, at]) <= min(high[one, at], high[other, at])
                if meet:
                    continue
                filled = low[one, at] <= high[one, at] and low[other, at] <= high[other, at]
                along = filled and signs[at] * (low[other, at] - low[one, at]) > 0
                if not (gaps[one, at] and gaps[other, at]):
                    apart += 1 if along else 2
                rises |= along
            if rises and apart <= 1:
                pairs[count, 0], pairs[count, 1] = one - first, other - first
                count += 1
    return pairs[:count]


@kernel
def _project(values: np.ndarray, weights: np.ndarray, pairs: np.ndarray) -> None:
    """Weighted least squares, by ascent on one pair's multiplier at a time."""
    multipliers = np.zeros(len(pairs))
    for _ in range(_SWEEPS):
        largest = 0.0
        for pair in range(len(pairs)):
            lower, higher = pairs[pair, 0], pairs[pair, 1]
            reach = 1 / weights[lower] + 1 / weights[higher]
            change = max((values[lower] - values[higher]) / reach, -multipliers[pair])
            multipliers[pair] += change
            values[lower] -= change / weights[lower]
            values[higher] += change / weights[higher]
            largest = max(largest, abs(change) * reach)
        if largest < 1e-5:
            break
    # That only comes near, and the order has to be exact.
    settled = False
    while not settled:
        settled = True
        for pair in range(len(pairs)):
            if values[pairs[pair, 0]] > values[pairs[pair, 1]]:
                values[pairs[pair, 1]], settled = values[pairs[pair, 0]], False
