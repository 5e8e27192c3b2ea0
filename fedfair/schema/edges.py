"""Bin edges, agreed from counts. Bin 0 is for missing values."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME
from fedfair.federation.questions import Exchange
from fedfair.schema.buckets import Buckets, Keys, cuts_below, descend
from fedfair.threads import kernel

MAX_BINS = 64
"""For values that are present."""
_EDGES = MAX_BINS - 1


def agree_edges(keys: Keys, columns: int) -> Exchange[np.ndarray]:
    """Edges for columns whose `keys` are float32 `float_keys`: a row each, padded with +inf."""
    found = yield from descend(keys, columns, (12, 5, 5, 5, 5), partial(map, _too_coarse))
    edges = [number_edges(buckets) for buckets in found]
    return np.array(edges, np.float32).reshape(columns, _EDGES)


def number_edges(buckets: Buckets) -> np.ndarray:
    return edges_of(cuts_below(buckets, np.float32), buckets.counts, MIN_ROWS_TO_NAME)


def edges_of(values: np.ndarray, counts: np.ndarray, least: int = 0) -> np.ndarray:
    """Edges at some of the sorted `values`, such that no bin is wasted on one frequent value.

    Each bin holds at least `least`.
    """
    starts = np.arange(1, len(values))
    if len(values) > MAX_BINS:
        capped = np.minimum(counts, _bin_size(counts))
        bins = ((np.cumsum(capped) - capped / 2) * MAX_BINS / capped.sum()).astype(int)
        starts = starts[np.diff(bins) > 0]
    below, kept = np.append(0, np.cumsum(counts)), [0]
    for start in starts.tolist():
        if min(below[start] - below[kept[-1]], below[-1] - below[start]) >= least:
            kept.append(start)
    return padded(values[kept[1:]])


def padded(edges: np.ndarray | Sequence[float] = ()) -> np.ndarray:
    """One feature's edges, as `bin_column` reads them."""
    return np.pad(np.array(edges, np.float32), (0, _EDGES - len(edges)), constant_values=np.inf)


def no_edges(features: int) -> np.ndarray:
    return np.tile(padded(), (features, 1))


def _bin_size(counts: np.ndarray) -> float:
    """The rows in a bin, once each bucket that is larger has a bin to itself."""
    if len(counts) <= MAX_BINS:
        return 0
    largest = np.sort(counts)[::-1][:MAX_BINS]
    sizes = (counts.sum() - np.cumsum(largest) + largest) / np.arange(MAX_BINS, 0, -1)
    return float(sizes[np.argmax(largest <= sizes)])


def _too_coarse(buckets: Buckets) -> np.ndarray:
    return buckets.counts > _bin_size(buckets.counts) / 2


@kernel
def bin_column(values: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    """1 + the number of edges at or below each value. Comparing with all beats a search."""
    used = 0
    while used < len(edges) and edges[used] < np.inf:
        used += 1
    ranks = np.empty(1024, np.int32)
    for start in range(0, len(values), 1024):
        block, out = values[start : start + 1024], bins[start : start + 1024]
        for row in range(len(block)):
            ranks[row] = block[row] == block[row]
        for first in range(0, used, 3):
            a, b, c = edges[first], edges[first + 1], edges[first + 2]
            for row in range(len(block)):
                value = block[row]
                ranks[row] += np.int32(value >= a) + np.int32(value >= b) + np.int32(value >= c)
        for row in range(len(block)):
            out[row] = ranks[row]
