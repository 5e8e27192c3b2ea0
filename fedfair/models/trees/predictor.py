"""The margins of new rows under saved trees, without XGBoost.

A batch is binned at the trees' own cuts, so that splits compare bytes in SIMD lanes. Trees that
read one or two columns, as additive ones do, are added up beforehand into a table.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fedfair.models.trees.kernels import GRID
from fedfair.models.trees.nodes import LEAF, MAX_LEAVES, TreeNodes
from fedfair.models.trees.predictor_kernels import (
    SPLITS_A_PASS,
    add_margins,
    add_splits,
    walk,
)
from fedfair.schema.edges import MAX_BINS
from fedfair.threads import over_rows

_FEW_ROWS = 24
"""Up to here, following each row down each tree is quicker."""
_EDGES = MAX_BINS - 1
_IDLE = (0, 0, 255, 0, 0)
"""A split that moves no row."""


class _Tree(NamedTuple):
    splits: list[tuple[int, ...]]
    leaves: list[int]


class Predictor:
    def __init__(self, nodes: TreeNodes, features: int) -> None:
        self.nodes, self.features = nodes, features

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        """Int32, from rows by features. It is quickest if each column is contiguous."""
        if matrix.shape[1] < self.features:
            raise ValueError("the trees split on a feature that does not exist")
        margins = np.zeros(len(matrix), np.int32)
        if len(matrix) <= _FEW_ROWS:
            walk(np.array(matrix, np.float32, order="C"), *self.nodes, margins)
            return margins
        columns, plan = np.require(matrix.T, np.float32, ["C", "W"]), self._plan
        over_rows(
            lambda start, stop: add_margins(columns, start, stop, *plan, margins), len(matrix)
        )
        return margins

    @cached_property
    def _plan(self) -> tuple[np.ndarray, ...]:
        sources, edges, columns, cuts = _binning(self.nodes)
        by_columns: dict[tuple[int, ...], list[_Tree]] = defaultdict(list)
        for tree in _relabelled(self.nodes, columns, cuts):
            read = sorted({split[0] for split in tree.splits}) or [0]
            by_columns[(read[0], read[-1]) if len(read) <= 2 else ()].append(tree)
        wide = _stacked(by_columns.pop((), []))
        pairs = np.array(list(by_columns), np.int64).reshape(-1, 2)
        tables = np.zeros((len(pairs), GRID.shape[1]), np.int32)
        grid = np.zeros((len(sources), GRID.shape[1]), np.uint8)
        for ((first, second), trees), table in zip(by_columns.items(), tables, strict=True):
            grid[first], grid[second] = GRID
            add_splits(grid, *_stacked(trees), table)
        return sources, edges, pairs, tables, *wide


def _binning(nodes: TreeNodes) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each binned column's feature and edges, and each split's column and last bin on the left.

    A feature with more cuts than a column has edges becomes several columns.
    """
    is_split = nodes.children[:, 0] != LEAF
    columns, cuts = np.zeros((2, len(is_split)), np.int64)
    sources: list[int] = []
    edges: list[np.ndarray] = []
    for feature in np.unique(nodes.features[is_split]):
        at = is_split & (nodes.features == feature)
        values, ranks = np.unique(nodes.cuts[at], return_inverse=True)
        columns[at], cuts[at] = len(edges) + ranks // _EDGES, 1 + ranks % _EDGES
        padded = np.pad(values, (0, -len(values) % _EDGES), constant_values=np.inf)
        edges += list(padded.reshape(-1, _EDGES))
        sources += [feature] * (len(padded) // _EDGES)
    if not edges:
        sources, edges = [0], [np.full(_EDGES, np.inf, np.float32)]
    return np.array(sources, np.int64), np.array(edges), columns, cuts


def _relabelled(nodes: TreeNodes, columns: np.ndarray, cuts: np.ndarray) -> list[_Tree]:
    """Each tree as `add_splits` reads it."""
    wraps = (~nodes.missing_left).astype(np.int64)
    tests = np.column_stack([columns, wraps, cuts - wraps]).tolist()
    children, margins, trees = nodes.children.tolist(), nodes.margins.tolist(), []
    for root in nodes.roots.tolist():
        tree, queue = _Tree([], [0] * MAX_LEAVES), [(root, 0)]
        for node, label in queue:
            left, right = children[node]
            if left == LEAF:
                tree.leaves[label] = margins[node]
            else:
                tree.splits.append((*tests[node], label, len(tree.splits) + 1))
                queue += [(left, label), (right, len(tree.splits))]
        trees.append(tree)
    return trees


def _stacked(trees: Sequence[_Tree]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All the splits, where each tree's begin and end, and the leaves."""
    padded = [tree.splits + [_IDLE] * (-len(tree.splits) % SPLITS_A_PASS) for tree in trees]
    return (
        np.array([split for own in padded for split in own], np.int32).reshape(-1, len(_IDLE)),
        np.cumsum([0, *map(len, padded)]),
        np.array([tree.leaves for tree in trees], np.int32).reshape(-1, MAX_LEAVES),
    )
