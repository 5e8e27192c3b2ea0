"""The compiled loops that send rows through trees.

A tree is a full binary tree stored level by level. Each split is (feature, cut, missing_right):
a row goes right if its bin is above the cut. A cut of `NO_SPLIT` sends every row left.
"""

import numpy as np

from fedfair.schema.edges import MAX_BINS
from fedfair.threads import inlined_kernel, kernel

NO_SPLIT = 255
_BLOCK = 8192
_VECTOR_LEVELS = 6
_BINS = MAX_BINS + 1
GRID = np.array(np.divmod(np.arange(_BINS**2), _BINS), np.uint8)
"""Every bin of one feature with every bin of another."""


@kernel
def route(bins: np.ndarray, start: int, splits: np.ndarray, depth: int, nodes: np.ndarray) -> None:
    """The node that each row from `start` reaches after `depth` levels."""
    rows = len(nodes)
    for row in range(rows):
        nodes[row] = 0
    for level in range(depth):
        first = (1 << level) - 1
        if level >= _VECTOR_LEVELS:
            for row in range(rows):
                split = first + nodes[row]
                shift = splits[split, 2]
                value = np.uint8(bins[splits[split, 0], start + row] - shift)
                nodes[row] = 2 * nodes[row] + (value > splits[split, 1] - shift)
            continue
        # A pass for each node tests every row, but in SIMD lanes, so it beats a jump for each row.
        for node in range(first, -1, -1):
            column = bins[splits[first + node, 0], start : start + rows]
            wrap = np.uint8(splits[first + node, 2])  # Turns bin 0 into 255.
            cut = np.uint8(splits[first + node, 1] - wrap)
            here, left, right = np.uint8(node), np.uint8(2 * node), np.uint8(2 * node + 1)
            for row in range(rows):
                child = right if np.uint8(column[row] - wrap) > cut else left
                nodes[row] = child if nodes[row] == here else nodes[row]


@kernel
def add_trees(
    bins: np.ndarray,
    start: int,
    stop: int,
    splits: np.ndarray,
    leaves: np.ndarray,
    depth: int,
    margins: np.ndarray,
) -> None:
    buffer = np.empty(_BLOCK, np.uint8)
    for first in range(start, stop, _BLOCK):
        block = margins[first : min(first + _BLOCK, stop)]
        nodes = buffer[: len(block)]
        for tree in range(len(splits)):
            route(bins, first, splits[tree], depth, nodes)
            add_leaves(leaves[tree], 1 << depth, nodes, block)


@kernel
def add_tables(
    bins: np.ndarray, start: int, pairs: np.ndarray, tables: np.ndarray, margins: np.ndarray
) -> None:
    """Each table has a margin for every cell of `GRID`, for its pair of features."""
    for first in range(0, len(margins), _BLOCK):
        block = margins[first : first + _BLOCK]
        for pair in range(len(pairs)):
            high, low = bins[pairs[pair, 0], start + first :], bins[pairs[pair, 1], start + first :]
            table = tables[pair]
            for row in range(len(block)):
                block[row] += table[np.uint32(high[row] * _BINS + low[row])]


@kernel
def add_leaves(values: np.ndarray, used: int, leaves: np.ndarray, margins: np.ndarray) -> None:
    """Add `values[leaves]`. Among 16 or fewer, choosing bit by bit is twice as fast as a lookup."""
    if used > 16:
        for row in range(len(margins)):
            margins[row] += values[leaves[row]]
        return
    last = used - 1
    a, b, c, d = (
        _four(values, 0, last),
        _four(values, 4, last),
        _four(values, 8, last),
        _four(values, 12, last),
    )
    for row in range(len(margins)):
        leaf = leaves[row]
        among = _chosen(a, leaf, 1), _chosen(b, leaf, 1), _chosen(c, leaf, 1), _chosen(d, leaf, 1)
        margins[row] += _chosen(among, leaf, 4)


@inlined_kernel
def _four(values: np.ndarray, first: int, last: int) -> tuple:
    return (
        values[min(first, last)],
        values[min(first + 1, last)],
        values[min(first + 2, last)],
        values[min(first + 3, last)],
    )


@kernel
def _chosen(four: tuple, leaf: np.uint8, bit: int) -> np.int32:
    """By this bit of `leaf` and the next."""
    low, high = np.uint8(leaf & bit) != 0, np.uint8(leaf & 2 * bit) != 0
    first, second = four[1] if low else four[0], four[3] if low else four[2]
    return second if high else first
