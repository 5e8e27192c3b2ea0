"""A dataset names the features that a site trains on, and a part is what the site makes of it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field

from fedfair.data.sites import Site
from fedfair.data.table import Text
from fedfair.federation.questions import Exchange, at_once
from fedfair.federation.wire import Value
from fedfair.schema.buckets import Keys, float_keys
from fedfair.schema.edges import bin_column
from fedfair.schema.encoding import Encoding
from fedfair.schema.rows import PartName, Rows, folds_of, rows_at
from fedfair.schema.schema import Schema
from fedfair.threads import over_items

T = TypeVar("T")


@dataclass(eq=False)
class Part:
    """A site's training, validation or test rows. They are in no particular order."""

    column: Callable[[int], np.ndarray]
    """One feature, as float32."""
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
        part = cls(
            lambda index: np.ascontiguousarray(matrix[:, index]),
            edges,
            labels,
            groups,
            hashes,
            weights=weights,
        )
        part.__dict__["matrix"] = matrix
        return part

    def __len__(self) -> int:
        return len(self.labels)

    def with_features(self, matrix: np.ndarray, edges: np.ndarray) -> Part:
        """The same rows."""
        part = Part.of(matrix, edges, self.labels, self.groups, self.hashes, self.weights)
        part.customers, part.units, part.chances = self.customers, self.units, self.chances
        return part

    def taken(self, at: np.ndarray, *, with_bins: bool = True) -> Part:
        """Some of the rows."""
        part = Part(
            lambda index: self.column(index)[at],
            self.edges,
            self.labels[at],
            [groups[at] for groups in self.groups],
            self.hashes[at],
            *(None if one is None else one[at] for one in (self.customers, self.units)),  # type: ignore[arg-type]
        )
        part.chances = [None if one is None else one[at] for one in self.chances]
        part.weights = self.weights_at(at)
        if with_bins and "bins" in self.__dict__:
            part.__dict__["bins"] = self.bins.take(at, axis=1)
        return part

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
        over_items(
            lambda index: bin_column(self.column(index), self.edges[index], bins[index]),
            range(len(bins)),
            len(self),
        )
        return bins


class Resampler(Value):
    """Changes a site's training rows. It sees encoded inputs, before any transform."""

    @classmethod
    @abstractmethod
    def plan(cls, dataset: Dataset, options: Any) -> Exchange[Resampler]:
        """The resampler for these options."""

    @abstractmethod
    def resample(self, site: Site, part: Part, dataset: Dataset) -> Part: ...

    def notes(self, dataset: Dataset) -> Exchange[list[str]]:
        """What the user should know about what the sites did."""
        return at_once([])


class Dataset(Value):
    recurs: ClassVar[bool] = True

    schema: Schema
    encoding: Encoding
    resampler: Resampler | None = None
    out_of_fold: dict[str, np.ndarray] = Field(default_factory=dict)
    """For an input with many categories: each one's place by the other folds' rows, for each fold.

    A training row takes that place, so that its own label is not in its feature.
    """

    def part(self, site: Site, name: PartName) -> Part:
        source = self if name == "train" else self._unresampled
        slot = f"resampled {name}" if source.resampler else name
        return site.cached(slot, source.digest, lambda: source._build(site, name))

    def training_weights(self, part: Part) -> np.ndarray | None:
        """Float32, with the rarer label's rows at about 1."""
        if not (weight := self.schema.weight) or (quanta := part.weights) is None:
            return None
        usual = weight.means[weight.rarer]
        return part.derived("weights", usual, lambda: (quanta / usual).astype(np.float32))

    def weights_in_label(self, part: Part) -> np.ndarray:
        """With each label's rows at about 1."""
        if not self.schema.weight or part.weights is None:
            return np.ones(len(part))
        return part.weights / np.take(self.schema.weight.means, part.labels)

    @cached_property
    def _unresampled(self) -> Dataset:
        return self.but(resampler=None, out_of_fold={})

    def _build(self, site: Site, name: PartName) -> Part:
        encoding = self.encoding
        if self.resampler:
            key = (self.schema.digest, self.resampler.digest, *(i.digest for i in encoding.inputs))
            resample = self.resampler.resample
            part = site.cached(
                "resampled", key, lambda: resample(site, self._plain(site, name), self)
            )
        else:
            part = self._plain(site, name)
        if not (encoding.transform or self.resampler):
            return part
        return part.with_features(encoding.transformed(part.matrix), encoding.edges)

    def _plain(self, site: Site, name: PartName) -> Part:
        rows, inputs = rows_at(site, self.schema), self.encoding.inputs
        at, edges = rows.positions[name], self.encoding.edges
        if self.encoding.transform:
            edges = np.full((len(inputs), edges.shape[1]), np.inf, np.float32)
        folds = folds_of(rows.units[at]) if self.out_of_fold else None

        def column(index: int) -> np.ndarray:
            name = inputs[index].column.name
            places = inputs[index].encode(input_at(rows, name, at))
            if name not in self.out_of_fold:
                return places
            moved = self.out_of_fold[name][folds, np.nan_to_num(places).astype(np.intp)]
            return np.where(np.isnan(places), places, moved)

        groups = [groups[at] for groups in rows.groups]
        customers = None if rows.customers is None else rows.customers[at]
        units = None if rows.customers is None else rows.units[at]
        chances = [None if one is None else one[at] for one in rows.chances]
        weights = None if rows.weights is None else rows.weights[at]
        return Part(
            column,
            edges,
            rows.labels[at],
            groups,
            rows.hashes[at],
            customers,
            units,
            chances,
            weights,
        )


def input_at(rows: Rows, name: str, positions: np.ndarray) -> Any:
    values: np.ndarray | Text = rows.inputs[name]
    return values.take(positions)


class FeatureKeys(Keys, family="data"):
    """The features of the training rows, for `agree_edges` after a transform."""

    dataset: Dataset

    def sorted_keys(self, site: Site) -> list[np.ndarray]:
        part = self.dataset.part(site, "train")
        return over_items(
            lambda i: float_keys(part.column(i), part.customers), range(len(part.edges)), len(part)
        )
