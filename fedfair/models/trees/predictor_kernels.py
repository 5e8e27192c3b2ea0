"""The compiled loops that score new rows. They check no bounds."""

import numpy as np

from fedfair.models.scorer import MARGIN_UNIT
from fedfair.models.trees.kernels import add_leaves, add_tables
from fedfair.models.trees.nodes import LEAF, MAX_LEAVES
from fedfair.schema.edges import bin_column
from fedfair.threads import inlined_kernel, kernel

SPLITS_A_PASS = 5
_BLOCK = 4096


@kernel
def walk(
    matrix: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    features: np.ndarray,
    cuts: np.ndarray,
    missing_left: np.ndarray,
    leaves: np.ndarray,
    margins: np.ndarray,
) -> None:
    for row in range(len(matrix)):
        for node in roots:
            while children[node, 0] != LEAF:
                value = matrix[row, features[node]]
                left = value < cuts[node] if value == value else missing_left[node]
                node = children[node, 0 if left else 1]
            margins[row] += leaves[node]


@inlined_kernel
def _rule(split: np.ndarray) -> tuple:
    return np.uint8(split[1]), np.uint8(split[2]), np.uint8(split[3]), np.uint8(split[4])


@inlined_kernel
def _moved(label: np.uint8, value: np.uint8, rule: tuple) -> np.uint8:
    wrap, cut, old, new = rule
    return new if (label == old) & (np.uint8(value - wrap) > cut) else label


@kernel
def add_splits(
    bins: np.ndarray, splits: np.ndarray, ends: np.ndarray, leaves: np.ndarray, margins: np.ndarray
) -> None:
    """A split is (column, wrap, cut, old, new). A wrap of 1 turns the missing bin, 0, into 255.

    All rows start a tree with the label 0. Those with the label `old` whose bin is above the cut
    get `new`, and the last label is the leaf. So a tree costs its splits, whatever its depth.
    """
    rows = len(margins)
    labels = np.empty(rows, np.uint8)
    for tree in range(len(leaves)):
        for row in range(rows):
            labels[row] = 0
        # Several splits in one pass keep the labels in registers.
        for at in range(ends[tree], ends[tree + 1], SPLITS_A_PASS):
            a, first = bins[splits[at, 0]], _rule(splits[at])
            b, second = bins[splits[at + 1, 0]], _rule(splits[at + 1])
            c, third = bins[splits[at + 2, 0]], _rule(splits[at + 2])
            d, fourth = bins[splits[at + 3, 0]], _rule(splits[at + 3])
            e, fifth = bins[splits[at + 4, 0]], _rule(splits[at + 4])
            for row in range(rows):
                label = _moved(_moved(labels[row], a[row], first), b[row], second)
                label = _moved(_moved(label, c[row], third), d[row], fourth)
                labels[row] = _moved(label, e[row], fifth)
        add_leaves(leaves[tree], min(1 + ends[tree + 1] - ends[tree], MAX_LEAVES), labels, margins)


@kernel
def add_margins(
    columns: np.ndarray,
    start: int,
    stop: int,
    sources: np.ndarray,
    edges: np.ndarray,
    pairs: np.ndarray,
    tables: np.ndarray,
    splits: np.ndarray,
    ends: np.ndarray,
    leaves: np.ndarray,
    margins: np.ndarray,
) -> None:
    """A block's bins stay in the cache while every tree reads them."""
    bins = np.empty((len(sources), _BLOCK), np.uint8)
    for first in range(start, stop, _BLOCK):
        last = min(first + _BLOCK, stop)
        block = margins[first:last]
        for column in range(len(sources)):
            bin_column(columns[sources[column], first:last], edges[column], bins[column])
        add_tables(bins, 0, pairs, tables, block)
        add_splits(bins, splits, ends, leaves, block)


@kernel
def logistic(margins: np.ndarray) -> np.ndarray:
    """As XGBoost has it, with the C library's `expf`. NumPy's own differs in the last bit."""
    scores, one = np.empty(len(margins), np.float32), np.float32(1)
    for row in range(len(margins)):
        against = min(np.float32(-margins[row] / MARGIN_UNIT), np.float32(88.7))
        scores[row] = one / (np.exp(against) + one)
    return scores
