"""The coordinator's step: grow an open tree by one level from its summed histograms."""

import numpy as np

from fedfair.threads import kernel
from fedfair.training.trees.histograms import OpenTree


def choose_features(rng: np.random.Generator, bin_counts: np.ndarray, count: int) -> np.ndarray:
    """A mask of `count` features. Constant ones come last."""
    order = np.argsort(rng.random(len(bin_counts)) + (bin_counts <= 2), kind="stable")
    chosen = np.zeros(len(bin_counts), bool)
    chosen[order[:count]] = True
    return chosen


def grow(
    tree: OpenTree, sums: np.ndarray, bin_counts: np.ndarray, l2: float, min_cover: float
) -> np.ndarray:
    """Split each node of the open level where that gains most. Returns the children's sums."""
    first, features = (1 << tree.depth) - 1, np.flatnonzero(tree.chosen)
    level = tree.splits[first : 2 * first + 1]
    tree.depth += 1
    return _split_nodes(np.ascontiguousarray(sums), features, bin_counts, l2, min_cover, level)


@kernel
def _split_nodes(
    sums: np.ndarray,
    features: np.ndarray,
    bin_counts: np.ndarray,
    l2: float,
    min_cover: float,
    splits: np.ndarray,
) -> np.ndarray:
    children = np.zeros((2, 2 * len(splits)))
    for node in range(len(splits)):
        gradients, hessians = sums[0, node], sums[1, node]
        gradient = hessian = 0.0
        for entry in range(bin_counts[features[0]]):
            gradient, hessian = gradient + gradients[entry], hessian + hessians[entry]
        best, best_gradient, best_hessian = gradient**2 / (hessian + l2) + 1e-6, gradient, hessian
        start = 0
        for feature in features:
            below_gradient = below_hessian = 0.0
            for cut in range(bin_counts[feature] - 1):
                if cut:
                    below_gradient += gradients[start + cut]
                    below_hessian += hessians[start + cut]
                # Where training saw no missing value, one follows the larger side.
                unseen = hessians[start] == 0
                larger_right = 2 * below_hessian < hessian
                for missing_right in range(2 if cut else 1):
                    if unseen and missing_right != larger_right:
                        continue
                    left_gradient = below_gradient + (0 if missing_right else gradients[start])
                    left_hessian = below_hessian + (0 if missing_right else hessians[start])
                    if min(left_hessian, hessian - left_hessian) < min_cover:
                        continue
                    gain = left_gradient**2 / (left_hessian + l2)
                    gain += (gradient - left_gradient) ** 2 / (hessian - left_hessian + l2)
                    if gain > best:
                        best, best_gradient, best_hessian = gain, left_gradient, left_hessian
                        splits[node, 0], splits[node, 1] = feature, cut
                        splits[node, 2] = missing_right
            start += bin_counts[feature]
        children[0, 2 * node], children[0, 2 * node + 1] = best_gradient, gradient - best_gradient
        children[1, 2 * node], children[1, 2 * node + 1] = best_hessian, hessian - best_hessian
    return children
