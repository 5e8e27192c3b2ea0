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


class Labelled(Protocol):
    @property
    def labels(self) -> np.ndarray: ...
    @property
    def groups(self) -> list[np.ndarray]: ...
    @property
    def customers(self) -> np.ndarray | None: ...


def count_decisions(
    rows: Labelled, sizes: Sequence[int], reached: np.ndarray, cuts: int, *, by_customer: bool
) -> Sums:
    """`reached` is how many of the cuts each row's score reaches, or one more where it has none."""
    sums = by_grouping(rows.groups, sizes, rows.labels, reached, cuts + 2)
    if by_customer:
        scored = reached <= cuts
        customers = np.arange(len(reached)) if rows.customers is None else rows.customers
        alike = (pd.factorize(customers[scored])[0], rows.labels[scored], reached[scored], cuts)
        whole = _cluster_sums(np.zeros(scored.sum(), np.intp), 1, *alike)
        by_group = [
            _cluster_sums(g[scored], n, *alike) for g, n in zip(rows.groups, sizes, strict=True)
        ]
        sums |= {
            f"clusters {i}": np.vstack([own, whole]) for i, own in enumerate(by_group or [whole])
        }
    return sums


def _cluster_sums(
    groups: np.ndarray,
    size: int,
    customers: np.ndarray,
    labels: np.ndarray,
    reached: np.ndarray,
    cuts: int,
) -> np.ndarray:
    """For each group: its customers, and then for each cut the 16 `Clusters.products`."""
    units, keys = pd.factorize(customers * size + groups)
    sums = [np.bincount(keys % size, minlength=size)]
    for cut in range(cuts):
        counts = np.bincount(4 * units + 2 * labels + (reached > cut), minlength=4 * len(keys))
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
    def unscored(self) -> int:
        return int(self.total["0"][..., -1].sum())

    def at(self, *cuts: float) -> list[Confusion]:
        """For each grouping, or else for all rows. Give one cut, or a window of three."""
        places, confusions = [self.cuts.index(cut) for cut in cuts], []
        for index, table in enumerate(tables_in(self.total)):
            clusters = None
            if (sums := self.total.get(f"clusters {index}")) is not None:
                products = sums[:, 1:].reshape(len(sums), -1, 4, 4)
                clusters = Clusters(sums[:, 0], products[:, places[len(cuts) // 2]])
            is_group = self.groupings[index].is_group if self.groupings else True
            levels = [1 + place for place in places]
            confusions.append(
                Confusion.at(table[..., :-1], *levels, is_group=is_group, clusters=clusters)
            )
        return confusions
