"""Which rows are counted: a side of a model's split, or a batch period by period."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from pydantic import Field

from fedfair.data.hashing import sampled
from fedfair.data.indexing import positions_where
from fedfair.data.periods import NO_SLOT, SLOTS, period_slots
from fedfair.data.sites import Site
from fedfair.data.table import Table
from fedfair.evaluation.monitoring.gauge import Gauge, Gauged
from fedfair.federation.wire import Value
from fedfair.privacy.accounting import Scope, Side
from fedfair.schema.columns import Column
from fedfair.schema.labels import Label
from fedfair.schema.rows import rows_at
from fedfair.schema.schema import Schema
from fedfair.schema.weights import QUANTA, Weights


class Stretched(NamedTuple):
    positions: np.ndarray
    periods: np.ndarray
    """Each row's, counted from 0."""
    labelled: np.ndarray
    customers: np.ndarray | None
    weights: np.ndarray | None
    """Where the usual weight is about 1."""


class Stretch(Value):
    weight: Weights | None = None

    @property
    def size(self) -> int:
        """How many periods it has."""
        return 1

    @property
    @abstractmethod
    def scope(self) -> Scope: ...

    @abstractmethod
    def at(self, site: Site) -> Stretched: ...

    @property
    def rows_in_one(self) -> float:
        """For which a weight of 1 stands."""
        return QUANTA * self.weight.rows_in_quantum if self.weight else 1

    @property
    def heaviest(self) -> float:
        """The most that one customer counts for where the sites add noise."""
        return max(self.weight.caps or self.weight.means) / QUANTA if self.weight else 1

    def _weights(self, site: Site, labels: np.ndarray) -> np.ndarray | None:
        return self.weight.quanta(site, labels) / QUANTA if self.weight else None

    def read(self, site: Site, gauge: Gauge, positions: np.ndarray) -> Gauged:
        table = site.table
        return gauge.read(table if len(positions) == table.rows else table.take(positions))


class SplitSide(Stretch):
    """The test rows, or the training and validation rows: a `share` of their customers."""

    schema: Schema  # type: ignore[assignment]
    side: Side
    share: float

    @property
    def scope(self) -> Scope:
        return Scope(self.side, self.schema)

    def at(self, site: Site) -> Stretched:
        return site.cached(f"card's {self.side} rows", self.digest, lambda: self._drawn(site))

    def _drawn(self, site: Site) -> Stretched:
        rows = rows_at(site, self.schema)
        at = positions_where(sampled(rows.units, 0xCA2D, self.share))
        is_test = np.zeros(site.table.rows, bool)
        is_test[rows.positions["test"]] = True
        at = at[(rows.labels[at] >= 0) & (is_test[at] == (self.side == "test"))]
        if (weights := self._weights(site, rows.labels)) is not None:
            at = at[weights[at] > 0]
        return Stretched(
            at,
            np.zeros(len(at), np.int16),
            np.ones(len(at), bool),
            rows.customers_at(at),
            None if weights is None else weights[at],
        )


class Calendar(Value):
    time: Column | None = None
    slots: tuple[int, ...] = Field(default=(NO_SLOT,), min_length=1, max_length=SLOTS)
    """The rows of these count."""

    def slots_at(self, site: Site) -> np.ndarray:
        return site.cached(
            "slots", self.time and self.time.digest, lambda: self.slots_in(site.table)
        )

    def slots_in(self, table: Table) -> np.ndarray:
        if not self.time or self.time.name not in table:
            return np.full(table.rows, NO_SLOT, np.int16)
        return period_slots(table.periods(self.time.name, self.time.date_order))

    def places_at(self, site: Site) -> np.ndarray:
        """Each row's place in `slots`, or -1."""
        places = np.full(SLOTS, -1, np.int16)
        places[list(self.slots)] = np.arange(len(self.slots))
        return places[self.slots_at(site)]


class ByPeriod(Stretch):
    calendar: Calendar
    label: Label | None

    @property
    def size(self) -> int:
        return len(self.calendar.slots)

    @property
    def scope(self) -> Scope:
        return Scope()

    def at(self, site: Site) -> Stretched:
        places, customers = self.calendar.places_at(site), site.customer_numbers
        at = np.flatnonzero(places >= 0)
        labelled = self.label.at(site)[at] >= 0 if self.label else np.zeros(len(at), bool)
        weights = self._weights(site, np.zeros(len(places), np.int8))  # Labelled or not.
        return Stretched(
            at,
            places[at],
            labelled,
            *(None if one is None else one[at] for one in (customers, weights)),
        )

    def read(self, site: Site, gauge: Gauge, positions: np.ndarray) -> Gauged:
        """The figures with labels need the flags again."""
        whole = reading_at(site, gauge)
        if len(positions) == site.table.rows:
            return whole
        groups = [one[positions] for one in whole.groups]
        cells = whole.cells.take(positions, axis=1)
        return Gauged(cells, whole.flags[positions], groups, whole.values[positions])


def reading_at(site: Site, gauge: Gauge) -> Gauged:
    return site.cached("reading", gauge.digest, lambda: gauge.read(site.table))
