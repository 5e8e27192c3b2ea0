"""Compiled loops that pick, count and sort rows by small whole numbers.

NumPy would first copy each index to 64 bits, which takes as long as the job and twice the memory.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from fedfair.threads import kernel, over_items

BLOCK_ROWS = 1 << 17
"""So many rows of a column stay in the processor's cache."""
ROWS_AT_ONCE = 1 << 21
"""So many rows of all columns take a few hundred MB."""
_FEW, _NARROW = 256, 1 << 16


def as_positions(rows: np.ndarray) -> np.ndarray:
    return rows.astype(np.int32, copy=False)


def positions_where(chosen: np.ndarray) -> np.ndarray:
    return _positions_where(chosen, np.count_nonzero(chosen))


@kernel
def _positions_where(chosen: np.ndarray, count: int) -> np.ndarray:
    positions, found = np.empty(count + 1, np.int32), np.uint64(0)
    for row in range(len(chosen)):
        positions[found] = row
        found += np.uint64(chosen[row])
    return positions[:count]


def blocks(rows: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def by_blocks(work: Callable[[slice], np.ndarray], rows: int) -> np.ndarray:
    """`work` gives an entry for each row of a block, and its own arrays stay small."""
    if rows <= BLOCK_ROWS:
        return work(slice(0, rows))
    return np.concatenate(over_items(work, blocks(rows), rows))


def count_of(rows: np.ndarray | slice) -> int:
    return rows.stop - rows.start if isinstance(rows, slice) else len(rows)


def shared_out(rows: np.ndarray | slice, starts: np.ndarray) -> list[np.ndarray | slice]:
    """Ascending positions, as those within each span. `starts` also has the last one's end."""
    if isinstance(rows, slice):
        first, last, _ = rows.indices(starts[-1])
        spans = pairwise(starts.tolist())
        return [slice(*(min(max(end, a), b) - a for end in (first, last))) for a, b in spans]
    shares = np.split(rows, np.searchsorted(rows, starts[1:-1].astype(rows.dtype)))
    return [share - start for share, start in zip(shares, starts.tolist(), strict=False)]


def picked(values: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """`values[rows]`, for positions that are known to be in range."""
    suits = values.flags.c_contiguous and values.dtype.kind in "biuf" and values.itemsize <= 8
    if isinstance(rows, slice) or len(rows) < 2048 or not suits:
        return values[rows]
    # Only an item's size matters, so four compiled kernels serve all types.
    bits = values.view(f"u{values.itemsize}")
    bits.flags.writeable = False
    return _picked(bits, as_positions(rows)).view(values.dtype)


@kernel
def _picked(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    found = np.empty(len(rows), values.dtype)
    for index in range(len(rows)):
        found[index] = values[np.uint32(rows[index])]
    return found


def looked_up(values: np.ndarray, codes: np.ndarray, missing: float) -> np.ndarray:
    """`values[codes]`, with `missing` where a code is −1."""
    by_code = np.concatenate([np.array([missing], values.dtype), values])
    return by_blocks(lambda one: picked(by_code, offsets(codes[one], -1)), len(codes))


def offsets(values: np.ndarray, first: int) -> np.ndarray:
    """Integers of any type, counted from `first`, in the one type that the kernels take."""
    return np.subtract(values, first, dtype=np.int32, casting="unsafe")


def counts_of(codes: np.ndarray, size: int, first: int = 0) -> np.ndarray:
    """How often each of `size` numbers from `first` on occurs. Any other is left out."""
    # Where rows often hit the same count, four tables in turn hide the wait.
    counts = np.zeros((4 if size <= _FEW else 1, size), np.int64)
    for block in blocks(len(codes)):
        _count(offsets(codes[block], first), counts)
    return counts.sum(axis=0) if size <= _FEW else counts[0]


@kernel
def _count(codes: np.ndarray, counts: np.ndarray) -> None:
    last, size = np.uint64(len(counts) - 1), counts.shape[1]
    for row in range(len(codes)):
        code = np.uint32(codes[row])
        if code < size:
            counts[np.uint64(row) & last, code] += 1


def narrow_range(values: np.ndarray) -> range | None:
    """From the least to the greatest, if these are integers that lie close together."""
    if values.dtype.kind not in "iu" or not len(values):
        return None
    least, greatest = int(values.min()), int(values.max())
    return range(least, greatest + 1) if greatest - least < _NARROW and abs(least) < 2**30 else None


def coded(values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """For integers in a `narrow_range`: each one's place among those that occur, and those."""
    if not (span := narrow_range(values)):
        return None
    occurs = counts_of(values, len(span), span.start) > 0
    places = (occurs.cumsum() - 1).astype(np.min_scalar_type(-1 - int(occurs.sum())))
    codes = by_blocks(lambda one: picked(places, offsets(values[one], span.start)), len(values))
    return codes, span.start + np.flatnonzero(occurs)


def positions_by_code(codes: np.ndarray, size: int) -> list[np.ndarray]:
    """For each number under `size`, where it stands."""
    ends = np.cumsum(counts_of(codes, size))
    return np.split(_in_order(codes, np.append(0, ends)), ends[:-1])


@kernel
def _in_order(codes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    positions = np.empty(len(codes), np.int32)
    for row in range(len(codes)):
        positions[starts[codes[row]]] = row
        starts[codes[row]] += 1
    return positions
