"""Rows by group, label and flag at some cuts: what a site counts for a `Confusion`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
import pandas as pd

from fedfair.errors import refusal
from fedfair.federation.questions import Sums
from fedfair.metrics.confusion import Clusters, Confusion
from fedfair.schema.counting import by_grouping, tables_in
from fedfair.schema.groups import Grouping
from fedfair.schema.weights import QUANTA, Weights
from fedfair.threads import kernel


class Labelled(Protocol):
    @property
    def labels(self) -> np.ndarray: ...
    @property
    def groups(self) -> list[np.ndarray]: ...
    @property
    def customers(self) -> np.ndarray | None: ...
    @property
    def chances(self) -> list[np.ndarray | None]: ...
    @property
    def weights(self) -> np.ndarray | None: ...


def count_decisions(
    rows: Labelled, sizes: Sequence[int], reached: np.ndarray, cuts: int, *, by_customer: bool
) -> Sums:
    """`reached` is how many of the cuts each row's score reaches, or one more where it has none.

    A row whose group is estimated counts in each group by its chance.
    """
    sums = by_grouping(rows.groups, sizes, rows.labels, reached, cuts + 2)
    estimated = {index: one for index, one in enumerate(rows.chances) if one is not None}
    if not (by_customer or estimated or rows.weights is not None):
        return sums
    scored = np.flatnonzero(reached <= cuts)
    customers = (
        pd.factorize(rows.customers[scored])[0]
        if by_customer and rows.customers is not None
        else np.arange(len(scored))
    )
    alike = customers, rows.labels[scored], reached[scored], cuts
    if by_customer:
        sums["positive customers"] = np.array([len(pd.unique(customers[rows.labels[scored] == 1]))])
    quanta = np.full(len(reached), float(QUANTA)) if rows.weights is None else rows.weights
    places, width = (cuts + 2) * rows.labels.astype(np.intp) + reached, 2 * (cuts + 2)

    @cache
    def of_all(*, weighted: bool) -> np.ndarray:
        return _cluster_sums(0, 1, *alike, quanta[scored] if weighted else None)

    for index, size in enumerate(sizes or [1]):
        groups = rows.groups[index] if sizes else np.zeros(len(reached), np.intp)
        weighted = index in estimated or rows.weights is not None
        if index in estimated:
            chances = estimated[index].T.astype(np.float64)
            shares = np.rint(chances * quanta)
            table = np.array([np.bincount(places, share, width) for share in shares])
            own = np.vstack(
                [
                    _cluster_sums(0, 1, *alike, share[scored], np.rint(chance[scored] * QUANTA))
                    for share, chance in zip(shares, chances, strict=True)
                ]
            )
        elif weighted:
            table = np.bincount(groups * np.intp(width) + places, quanta, size * width)
            own = _cluster_sums(groups[scored], size, *alike, quanta[scored])
        else:
            own = _cluster_sums(groups[scored], size, *alike) if sizes else of_all(weighted=False)
        if weighted:
            sums[f"parts {index}"] = table.reshape(size, 2, -1).astype(np.int64)
        sums[f"clusters {index}"] = np.vstack([own, of_all(weighted=weighted)])
    return sums


def _cluster_sums(
    groups: np.ndarray | int,
    size: int,
    customers: np.ndarray,
    labels: np.ndarray,
    reached: np.ndarray,
    cuts: int,
    weights: np.ndarray | None = None,
    chances: np.ndarray | None = None,
) -> np.ndarray:
    """For each group: its customers, and then for each cut the 16 `Clusters.products`.

    With `weights`, all is in quanta, as are the `chances` that the rows are in the group.
    """
    units, keys = pd.factorize(customers * size + groups)
    each = np.rint(np.bincount(units, chances) / np.bincount(units))
    whole = QUANTA if weights is not None and chances is None else 1
    owners = keys % size
    sums = [np.bincount(owners, each, size) * whole]
    for cut in range(cuts):
        counts = np.bincount(4 * units + 2 * labels + (reached > cut), weights, 4 * len(keys))
        sums.append(_products(counts.astype(np.float64).reshape(-1, 4), owners, size))
    if (table := np.column_stack(sums)).max(initial=0) >= 2.0**62:
        raise refusal("One customer's weights or amounts are too large to add up. Cap that column.")
    return table.astype(np.int64)


@kernel
def _products(outcomes: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    sums = np.zeros((size, 16))
    for unit in range(len(groups)):
        for pair in range(16):
            sums[groups[unit], pair] += outcomes[unit, pair >> 2] * outcomes[unit, pair & 3]
    return sums


@dataclass(frozen=True)
class Tally:
    """The total of `count_decisions`."""

    total: Sums
    cuts: Sequence[float]
    groupings: Sequence[Grouping]
    weights: Weights | None = None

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
            clusters, parts, each = None, 1, 1.0
            if f"parts {index}" in self.total:
                parts, each = QUANTA, self.weights.rows_in_quantum if self.weights else 1 / QUANTA
                table = self.total[f"parts {index}"] * each
            if (sums := self.total.get(f"clusters {index}")) is not None:
                products = sums[:, 1:].reshape(len(sums), -1, 4, 4)
                clusters = Clusters(
                    sums[:, 0] / parts, products[:, places[len(cuts) // 2]] * each**2
                )
            is_group = self.groupings[index].is_group if self.groupings else True
            levels = [1 + place for place in places]
            confusions.append(
                Confusion.at(
                    table[..., :-1],
                    *levels,
                    is_group=is_group,
                    clusters=clusters,
                    weighted=bool(self.weights),
                )
            )
        return confusions
