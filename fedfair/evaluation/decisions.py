"""Rows by group, label and flag at some cuts: what a site counts for a `Confusion`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from fedfair.federation.questions import Sums
from fedfair.metrics.confusion import Clusters, Confusion
from fedfair.schema.counting import by_grouping, tables_in
from fedfair.schema.groups import Grouping

_PARTS = 1024
"""Of a row, in which chances are counted."""


class Labelled(Protocol):
    @property
    def labels(self) -> np.ndarray: ...
    @property
    def groups(self) -> list[np.ndarray]: ...
    @property
    def customers(self) -> np.ndarray | None: ...
    @property
    def chances(self) -> list[np.ndarray | None]: ...


def count_decisions(
    rows: Labelled, sizes: Sequence[int], reached: np.ndarray, cuts: int, *, by_customer: bool
) -> Sums:
    """`reached` is how many of the cuts each row's score reaches, or one more where it has none.

    A row whose group is estimated counts in each group by its chance.
    """
    sums = by_grouping(rows.groups, sizes, rows.labels, reached, cuts + 2)
    estimated = {index: one for index, one in enumerate(rows.chances) if one is not None}
    if not (by_customer or estimated):
        return sums
    scored = np.flatnonzero(reached <= cuts)
    customers = (
        pd.factorize(rows.customers[scored])[0]
        if by_customer and rows.customers is not None
        else np.arange(len(scored))
    )
    alike = customers, rows.labels[scored], reached[scored], cuts
    whole = _cluster_sums(0, 1, *alike)
    if by_customer:
        sums["positive customers"] = np.array([len(np.unique(customers[rows.labels[scored] == 1]))])
    for index, size in enumerate(sizes or [1]):
        if index not in estimated:
            own = _cluster_sums(rows.groups[index][scored], size, *alike) if sizes else whole
            sums[f"clusters {index}"] = np.vstack([own, whole])
            continue
        shares = np.rint(estimated[index].T * np.float64(_PARTS))
        places = (cuts + 2) * rows.labels.astype(np.intp) + reached
        tables = [np.bincount(places, share, 2 * cuts + 4).reshape(2, -1) for share in shares]
        own = np.vstack([_cluster_sums(0, 1, *alike, share[scored]) for share in shares])
        whole_in_parts = whole * np.append(_PARTS, np.full(16 * cuts, _PARTS**2))
        sums[f"parts {index}"] = np.array(tables).astype(np.int64)
        sums[f"clusters {index}"] = np.vstack([own, whole_in_parts])
    return sums


def _cluster_sums(
    groups: np.ndarray | int,
    size: int,
    customers: np.ndarray,
    labels: np.ndarray,
    reached: np.ndarray,
    cuts: int,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """For each group: its customers, and then for each cut the 16 `Clusters.products`."""
    units, keys = pd.factorize(customers * size + groups)
    each = np.rint(np.bincount(units, weights) / np.bincount(units))
    sums = [np.bincount(keys % size, each, size)]
    for cut in range(cuts):
        counts = np.bincount(4 * units + 2 * labels + (reached > cut), weights, 4 * len(keys))
        outcomes = counts.reshape(-1, 4).T
        sums += [np.bincount(keys % size, a * b, size) for a in outcomes for b in outcomes]
    return np.column_stack(sums).astype(np.int64)


@dataclass(frozen=True)
class Tally:
    """The total of `count_decisions`."""

    total: Sums
    cuts: Sequence[float]
    groupings: Sequence[Grouping]

    @property
    def rows(self) -> int:
        return int(self.total["0"].sum())

    @property
    def unlabelled(self) -> int:
        return int(self.total["unlabelled"][0])

    @property
    def unscored(self) -> int:
        return int(self.total["0"][..., -1].sum())

    def at(self, *cuts: float) -> list[Confusion]:
        """For each grouping, or else for all rows. Give one cut, or a window of three."""
        places, confusions = [self.cuts.index(cut) for cut in cuts], []
        for index, table in enumerate(tables_in(self.total)):
            clusters, parts = None, 1
            if f"parts {index}" in self.total:
                table, parts = self.total[f"parts {index}"] / _PARTS, _PARTS
            if (sums := self.total.get(f"clusters {index}")) is not None:
                products = sums[:, 1:].reshape(len(sums), -1, 4, 4)
                clusters = Clusters(
                    sums[:, 0] / parts, products[:, places[len(cuts) // 2]] / parts**2
                )
            is_group = self.groupings[index].is_group if self.groupings else True
            levels = [1 + place for place in places]
            confusions.append(
                Confusion.at(table[..., :-1], *levels, is_group=is_group, clusters=clusters)
            )
        return confusions
