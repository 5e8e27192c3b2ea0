"""A dataset names the features that a site trains on, and makes the site's parts."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from fedfair.data.indexing import picked
from fedfair.data.sites import Site
from fedfair.data.table import Table
from fedfair.federation.questions import Exchange, at_once
from fedfair.federation.wire import Value
from fedfair.schema.buckets import Keys, float_keys
from fedfair.schema.edges import no_edges
from fedfair.schema.encoding import Encoding
from fedfair.schema.part import Features, Part
from fedfair.schema.rows import PartName, folds_of, rows_at
from fedfair.schema.schema import Schema
from fedfair.threads import over_items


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
            edges = no_edges(len(inputs))
        return Part.at(rows, at, _InTable(self, site.table, rows.units, at), edges)


@dataclass
class _InTable(Features):
    dataset: Dataset
    table: Table
    units: np.ndarray
    """Of all the table's rows."""
    at: np.ndarray

    def column(self, index: int) -> np.ndarray:
        one = self.dataset.encoding.inputs[index]
        places = one.encode(one.column.read(self._rows))
        if (by_fold := self.dataset.out_of_fold.get(one.column.name)) is None:
            return places
        moved = by_fold[self._folds, np.nan_to_num(places).astype(np.intp)]
        return np.where(np.isnan(places), places, moved)

    def taken(self, at: np.ndarray) -> Features:
        return replace(self, at=picked(self.at, at))

    @cached_property
    def _rows(self) -> Table:
        return self.table.take(self.at)

    @cached_property
    def _folds(self) -> np.ndarray:
        return folds_of(picked(self.units, self.at))


class FeatureKeys(Keys, family="data"):
    """The features of the training rows, for `agree_edges` after a transform."""

    dataset: Dataset

    def sorted_keys(self, site: Site) -> list[np.ndarray]:
        part = self.dataset.part(site, "train")
        return over_items(
            lambda i: float_keys(part.column(i), part.customers), range(len(part.edges)), len(part)
        )
