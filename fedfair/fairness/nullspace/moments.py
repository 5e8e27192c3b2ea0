"""Means and covariances of a representation and its groups, from exact integer sums."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedfair.data.sites import Site
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.federation.wire import Value
from fedfair.schema.rows import PartName

_HIGH, _LOW = 2.0**15, 2.0**16
"""A value is a high word plus a low word. Sums of their products are exact in float64, so they do
not depend on the order of the rows or on the threads."""
_EXPONENTS = np.arange(-64, 129, 2)
_CHUNK_ROWS = 4096


class ProbedRows(NamedTuple):
    vectors: Callable[[np.ndarray], np.ndarray]
    """Those of the rows at these positions. Each depends on its own row alone."""
    groups: np.ndarray
    """Rows by groupings. No two groupings share a group's number."""
    hashes: np.ndarray


class Representation(Value):
    """A vector for each of a site's rows."""

    @abstractmethod
    def sample(self, site: Site, part: PartName) -> ProbedRows: ...

    def chunks(
        self, site: Site, part: PartName, groups: tuple[int, ...]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows of these groups: their vectors, and an indicator for each group."""
        sample = self.sample(site, part)
        counted = np.flatnonzero(np.isin(sample.groups, groups).any(axis=1))
        for start in range(0, len(counted), _CHUNK_ROWS):
            at = counted[start : start + _CHUNK_ROWS]
            yield sample.vectors(at), (sample.groups[at, :, None] == np.array(groups)).any(axis=1)


@dataclass(frozen=True)
class Moments:
    rows: int
    counts: np.ndarray
    """The rows of each group."""
    mean: np.ndarray
    covariance: np.ndarray
    cross: np.ndarray
    """The covariance of each coordinate with each group's indicator."""


class CountSizes(Question, family="fairness"):
    """For each coordinate, the training rows by the power of 4 that bounds their value."""

    representation: Representation
    groups: tuple[int, ...]
    width: int

    def answer(self, site: Site) -> Sums:
        size = self.width * len(_EXPONENTS)
        counts, offsets = np.zeros(size, np.int64), np.arange(self.width) * len(_EXPONENTS)
        for vectors, _ in self.representation.chunks(site, "train", self.groups):
            exponents = np.where(vectors == 0, _EXPONENTS[0], np.frexp(vectors)[1])
            powers = ((exponents - _EXPONENTS[0] + 1) // 2).clip(0, len(_EXPONENTS) - 1)
            counts += np.bincount((powers + offsets).ravel(), minlength=size)
        return {"counts": counts.reshape(self.width, -1)}


class SumProducts(Question, family="fairness"):
    """Over the training rows: each group's sum, and the products of each pair of coordinates."""

    representation: Representation
    groups: tuple[int, ...]
    bounds: np.ndarray
    """For each coordinate, a power of 2 that no value's size exceeds."""
    fine: bool
    """Whether values have a low word, for 31 bits in place of 15."""

    def answer(self, site: Site) -> Sums:
        width, words = len(self.bounds), 1 + self.fine
        counts = np.zeros(len(self.groups) + 1, np.int64)  # The last is that of all rows.
        sums = np.zeros((words, len(counts), width), np.int64)
        products = np.zeros((2 * words - 1, width, width), np.int64)
        for vectors, members in self.representation.chunks(site, "train", self.groups):
            members = np.column_stack([members, np.ones(len(members), bool)])
            scaled = vectors * (_HIGH / self.bounds)
            high = np.rint(scaled)
            counts += members.sum(axis=0)
            sums[0] += (members.T @ high).astype(np.int64)
            products[0] += (high.T @ high).astype(np.int64)
            if self.fine:
                low = np.rint((scaled - high) * _LOW)
                mixed = (high.T @ low).astype(np.int64)
                sums[1] += (members.T @ low).astype(np.int64)
                products[1] += mixed + mixed.T
                products[2] += (low.T @ low).astype(np.int64)
        return {"counts": counts, "sums": sums, "products": products[:, *np.triu_indices(width)]}


def moments(
    representation: Representation, groups: tuple[int, ...], width: int, bound: float | None = None
) -> Exchange[Moments]:
    """One round, to 15 bits, where a `bound` on the values is known. Otherwise two, to 31 bits."""
    if bound is None:
        sizes = yield from ask(
            CountSizes(representation=representation, groups=groups, width=width)
        )
        bounds = 2.0 ** _EXPONENTS[::-1][(sizes["counts"][:, ::-1] > 0).argmax(axis=1)]
    else:
        bounds = np.full(width, float(bound))
    total = yield from ask(
        SumProducts(representation=representation, groups=groups, bounds=bounds, fine=bound is None)
    )
    counts, step = total["counts"][:-1], bounds / _HIGH
    rows, sums = max(int(total["counts"][-1]), 2), _joined(total["sums"]) * step
    products = np.zeros((width, width))
    products[np.triu_indices(width)] = _joined(total["products"])
    products = (products + np.triu(products, 1).T) * np.outer(step, step)
    sums, mean = sums[:-1], sums[-1] / rows
    return Moments(
        rows,
        counts,
        mean,
        covariance=products / rows - np.outer(mean, mean),
        cross=(sums.T - np.outer(mean, counts)) / rows,
    )


def _joined(words: np.ndarray) -> np.ndarray:
    return np.sum([word / _LOW**place for place, word in enumerate(words)], axis=0)
