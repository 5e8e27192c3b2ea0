"""Bins and categories from noisy counts. No bounds need be known in advance.

Numbers are counted by the leading bits of their floats, and categories by a public hash. Cells that
stand out from the noise are then split by the next bits.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from fedfair.data.personal import name_people
from fedfair.data.sites import Site
from fedfair.data.table import Text
from fedfair.federation.questions import Exchange, Query, together
from fedfair.privacy.accounting import Scope
from fedfair.privacy.bounds import Bounded, Cells, Contributions
from fedfair.privacy.budget import Budget
from fedfair.schema.buckets import key_floats
from fedfair.schema.edges import MAX_BINS
from fedfair.schema.inputs import HASH_BITS, hash_cell
from fedfair.threads import kernel, over_items

_NUMBER_STEPS, _NUMBER_SHARES = (9, 4, 5, 5, 5), (0.42, 0.28, 0.14, 0.07, 0.05)
_TEXT_STEPS, _TEXT_SHARES = (HASH_BITS - 5, 5), (0.42, 0.58)
_MOST_SCREENED = 100
_ZERO, _MISSING = 1 << 31, 0xFFFFFFFF
"""The keys of these values."""
_FINEST, _BINS, _WHOLE_SHARE = 0.4, 56, 0.04


class Series(Query):
    """Names some columns of some rows."""

    @property
    @abstractmethod
    def scope(self) -> Scope: ...

    @abstractmethod
    def read(self, site: Site) -> tuple[np.ndarray, Sequence[np.ndarray | Text]]:
        """The rows' positions, and the columns."""


class CountKeys(Bounded, family="data"):
    """For each column: its missing values, and then its rows in each child of its `parents`."""

    series: Series
    parents: tuple[np.ndarray, ...]
    """Their leading bits, in order."""
    bits: int = Field(ge=1, le=12)
    known_bits: int = Field(ge=0, le=31)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.bits + self.known_bits > 32 or any(one.ndim != 1 for one in self.parents):
            raise ValueError("the cells do not fit the keys")
        return self

    @property
    def scope(self) -> Scope:
        return self.series.scope

    def contributions(self, site: Site) -> Contributions:
        def build() -> tuple[np.ndarray, list[np.ndarray]]:
            positions, columns = self.series.read(site)
            return positions, over_items(_keys, columns, len(positions))

        positions, keys = site.cached(f"keys {type(self.series)}", self.series.digest, build)
        ones, free = np.ones((1, len(positions))), 32 - self.known_bits - self.bits

        def cells(index: int) -> Cells:
            parents = self.parents[index].astype(np.int64)
            places = _places(keys[index], parents, self.bits, free)
            return Cells(places[None], 1 + (len(parents) << self.bits), ones)

        asked = [index for index, one in enumerate(self.parents) if len(one)]
        return Contributions(
            positions,
            dict(zip(map(str, asked), over_items(cells, asked, len(positions)), strict=True)),
        )


def _keys(column: np.ndarray | Text) -> np.ndarray:
    """32 bits that keep the order of numbers."""
    if isinstance(column, Text):
        keys = np.array([hash_cell(key) for key in column.keys], np.uint32) << (32 - HASH_BITS)
        keys[name_people(column.labels)] = _MISSING
        return column.lookup(keys, _MISSING)
    bits = (values := column.astype(np.float32) + np.float32(0)).view(np.uint32)
    keys = np.where(bits >> 31, ~bits, bits | np.uint32(_ZERO))
    return np.where(np.isnan(values), np.uint32(_MISSING), keys)


@kernel
def _places(keys: np.ndarray, parents: np.ndarray, bits: int, free: int) -> np.ndarray:
    places = np.full(len(keys), -1, np.int32)
    for row in range(len(keys)):
        key = np.int64(keys[row])
        at = np.searchsorted(parents, key >> (free + bits))
        if key == _MISSING:
            places[row] = 0
        elif at < len(parents) and parents[at] == key >> (free + bits):
            places[row] = 1 + (at << bits) + (key >> free & (1 << bits) - 1)
    return places


class CountFractions(Bounded, family="data"):
    """For each column: the values other than 0 that are whole numbers, and those that are not."""

    series: Series

    @property
    def scope(self) -> Scope:
        return self.series.scope

    def contributions(self, site: Site) -> Contributions:
        positions, columns = self.series.read(site)
        cells = [
            np.where(np.abs(one) > 0, np.rint(one) != one, -1).astype(np.int8)
            for one in map(np.asarray, columns)
        ]
        return Contributions(
            positions, {"values": Cells(np.array(cells), 2, np.ones((1, len(positions))))}
        )


@dataclass
class NoisyCells:
    """One column's cells that seem to hold rows, in order."""

    starts: np.ndarray
    widths: np.ndarray
    counts: np.ndarray
    missing: float = 0
    noise: float = 0
    whole: bool = False
    """Whether its values are whole numbers."""

    def may_hold_rows(self, starts: np.ndarray, widths: np.ndarray | int) -> np.ndarray:
        low, high = (key_floats(keys, np.float32) for keys in (starts, starts + widths - 1))
        with np.errstate(invalid="ignore"):
            return np.ceil(low) + 0.0 <= high if self.whole else np.isfinite(low)


def _children(
    series: Series, parents: list[np.ndarray], known: int, bits: int, budget: Budget
) -> Exchange[tuple[list[np.ndarray], list[float], float]]:
    """For each column: parents by children, and its missing values. Then the noise."""
    clip = math.sqrt(sum(map(bool, map(len, parents))))
    total = yield from budget.spend_on(
        CountKeys, clip, series=series, parents=tuple(parents), bits=bits, known_bits=known
    )
    counts = [total.get(str(index), np.zeros(1)).ravel() for index in range(len(parents))]
    return (
        [one[1:].reshape(-1, 1 << bits) for one in counts],
        [one[0] for one in counts],
        budget.noise(clip),
    )


def find_numbers(series: Series, columns: int, budget: Budget) -> Exchange[list[NoisyCells]]:
    if not columns:
        return []
    known, root = _NUMBER_STEPS[0], [np.zeros(1, np.int64)] * columns
    asking, length = budget.part(_WHOLE_SHARE), math.sqrt(columns)
    (counts, missing, noise), kinds = yield from together(
        _children(series, root, 0, known, budget.part(_NUMBER_SHARES[0])),
        asking.spend_on(CountFractions, length, series=series),
    )
    whole, fractions = kinds["values"][0].T
    are_whole = (fractions < np.minimum(whole / 3, 2.5 * asking.noise(length))).tolist()
    found = [
        _octaves(own[0], gaps, whole, noise)
        for own, gaps, whole in zip(counts, missing, are_whole, strict=True)
    ]
    for bits, share in zip(_NUMBER_STEPS[1:], _NUMBER_SHARES[1:], strict=True):
        width, least = 1 << 32 - known, 3 * budget.part(share).noise(math.sqrt(columns))
        picks = [
            (one.widths == width) & (one.counts > max(_bin_size(one.counts) / 2, least))
            for one in found
        ]
        if not any(pick.any() for pick in picks):
            break
        parents = [one.starts[pick] // width for one, pick in zip(found, picks, strict=True)]
        counts, _, noise = yield from _children(series, parents, known, bits, budget.part(share))
        found = [_refined(*one, noise) for one in zip(found, picks, counts, strict=True)]
        known += bits
    return found


def _octaves(counts: np.ndarray, missing: float, whole: bool, noise: float) -> NoisyCells:
    width = 1 << 32 - _NUMBER_STEPS[0]
    every = NoisyCells(
        np.arange(len(counts)) * width,
        np.full(len(counts), width),
        counts,
        missing * (missing > 2 * noise),
        noise,
        whole,
    )
    possible = np.flatnonzero(
        every.may_hold_rows(every.starts, width) & (every.starts != _ZERO - width)
    )
    sure = (own := counts[possible]) > 4 * noise
    for _ in range(8):  # Values lie together, so less evidence will do beside a sure cell.
        sure |= (own > 1.3 * noise) & (np.roll(sure, 1) | np.roll(sure, -1))
    at = possible[sure]
    return replace(every, starts=every.starts[at], widths=every.widths[at], counts=counts[at])


def _refined(
    found: NoisyCells, picked: np.ndarray, children: np.ndarray, noise: float
) -> NoisyCells:
    """The children are made to add up to their parent. A few that hold most of it take all."""
    if not picked.any():
        return found
    parent, size = found.counts[picked, None], children.shape[1]
    width = found.widths[picked][0] // size
    starts = found.starts[picked, None] + width * np.arange(size)
    possible = found.may_hold_rows(starts, width)
    children = np.where(possible, children, -1e30)
    shifts = (np.sort(children)[:, ::-1].cumsum(axis=1) - parent) / np.arange(1, size + 1)
    counts = (children - shifts.max(axis=1, keepdims=True)).clip(0)
    clear = counts * (counts > 2.5 * noise)
    counts = np.where(
        clear.sum(axis=1, keepdims=True) > 0.7 * parent,
        clear,
        counts + possible * parent / size / 10,
    )
    counts *= parent / counts.sum(axis=1, keepdims=True)
    order = np.argsort(every := np.append(found.starts[~picked], starts[counts > 0]))
    widths = np.append(found.widths[~picked], np.full((counts > 0).sum(), width))
    counts = np.append(found.counts[~picked], counts[counts > 0])
    return replace(found, starts=every[order], widths=widths[order], counts=counts[order])


def _bin_size(counts: np.ndarray) -> float:
    """The rows in a bin, once each cell that is larger has a bin to itself."""
    size = counts.sum() / _BINS
    for _ in range(8):
        size = np.minimum(counts, size).sum() / _BINS
    return float(size)


def number_bins(found: NoisyCells) -> tuple[np.ndarray, np.ndarray]:
    """The edges, and the rows in each bin, that for missing values first."""
    if not len(found.counts):
        return np.empty(0, np.float32), np.array([found.missing, found.noise])
    # A wide cell was too thin to refine, not too narrow to split.
    counts, wide = found.counts, found.widths > 1 << 32 - sum(_NUMBER_STEPS[:3])
    size = float(_FINEST * found.noise)
    for _ in range(200):
        pieces = np.where(wide, 2 ** np.log2(counts / size).clip(0, 3).astype(int), 1)
        widths = np.repeat(found.widths // pieces, pieces)
        within = np.arange(len(widths)) - np.repeat(pieces.cumsum() - pieces, pieces)
        starts = np.repeat(found.starts, pieces) + within * widths
        possible = found.may_hold_rows(starts, widths)
        cell = np.repeat(np.arange(len(counts)), pieces)
        rows = (counts / np.bincount(cell, possible).clip(1))[cell][possible]
        starts, widths = starts[possible], widths[possible]
        if len(cuts := _cuts(starts, widths, rows, size)) < MAX_BINS:
            break
        size *= 1.1
    binned = np.bincount(np.searchsorted(cuts, starts, "right"), rows, len(cuts) + 1)
    edges = key_floats(np.array(cuts, np.uint64), np.float32)
    return edges, np.append(found.missing, binned.clip(size / 2))


def _cuts(starts: np.ndarray, widths: np.ndarray, rows: np.ndarray, size: float) -> list[int]:
    """Rows that were too few to find may lie between cells, and go with the lighter one."""
    ends, cuts, run = starts + widths, [], 0.0
    for at, (here, after) in enumerate(pairwise(rows.tolist())):
        run += here
        if run + after / 2 > size and (run > size / 3 or after > 2 * size):
            cuts.append(ends[at] if here >= after else starts[at + 1])
            run = 0
    # Beside a value that most rows have, the few others may be what matters.
    common = rows > rows.sum() / 3
    first = [starts[0] - 2] if common[0] and starts[0] != _ZERO else []
    last = [ends[-1]] if common[-1] else []
    return [*first, *cuts, *last]


def find_hashed(series: Series, columns: int, budget: Budget) -> Exchange[list[NoisyCells]]:
    """Each column's commonest cells of the hash. Their `starts` are the cells."""
    if not columns:
        return []
    (first, more), root = _TEXT_STEPS, [np.zeros(1, np.int64)] * columns
    screened, missing, noise = yield from _children(
        series, root, 0, first, budget.part(_TEXT_SHARES[0])
    )
    parents = [
        np.sort(np.argsort(-own[0])[: min(_MOST_SCREENED, (own > 2 * noise).sum().clip(1))])
        for own in screened
    ]
    counts, _, again = yield from _children(
        series, parents, first, more, budget.part(_TEXT_SHARES[1])
    )
    found = []
    for own, whole, children, gaps in zip(parents, screened, counts, missing, strict=True):
        # Both rounds saw the value, and noise is unlikely to raise the two together.
        both = (np.minimum(whole[0, own, None], children) + children).ravel() / 2
        kept = np.argsort(-both)[: min(MAX_BINS - 1, (both > 3.3 * again).sum())]
        cells = own[kept >> more] << more | kept & (1 << more) - 1
        found.append(
            NoisyCells(cells, np.ones(len(cells)), both[kept], gaps * (gaps > 2 * noise), noise)
        )
    return found
