"""Counts on a fixed grid, refined where needed: how sites find cuts without sending a value.

Each row has an integer key, such as the bits of a float. The first round counts keys by their
leading bits. Each later round splits the buckets that the coordinator picks by the next bits.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from fedfair.data.hashing import first_of_each
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.federation.questions import Exchange, Query, Question, Sums, ask
from fedfair.threads import kernel

_MAX_BUCKETS = 1 << 22
_ONE_EACH = np.empty(0, np.int64)


class Runs(NamedTuple):
    """Sorted keys of which each may stand for many rows."""

    keys: np.ndarray
    before: np.ndarray
    """The rows before each key, and last all rows. If it is empty, each key is one row."""

    @classmethod
    def of(cls, keys: np.ndarray) -> "Runs":
        """In whichever form is smaller."""
        changes = keys[1:] != keys[:-1]
        if 2 * np.count_nonzero(changes) >= len(changes):
            return cls(keys, _ONE_EACH)
        starts = np.append(0, 1 + np.flatnonzero(changes))
        return cls(keys[starts], np.append(starts, len(keys)))


class Keys(Query):
    """Names one or more series of keys that a site can work out from its rows."""

    @property
    def slot(self) -> str:
        """Where a site keeps the keys between rounds."""
        return type(self).__name__

    @abstractmethod
    def sorted_keys(self, site: Site) -> Sequence[np.ndarray | Runs]:
        """Each series, as sorted unsigned integers."""


class Buckets(NamedTuple):
    """The buckets of one series that hold a row, in order."""

    starts: np.ndarray
    counts: np.ndarray
    free_bits: np.ndarray
    """A bucket holds the keys from its start up to start + 2**free_bits."""


class CountBuckets(Question, family="data"):
    keys: Keys
    parents: tuple[np.ndarray, ...]
    """For each series, the starts of the buckets to split."""
    bits: int = Field(ge=1, le=16)
    free_bits: int = Field(ge=0, le=63)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if sum(map(len, self.parents)) << self.bits > 4 * _MAX_BUCKETS:
            raise ValueError("too many buckets are asked for")
        return self

    def answer(self, site: Site) -> Sums:
        slot = self.keys.slot
        series = site.cached(slot, self.keys.digest, lambda: self.keys.sorted_keys(site))
        counts = np.zeros((sum(map(len, self.parents)), 1 << self.bits), np.int64)
        row = 0
        for keys, parents in zip(series, self.parents, strict=True):
            if len(parents):
                runs = keys if isinstance(keys, Runs) else Runs(keys, _ONE_EACH)
                _count_children(
                    *runs, parents.copy(), self.free_bits, counts[row : row + len(parents)]
                )
                row += len(parents)
        if self.free_bits == 0:
            site.forget(slot)
        return {"counts": counts}


def descend(
    keys: Keys,
    series: int,
    steps: tuple[int, ...],
    worth_refining: Callable[[list[Buckets]], Iterable[np.ndarray]],
    floor: int = MIN_ROWS_TO_NAME,
) -> Exchange[list[Buckets]]:
    """Count keys of `sum(steps)` bits, a step a round. No bucket under `floor` keys is refined."""
    free_bits = sum(steps)
    root = Buckets(np.zeros(1, np.uint64), np.zeros(1, np.int64), np.array([free_bits]))
    buckets, picked = [root] * series, [np.ones(1, bool)] * series
    planned = list(steps)
    while planned and any(pick.any() for pick in picked):
        parents = tuple(one.starts[pick] for one, pick in zip(buckets, picked, strict=True))
        # Where a step would make the reply too large, it is spread over more rounds.
        fitting = max(1, (_MAX_BUCKETS // sum(map(len, parents))).bit_length() - 1)
        bits = min(planned[0], fitting)
        planned[:1] = [planned[0] - bits] if planned[0] > bits else []
        free_bits -= bits
        total = yield from ask(
            CountBuckets(keys=keys, parents=parents, bits=bits, free_bits=free_bits)
        )
        children = np.split(total["counts"], np.cumsum([len(starts) for starts in parents]))
        buckets = [_split(buckets[i], picked[i], children[i], free_bits) for i in range(series)]
        picked = [
            worth & (one.free_bits == free_bits) & (one.counts >= floor)
            for worth, one in zip(worth_refining(buckets), buckets, strict=True)
        ]
    return buckets


def float_keys(values: np.ndarray, customers: np.ndarray | None = None) -> np.ndarray:
    """Sorted keys, as wide as the floats and in the same order. NaN is left out.

    A customer's value counts once, however many of their rows hold it.
    """
    values = values + values.dtype.type(0)  # A copy in which -0 is 0.
    if customers is not None:
        values = values[first_of_each(values.view(f"u{values.itemsize}"), customers)]
    values.sort()
    signed = values[: np.searchsorted(values, values.dtype.type(np.nan))].view(
        f"i{values.itemsize}"
    )
    negatives = np.searchsorted(values, values.dtype.type(0))
    np.invert(signed[:negatives], out=signed[:negatives])
    signed[negatives:] ^= np.iinfo(signed.dtype).min
    return signed.view(f"u{values.itemsize}")


def key_floats(keys: np.ndarray, dtype: type) -> np.ndarray:
    """The floats that these keys stand for."""
    signed = keys.astype(f"u{np.dtype(dtype).itemsize}").view(f"i{np.dtype(dtype).itemsize}")
    return np.where(signed < 0, signed ^ np.iinfo(signed.dtype).min, ~signed).view(dtype)


def cuts_below(buckets: Buckets, dtype: type, floor: int = MIN_ROWS_TO_NAME) -> np.ndarray:
    """For each bucket, a float that parts it from the one before, and spells out no rare value.

    That is its own value where `floor` customers share it, and else a point in the gap below it
    that shows only about how wide the gap is.
    """
    starts = key_floats(buckets.starts, dtype)
    lasts = buckets.starts + ((np.uint64(1) << buckets.free_bits.astype(np.uint64)) - np.uint64(1))
    before = np.append(-np.inf, key_floats(lasts, dtype))[:-1]
    with np.errstate(all="ignore"):
        inside = (before + 0.7 * 2 ** np.floor(np.log2(starts - before))).astype(dtype)
    below = np.nextafter(starts, dtype(-np.inf))
    named = (buckets.free_bits == 0) & (buckets.counts >= floor)
    hidden = np.where((before < inside) & (inside < starts), inside, below)
    return np.where(
        named | ((hidden <= before) & (np.roll(buckets.free_bits, 1) == 0)), starts, hidden
    )


def _split(buckets: Buckets, picked: np.ndarray, children: np.ndarray, free_bits: int) -> Buckets:
    parent, child = np.nonzero(children)
    new_starts = buckets.starts[picked][parent] + (child.astype(np.uint64) << np.uint64(free_bits))
    starts = np.concatenate([buckets.starts[~picked], new_starts])
    order = np.argsort(starts)
    return Buckets(
        starts[order],
        np.concatenate([buckets.counts[~picked], children[parent, child]])[order],
        np.concatenate([buckets.free_bits[~picked], np.full(len(child), free_bits)])[order],
    )


@kernel
def _count_children(
    keys: np.ndarray, before: np.ndarray, parents: np.ndarray, free_bits: int, counts: np.ndarray
) -> None:
    shift, width = np.uint64(free_bits), np.uint64(counts.shape[1])
    for parent in range(len(parents)):
        start = np.uint64(parents[parent])
        row, high = 0, len(keys)
        while row < high:
            middle = (row + high) // 2
            row, high = (middle + 1, high) if keys[middle] < start else (row, middle)
        while row < len(keys):
            child = (np.uint64(keys[row]) - start) >> shift
            if child >= width:
                break
            # The keys are sorted, so a long run in one bucket is crossed in strides.
            stride = 1
            while (
                row + 2 * stride <= len(keys)
                and (np.uint64(keys[row + 2 * stride - 1]) - start) >> shift == child
            ):
                stride *= 2
            counts[parent, child] += before[row + stride] - before[row] if len(before) else stride
            row += stride
