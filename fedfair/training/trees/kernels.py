"""The compiled loops that sum a site's gradients into histograms. All sums are integers."""

import numpy as np

from fedfair.data.hashing import mix
from fedfair.models.scorer import MARGIN_LIMIT, SCORES
from fedfair.models.trees.kernels import route
from fedfair.threads import inlined_kernel, kernel

_SAMPLED_BLOCK = 8192


_CHANCE_STEP = 16


CHANCES = np.ascontiguousarray(SCORES[_CHANCE_STEP // 2 :: _CHANCE_STEP])
"""A table of the logistic function that fits in the fastest cache."""


@kernel
def sample_gradients(
    start: int,
    stop: int,
    margins: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    hashes: np.ndarray,
    chances: np.ndarray,
    shift: int,
    salt: np.uint64,
    floor: float,
    scale: float,
) -> tuple[np.ndarray, np.ndarray, int]:
    """The sampled rows, their gradient and hessian packed in one integer, and the sum of sizes.

    A row whose gradient is under `floor` is kept with a chance in proportion, and scaled up to it.
    `weights` may be empty.
    """
    rows, kept = np.empty(stop - start + 1, np.uint32), 0
    weighted, multiplier = len(weights) > 0, mix(salt) | np.uint64(1)
    unit = np.float32(floor / (1 << 24))
    for row in range(np.uint64(start), np.uint64(stop)):
        step = min(max(margins[row] + shift + MARGIN_LIMIT, 0), 2 * MARGIN_LIMIT - 1)
        size = abs(chances[np.uint64(step) // np.uint64(_CHANCE_STEP)] - np.float32(labels[row]))
        if weighted:
            size *= weights[row]
        draw = np.int32(((hashes[row] + np.uint64(labels[row])) * multiplier) >> np.uint64(40))
        rows[np.uint64(kept)] = row
        kept += size >= np.float32(draw) * unit

    packed, mass = np.empty(kept, np.int64), 0
    for index in range(kept):
        row = rows[index]
        step = min(max(margins[row] + shift + MARGIN_LIMIT, 0), 2 * MARGIN_LIMIT - 1)
        error = abs(np.float64(chances[step // _CHANCE_STEP]) - labels[row])
        exact = scale * max(error * (weights[row] if weighted else 1.0), floor)
        whole = np.int64(min(exact, 2.0**31) + 0.5)
        hessian = np.int64(whole * (1 - error) + 0.5)
        packed[index] = ((-whole if labels[row] else whole) << 32) + hessian
        mass += int(whole)
    return rows[:kept], packed, mass


@kernel
def fill_histograms(
    bins: np.ndarray,
    rows: np.ndarray,
    packed: np.ndarray,
    hashes: np.ndarray,
    splits: np.ndarray,
    depths: np.ndarray,
    bags: np.ndarray,
    chosen: np.ndarray,
    bin_counts: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Add each row to its node, for each open tree. The order is tree, node, chosen feature, bin.

    A tree whose bag is not 0 sees half of the rows, picked by their hash.
    """
    size = max(min(_SAMPLED_BLOCK, len(rows)), 1)
    local = np.empty((len(bins), size), np.uint8)
    nodes, bagged = np.empty(size, np.uint8), np.empty(size, np.int64)
    columns, offsets = np.empty(len(bins), np.int64), np.empty(len(bins), np.int64)
    for first in range(0, len(rows), size):
        picked = rows[first : first + size]
        count = len(picked)
        for feature in range(len(bins)):
            source, target = bins[feature], local[feature]
            for row in range(count):
                target[row] = source[picked[row]]
        base = 0
        for tree in range(len(splits)):
            route(local, 0, splits[tree], depths[tree], nodes[:count])
            values = packed[first : first + count]
            if bags[tree]:
                multiplier = mix(np.uint64(bags[tree])) | np.uint64(1)
                for row in range(count):
                    inside = np.int64((hashes[picked[row]] * multiplier) >> np.uint64(63))
                    bagged[row] = values[row] * inside
                values = bagged[:count]
            used = width = 0
            for feature in range(len(bins)):
                if chosen[tree, feature]:
                    columns[used], offsets[used] = feature, base + width
                    used, width = used + 1, width + bin_counts[feature]
            _add_rows(local, nodes, values, columns[:used], offsets, np.uint64(width), histograms)
            base += width << depths[tree]


@inlined_kernel
def _add_rows(
    bins: np.ndarray,
    nodes: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    width: np.uint64,
    histograms: np.ndarray,
) -> None:
    # Four features a pass share the loads, and hide the wait when rows hit the same bin.
    whole = len(columns) // 4 * 4
    for at in range(0, whole, 4):
        a, b = bins[columns[at]], bins[columns[at + 1]]
        c, d = bins[columns[at + 2]], bins[columns[at + 3]]
        into_a, into_b = histograms[offsets[at] :], histograms[offsets[at + 1] :]
        into_c, into_d = histograms[offsets[at + 2] :], histograms[offsets[at + 3] :]
        for row in range(len(values)):
            node, value = np.uint64(nodes[row]) * width, values[row]
            into_a[node + np.uint64(a[row])] += value
            into_b[node + np.uint64(b[row])] += value
            into_c[node + np.uint64(c[row])] += value
            into_d[node + np.uint64(d[row])] += value
    for at in range(whole, len(columns)):
        a, into_a = bins[columns[at]], histograms[offsets[at] :]
        for row in range(len(values)):
            into_a[np.uint64(nodes[row]) * width + np.uint64(a[row])] += values[row]
