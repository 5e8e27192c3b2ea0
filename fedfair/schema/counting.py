"""Rows by group, label and one more key. Every count by group is made here."""

from collections.abc import Sequence

import numpy as np

from fedfair.data.indexing import BLOCK_ROWS, blocks, counts_of
from fedfair.federation.questions import Sums


def tabulate(
    groups: np.ndarray | int,
    size: int,
    labels: np.ndarray,
    keys: np.ndarray | int = 0,
    width: int = 1,
) -> np.ndarray:
    """`size` groups by labels by `width` keys."""

    def places(block: slice) -> np.ndarray:
        group, key = (
            one[block] if np.ndim(one) else one for one in map(np.asarray, (groups, keys))
        )
        return (2 * group.astype(np.int32) + labels[block]) * width + key

    cells = 2 * size * width
    found = (counts_of(places(block), cells) for block in blocks(len(labels), BLOCK_ROWS + cells))
    return sum(found, np.zeros(cells, np.int64)).reshape(size, 2, width)


def by_grouping(
    groups: Sequence[np.ndarray],
    sizes: Sequence[int],
    labels: np.ndarray,
    keys: np.ndarray | int = 0,
    width: int = 1,
) -> Sums:
    """A table for each grouping, under its number. With none, all rows are one group."""
    if not sizes:
        return {"0": tabulate(0, 1, labels, keys, width)}
    groupings = zip(groups, sizes, strict=True)
    return {str(i): tabulate(*one, labels, keys, width) for i, one in enumerate(groupings)}


def tables_in(total: Sums, prefix: str = "") -> list[np.ndarray]:
    """The tables of `by_grouping`, in order."""
    return [total[f"{prefix}{i}"] for i in range(len(total)) if f"{prefix}{i}" in total]
