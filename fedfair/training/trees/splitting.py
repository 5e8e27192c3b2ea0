"""The coordinator's step: grow an open tree by one level from its summed histograms."""

import numpy as np

from fedfair.threads import kernel
from fedfair.training.trees.histograms import OpenTree


def choose_features(
    rng: np.random.Generator, bin_counts: np.ndarray, count: int, barred: np.ndarray | None = None
) -> np.ndarray:
    """A mask of `count` features, or of all that are not `barred`. Constant ones come last."""
    order = np.argsort(rng.random(len(bin_counts)) + (bin_counts <= 2), kind="stable")
    order = order if barred is None else order[~barred[order]]
    chosen = np.zeros(len(bin_counts), bool)
    chosen[order[:count]] = True
    return chosen


def grow(
    tree: OpenTree,
    sums: np.ndarray,
    bin_counts: np.ndarray,
    l2: float,
    min_cover: float,
    signs: np.ndarray | None = None,
    least_rows: float = 0,
    min_pulls: tuple[float, float] = (np.inf, np.inf),
) -> np.ndarray:
    """Split each node of the open level where that gains most. Returns the children's sums.

    No split runs against its feature's sign. With `least_rows`, the last series counts rows.
    A child under `min_cover` will do if its gradient reaches `min_pulls`, for either label.
    """
    signs = np.zeros(len(bin_counts), np.int64) if signs is None else signs
    first, features = (1 << tree.depth) - 1, np.flatnonzero(tree.chosen)
    level = tree.splits[first : 2 * first + 1]
    tree.depth += 1
    limits = float(l2), float(min_cover), float(least_rows), *map(float, min_pulls)
    children = _split_nodes(np.ascontiguousarray(sums), features, bin_counts, signs, *limits, level)
    return children[:-1] if least_rows else children


@kernel
def _split_nodes(
    sums: np.ndarray,
    features: np.ndarray,
    bin_counts: np.ndarray,
    signs: np.ndarray,
    l2: float,
    min_cover: float,
    least_rows: float,
    negatives_pull: float,
    positives_pull: float,
    splits: np.ndarray,
) -> np.ndarray:
    """`sums` holds the gradients of one or more outputs, the hessians, and any count of rows."""
    last = len(sums) - 1 - (least_rows > 0)
    children = np.zeros((len(sums), 2 * len(splits)))
    whole, below, left = np.empty(len(sums)), np.empty(len(sums)), np.empty(len(sums))
    for node in range(len(splits)):
        entries, whole[:], best = sums[:, node], 0, 1e-6
        for entry in range(bin_counts[features[0]]):
            for series in range(len(sums)):
                whole[series] += entries[series, entry]
        for series in range(last):
            best += whole[series] ** 2 / (whole[last] + l2)
        for series in range(len(sums)):  # Assigning an array would take a second to compile.
            children[series, 2 * node] = whole[series]
        start = 0
        for feature in features:
            below[:] = 0
            for cut in range(bin_counts[feature] - 1):
                for series in range(len(sums) * (cut > 0)):
                    below[series] += entries[series, start + cut]
                # Where training saw no missing value, one follows the larger side.
                unseen = entries[last, start] == 0
                larger_right = 2 * below[last] < whole[last]
                for missing_right in range(2 if cut else 1):
                    if unseen and missing_right != larger_right:
                        continue
                    for series in range(len(sums)):
                        left[series] = below[series] + (
                            0 if missing_right else entries[series, start]
                        )
                    right_cover, gain = whole[last] - left[last], 0.0
                    if left[last] < min_cover and -positives_pull < left[0] < negatives_pull:
                        continue
                    right_pull = whole[0] - left[0]
                    if right_cover < min_cover and -positives_pull < right_pull < negatives_pull:
                        continue
                    if least_rows and min(left[-1], whole[-1] - left[-1]) < least_rows:
                        continue
                    for series in range(last):
                        gain += left[series] ** 2 / (left[last] + l2)
                        gain += (whole[series] - left[series]) ** 2 / (right_cover + l2)
                    if gain > best:
                        rise = left[0] / (left[last] + l2) - (whole[0] - left[0]) / (
                            right_cover + l2
                        )
                        if cut and signs[feature] * rise < 0:
                            continue
                        best = gain
                        for series in range(len(sums)):
                            children[series, 2 * node] = left[series]
                        splits[node, 0], splits[node, 1] = feature, cut
                        splits[node, 2] = missing_right
            start += bin_counts[feature]
        for series in range(len(sums)):
            children[series, 2 * node + 1] = whole[series] - children[series, 2 * node]
    return children
