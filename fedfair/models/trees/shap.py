"""The SHAP values of trees (Lundberg et al. 2020), as XGBoost gives them, without importing it.

A leaf's worth to a set of features is a product over its path. So a feature's Shapley value is the
integral of a polynomial from 0 to 1, which a few Gauss-Legendre points give exactly.
"""

import numpy as np

from fedfair.models.trees.nodes import LEAF, TreeNodes
from fedfair.threads import kernel, over_rows

_BLOCK = 256


def tree_shap(nodes: TreeNodes, covers: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Rows by features, in margins. `covers` is the weight of the training rows at each node."""
    if matrix.shape[1] <= nodes.features.max() or len(covers) != len(nodes.features):
        raise ValueError("the trees do not fit their features or their weights")
    parents, splits = np.full(len(covers), -1), np.flatnonzero(nodes.children[:, 0] != LEAF)
    parents[nodes.children[splits]] = splits[:, None]
    depth, level = 1, splits
    while len(level := np.unique(parents[level][parents[level] >= 0])):
        depth += 1
    points, weights = np.polynomial.legendre.leggauss((min(depth, matrix.shape[1]) + 1) // 2)
    shares = (covers / covers[parents].clip(1e-9)).clip(1e-9)
    values = np.empty(matrix.shape)

    def fill(start: int, stop: int) -> None:
        for at in range(start, stop, _BLOCK):
            block = slice(at, min(at + _BLOCK, stop))
            columns = np.array(matrix[block].T, np.float32, order="C")
            added, work = np.zeros(columns.shape), np.empty((depth + 1, columns.shape[1]))
            _add(columns, *nodes[1:], parents, shares, (points + 1) / 2, weights / 2, work, added)
            values[block] = added.T

    over_rows(fill, len(matrix))
    return values


@kernel
def _add(
    columns: np.ndarray,
    children: np.ndarray,
    features: np.ndarray,
    cuts: np.ndarray,
    missing_left: np.ndarray,
    margins: np.ndarray,
    parents: np.ndarray,
    shares: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    work: np.ndarray,
    added: np.ndarray,
) -> None:
    # For each feature on a leaf's path: the share of training rows, and each row, that it lets by.
    path, passing = np.empty(len(work), np.int64), np.empty(len(work))
    follows, product, rows = work, work[-1], columns.shape[1]
    for leaf in range(len(parents)):
        if children[leaf, 0] != LEAF:
            continue
        node, length = leaf, 0
        while parents[node] >= 0:
            split, step = parents[node], 0
            while step < length and path[step] != features[split]:
                step += 1
            own, values = follows[step], columns[features[split]]
            if step == length:
                path[step], passing[step], length = features[split], 1.0, length + 1
                own[:] = 1.0
            passing[step] *= shares[node]
            cut, gaps_left, is_left = cuts[split], missing_left[split], children[split, 0] == node
            for row in range(rows):
                left = (values[row] < cut) | ((values[row] != values[row]) & gaps_left)
                own[row] *= left == is_left
            node = split
        for index in range(len(points)):
            point = points[index]
            product[:] = weights[index] * margins[leaf]
            for step in range(length):
                own, absent = follows[step], passing[step] * (1 - point)
                for row in range(rows):
                    product[row] *= absent + own[row] * point
            for step in range(length):
                own, total, share = follows[step], added[path[step]], passing[step]
                on, off = (1 - share) / (share * (1 - point) + point), -1 / (1 - point)
                for row in range(rows):
                    total[row] += product[row] * (off + own[row] * (on - off))
