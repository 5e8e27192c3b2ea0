"""Saved trees as flat arrays of nodes, checked once, since the kernels check no bounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedfair.models.scorer import MARGIN_UNIT

MAX_LEAVES = 256
LEAF = -1


class TreeNodes(NamedTuple):
    """A row goes left if its value is below the cut. A child comes after its parent."""

    roots: np.ndarray
    children: np.ndarray
    """Nodes by (left, right), or `LEAF`."""
    features: np.ndarray
    cuts: np.ndarray
    missing_left: np.ndarray
    margins: np.ndarray
    """Of each leaf."""


def nodes_of(trees: Sequence[dict[str, list]], features: int) -> TreeNodes:
    """From XGBoost's lists."""
    sizes = np.array([len(tree["left_children"]) for tree in trees], np.int64)
    if not (len(sizes) and sizes.min() >= 1 and sizes.max() < 2 * MAX_LEAVES):
        raise ValueError(f"there must be trees, each of 1 to {MAX_LEAVES} leaves")

    def joined(name: str, dtype: type) -> np.ndarray:
        return np.concatenate([tree[name] for tree in trees]).astype(dtype).reshape(sizes.sum())

    roots = np.cumsum(sizes) - sizes
    own = np.column_stack([joined("left_children", np.int64), joined("right_children", np.int64)])
    leaf, cuts = own[:, 0] < 0, joined("split_conditions", np.float32)
    children = np.where(leaf[:, None], LEAF, own + roots.repeat(sizes)[:, None])
    split_on = np.where(leaf, 0, joined("split_indices", np.int64))
    margins = np.where(leaf, cuts, 0).astype(np.float64) * MARGIN_UNIT
    if not (
        (children > np.arange(len(leaf))[:, None])[~leaf].all()
        and (own < sizes.repeat(sizes)[:, None]).all()
        and np.bincount(children[~leaf].ravel()).max(initial=0) <= 1
        and 0 <= split_on.min() <= split_on.max() < features
        and not np.isnan(cuts).any()
    ):
        raise ValueError("the trees have a bad shape")
    if not ((margins == np.rint(margins)) & (np.abs(margins) < 2**24)).all():
        raise ValueError(f"a leaf is no multiple of 1/{MARGIN_UNIT}")
    missing_left = joined("default_left", np.bool_)
    return TreeNodes(roots, children, split_on, cuts, missing_left, margins.astype(np.int32))
