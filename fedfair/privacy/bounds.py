"""The only questions that pass a private site's gate: sums of a vector for each row.

A question says what each row adds. The length of that vector, the clipping of each customer's rows
and the sum are all worked out here, so no parameter of a question can widen the bound.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, final

import numpy as np
import pandas as pd
from pydantic import Field

from fedfair.data.indexing import picked
from fedfair.data.sites import Site
from fedfair.errors import refusal
from fedfair.federation.questions import Question, Sums
from fedfair.privacy.accounting import Scope
from fedfair.threads import kernel, over_rows

UNIT = 2**24
"""One customer moves an answer by at most this, in Euclidean length over all its arrays."""
FILLED = UNIT * (1 - 2**-10)
"""What a vector of full length becomes. The rest is room for rounding."""
MAX_ENTRIES = 1 << 21


class RowVectors(ABC):
    """A vector for each row, which depends on no other row."""

    @abstractmethod
    def squares(self) -> np.ndarray:
        """Each one's squared length."""

    @abstractmethod
    def total(self, scales: np.ndarray) -> np.ndarray:
        """The sum of each times its scale. One whose scale is 0 may hold anything."""


@dataclass
class Cells(RowVectors):
    """A row adds its `values` to one cell of each series. It gives outputs by series by cells."""

    cells: np.ndarray
    """Series by rows. A cell out of range gets nothing."""
    size: int
    values: np.ndarray
    """Outputs by rows."""

    def squares(self) -> np.ndarray:
        return len(self.cells) * _squares(self.values)

    def total(self, scales: np.ndarray) -> np.ndarray:
        shape = len(self.values), len(self.cells), self.size
        if np.prod(shape, dtype=float) > MAX_ENTRIES or self.cells.shape[1] != len(scales):
            raise refusal("A question asks for more cells than a private answer may have.")
        values = self.values * scales
        values[:, ~(scales > 0)] = 0

        def span(start: int, stop: int) -> np.ndarray:
            _add_to_cells(self.cells, values, start, stop, sums := np.zeros(shape))
            return sums

        return np.sum(over_rows(span, len(scales)), axis=0)


@dataclass
class Tables:
    """Each table has a value for every cell of one series, so it gives each row one number."""

    cells: np.ndarray
    """Series by rows."""
    tables: np.ndarray
    series: np.ndarray

    @cached_property
    def squares(self) -> np.ndarray:
        """Of each row's numbers, summed."""
        by_cell = np.zeros((1, len(self.cells), self.tables.shape[1]))
        np.add.at(by_cell[0], self.series, np.square(self.tables, dtype=np.float64))
        return looked_up(self.cells, by_cell)[0]


@dataclass
class Projected(RowVectors):
    """A row adds its numbers in the tables, times its `values`. It gives outputs by tables."""

    onto: Tables
    values: np.ndarray

    def squares(self) -> np.ndarray:
        return self.onto.squares * _squares(self.values)

    def total(self, scales: np.ndarray) -> np.ndarray:
        onto = self.onto
        by_cell = Cells(onto.cells, onto.tables.shape[1], self.values).total(scales)
        return np.einsum("otc,tc->ot", by_cell[:, onto.series], onto.tables)


@dataclass
class Products(RowVectors):
    """Outer products, as a dense layer's gradient is. None is ever built for a single row."""

    left: np.ndarray
    right: np.ndarray
    """Both are rows by entries."""

    def squares(self) -> np.ndarray:
        return _squares(self.left.T) * _squares(self.right.T)

    def total(self, scales: np.ndarray) -> np.ndarray:
        left, right, used = self.left, self.right, scales > 0
        if not used.all():
            left, right, scales = left[used], right[used], scales[used]
        return (left * scales[:, None]).T @ right.astype(np.float64, copy=False)


class Contributions(NamedTuple):
    positions: np.ndarray
    """Of the rows, in the site's table."""
    vectors: dict[str, RowVectors]
    """The parts of each row's vector, by the name of their array in the answer."""


class Bounded(Question, family="federation"):
    rho: float = Field(ge=1e-12, le=1e4)
    """What it costs. The less, the more noise."""
    clip: float = Field(ge=1e-3, le=1e6)
    """The length that counts as full. It scales the answer, and leaves the bound as it is."""

    @property
    @abstractmethod
    def scope(self) -> Scope: ...

    @abstractmethod
    def contributions(self, site: Site) -> Contributions: ...

    @final
    def answer(self, site: Site) -> Sums:
        return clipped_sum(self, site)


def clipped_sum(question: Bounded, site: Site) -> Sums:
    """The answer, before noise. The lengths of a customer's rows add up to at most full length."""
    with np.errstate(all="ignore"):
        positions, vectors = question.contributions(site)
        scales = _scales(sum(one.squares() for one in vectors.values()), question, site, positions)
        return {
            name: np.rint(one.total(scales) * FILLED).astype(np.int64)
            for name, one in vectors.items()
        }


def _scales(squares: Any, question: Bounded, site: Site, positions: np.ndarray) -> np.ndarray:
    """It works in place, as a site may have a hundred million rows."""
    lengths = np.sqrt(squares, out=squares)
    lengths /= question.clip
    usable = np.isfinite(lengths)
    if site.readable is not None:
        usable &= site.readable[positions]
    scales, lengths[~usable] = usable / question.clip, 0
    # Each month first, so that leaving out one month moves the sum no further either.
    for units in _units_at(site):
        if units is None:
            scales /= lengths.clip(1, out=lengths)
        else:
            excess = np.bincount(own := picked(units, positions), lengths).clip(1)[own]
            scales /= excess
            lengths /= excess
    return scales


def _units_at(site: Site) -> Sequence[np.ndarray | None]:
    def build() -> Sequence[np.ndarray | None]:
        if site.customers is None:
            return [None]
        customers = pd.factorize(site.customers.numbers)[0]
        if site.months is None:
            return [customers]
        months, known = pd.factorize(site.months, use_na_sentinel=False)
        return [pd.factorize(customers * len(known) + months)[0], customers]

    return site.cached("units", 1, build)


def _squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("or,or->r", values, values, dtype=np.float64)


def looked_up(cells: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """Outputs by rows: the sum over the series of `tables[output, series, cell]`."""
    if tables.ndim != 3 or tables.shape[1] != len(cells):
        raise ValueError("the tables do not fit the series")
    sums, tables = np.zeros((len(tables), cells.shape[1])), np.array(tables, np.float64)
    over_rows(lambda start, stop: _look_up(cells, tables, start, stop, sums), cells.shape[1])
    return sums


@kernel
def _look_up(
    cells: np.ndarray, tables: np.ndarray, start: int, stop: int, sums: np.ndarray
) -> None:
    size = np.uint64(tables.shape[2])
    for first in range(start, stop, 4096):
        for output in range(len(tables)):
            into = sums[output, first : min(first + 4096, stop)]
            for series in range(len(cells)):
                own, table = cells[series, first:], tables[output, series]
                for row in range(len(into)):
                    cell = np.uint64(own[row])
                    if cell < size:
                        into[row] += table[cell]


@kernel
def _add_to_cells(
    cells: np.ndarray, values: np.ndarray, start: int, stop: int, sums: np.ndarray
) -> None:
    size = np.uint64(sums.shape[2])
    for first in range(start, stop, 4096):
        for output in range(len(values)):
            block = values[output, first : min(first + 4096, stop)]
            for series in range(len(cells)):
                own, into = cells[series, first:], sums[output, series]
                for row in range(len(block)):
                    cell = np.uint64(own[row])
                    if cell < size:
                        into[cell] += block[row]
