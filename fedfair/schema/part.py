"""Some of a site's rows, as models and methods see them. Features are read when first needed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from fedfair.data.indexing import ROWS_AT_ONCE, blocks, picked, positions_where
from fedfair.schema.edges import bin_column
from fedfair.schema.rows import Rows, folds_of
from fedfair.schema.thinning import Thinning
from fedfair.threads import over_items

T = TypeVar("T")


class Features(ABC):
    @abstractmethod
    def column(self, index: int) -> np.ndarray:
        """One feature, as float32."""

    @abstractmethod
    def taken(self, at: np.ndarray) -> Features:
        """Of the rows at these ascending positions."""


@dataclass
class _InMatrix(Features):
    matrix: np.ndarray
    at: np.ndarray | None = None

    def column(self, index: int) -> np.ndarray:
        return np.ascontiguousarray(self.matrix[slice(None) if self.at is None else self.at, index])

    def taken(self, at: np.ndarray) -> Features:
        return _InMatrix(self.matrix, at if self.at is None else self.at[at])


@dataclass(eq=False)
class Part:
    """A site's training, validation or test rows. They are in no particular order."""

    features: Features
    edges: np.ndarray
    labels: np.ndarray
    groups: list[np.ndarray]
    """Each row's group, for each grouping."""
    hashes: np.ndarray
    """Of each row's content: the source of every random choice about a row."""
    customers: np.ndarray | None = None
    """Equal for the rows of one customer. It is None where every row is a customer."""
    units: np.ndarray | None = None
    """The hashes that the rows were split by, where those are their customers'."""
    chances: list[np.ndarray | None] = field(default_factory=list)
    """For each grouping that is estimated, rows by groups. `groups` then holds a draw from them."""
    weights: np.ndarray | None = None
    """In the quanta of `Schema.weight`."""
    memo: dict[str, Any] = field(default_factory=dict)
    """For models and methods to keep what they derive from these rows."""

    @classmethod
    def of(
        cls,
        matrix: np.ndarray,
        edges: np.ndarray,
        labels: np.ndarray,
        groups: list[np.ndarray],
        hashes: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> Part:
        part = cls(_InMatrix(matrix), edges, labels, groups, hashes, weights=weights)
        part.__dict__["matrix"] = matrix
        return part

    @classmethod
    def unlabelled(cls, matrix: np.ndarray, edges: np.ndarray) -> Part:
        """Rows that are only to be scored."""
        nothing = np.zeros(len(matrix), np.int8)
        return cls.of(matrix, edges, nothing, [], nothing)

    @classmethod
    def at(cls, rows: Rows | Part, at: np.ndarray, features: Features, edges: np.ndarray) -> Part:
        def own(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else picked(values, at)

        return cls(
            features,
            edges,
            picked(rows.labels, at),
            [picked(groups, at) for groups in rows.groups],
            picked(rows.hashes, at),
            own(rows.customers),
            None if rows.customers is None else own(rows.units),
            [None if one is None else one[at] for one in rows.chances],
            own(rows.weights),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def column(self, index: int) -> np.ndarray:
        return self.features.column(index)

    def with_features(self, matrix: np.ndarray, edges: np.ndarray) -> Part:
        """The same rows."""
        part = Part.of(matrix, edges, self.labels, self.groups, self.hashes, self.weights)
        part.customers, part.units, part.chances = self.customers, self.units, self.chances
        return part

    def taken(self, at: np.ndarray, *, with_bins: bool = True) -> Part:
        """The rows at these ascending positions."""
        part = Part.at(self, at, self.features.taken(at), self.edges)
        if with_bins and "bins" in self.__dict__:
            part.__dict__["bins"] = self.bins.take(at, axis=1)
        return part

    def thinned(self, thinning: Thinning) -> Part:
        if not thinning.thins:
            return self
        return self.derived(
            "thinned",
            thinning.steps,
            lambda: self.taken(positions_where(thinning.keeps(self.hashes, self.labels))),
        )

    def spans(self) -> Iterator[tuple[slice, Features]]:
        """A few million rows at a time, so that no whole column need be in memory."""
        if len(self) <= ROWS_AT_ONCE:
            return iter([(slice(None), self.features)])
        spans = blocks(len(self), ROWS_AT_ONCE)
        return ((one, self.features.taken(np.arange(one.start, one.stop))) for one in spans)

    def weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self.weights is None else values * self.weights

    def weights_at(self, at: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[at]

    def leading(self, features: int) -> Part:
        """With only its first features."""
        if features == len(self.edges):
            return self
        return self.derived(
            "leading", features, lambda: replace(self, edges=self.edges[:features], memo={})
        )

    def folds(self, count: int) -> np.ndarray:
        """A customer's rows share a fold."""
        return self.derived(
            "folds",
            count,
            lambda: folds_of(self.hashes if self.units is None else self.units, count),
        )

    def membership(
        self, grouping: int, groups: np.ndarray, at: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Rows by these groups: 1 or 0, or the chance where the grouping is estimated."""
        if (chances := self.chances[grouping] if self.chances else None) is not None:
            return chances[at][:, groups].astype(np.float32)
        return (self.groups[grouping][at, None] == groups).astype(np.float32)

    def derived(self, slot: str, key: Hashable, build: Callable[[], T]) -> T:
        """The result of `build`, kept until `slot` is asked for with another key."""
        if self.memo.get(slot, (None,))[0] != key:
            self.memo.pop(slot, None)
            self.memo[slot] = key, build()
        return self.memo[slot][1]

    def group_and_label(self, grouping: int) -> np.ndarray:
        """Each row's place in a flattened table of this grouping's groups by labels."""
        return self.derived(f"groups {grouping}", 1, lambda: 2 * self.group(grouping) + self.labels)

    def group(self, grouping: int) -> np.ndarray:
        """Where no grouping is set, all rows are one group."""
        return self.groups[grouping] if self.groups else np.zeros(len(self), np.int16)

    @cached_property
    def matrix(self) -> np.ndarray:
        """Rows by features."""
        columns = np.empty((len(self.edges), len(self)), np.float32)
        for index in range(len(columns)):
            columns[index] = self.column(index)
        return np.ascontiguousarray(columns.T)

    @cached_property
    def bins(self) -> np.ndarray:
        """Features by rows."""
        bins = np.empty((len(self.edges), len(self)), np.uint8)

        def fill(span: slice, features: Features, index: int) -> None:
            bin_column(features.column(index), self.edges[index].copy(), bins[index, span])

        for span in self.spans():
            over_items(partial(fill, *span), range(len(bins)), len(self))
        return bins
