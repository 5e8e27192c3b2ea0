"""Hashes of a row's content, which stand in for randomness that must not depend on the site."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array

from fedfair.data.indexing import counts_of, narrow_range, offsets
from fedfair.data.table import Text
from fedfair.threads import inlined_kernel, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_BITS_A_ROW = 128
"""Up to here, a bit for each customer and value takes less room than a hash table."""


@inlined_kernel
def mix(key: Any) -> Any:
    """The SplitMix64 finaliser. It takes arrays too."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@kernel
def salted(hashes: np.ndarray, salt: np.uint64) -> np.ndarray:
    """New hashes, independent of the old ones for each salt."""
    result, salt = np.empty_like(hashes), mix(salt + _GOLDEN)
    for row in range(len(hashes)):
        result[row] = mix(hashes[row] ^ salt)
    return result


@lru_cache(maxsize=8192)
def name_hash(name: str) -> np.uint64:
    return hash_array(np.array([name], object), categorize=False)[0]


def hashes_of_labels(text: Text) -> np.ndarray:
    return hash_array(np.array(text.keys, object), categorize=False)


def label_hashes(text: Text) -> np.ndarray:
    """Each row's label as a hash, which is 0 where it is missing."""
    return text.lookup(hashes_of_labels(text), 0)


def add_column(hashes: np.ndarray, numbers: np.ndarray, name: str) -> None:
    """Fold in float32 numbers. It adds, so the order of columns does not matter."""
    _add_numbers(hashes, numbers.view(np.uint32), name_hash(name))


def label_terms(text: Text, name: str) -> np.ndarray:
    """What each label adds to a row's hash, and last what a missing one does."""
    return salted(np.append(hashes_of_labels(text), np.uint64(0)), name_hash(name))


@kernel
def _add_numbers(hashes: np.ndarray, bits: np.ndarray, salt: np.uint64) -> None:
    for row in range(len(hashes)):
        size = bits[row] & 0x7FFFFFFF
        # There are two zeros and many NaNs.
        canonical = 0 if size == 0 else 0x7FC00000 if size > 0x7F800000 else bits[row]
        hashes[row] += mix(np.uint64(canonical) ^ salt)


def sampled(hashes: np.ndarray, salt: int, share: float | np.ndarray) -> np.ndarray:
    """Whether each row is in a sample of this share, whichever site holds it."""
    return _sampled(hashes, np.uint64(salt), np.multiply(share, 2.0**64, dtype=float).reshape(-1))


@kernel
def _sampled(hashes: np.ndarray, salt: np.uint64, limits: np.ndarray) -> np.ndarray:
    chosen, salt = np.empty(len(hashes), np.bool_), mix(salt + _GOLDEN)
    if len(limits) == 1:
        for row in range(len(hashes)):
            chosen[row] = mix(hashes[row] ^ salt) < limits[0]
    else:
        for row in range(len(hashes)):
            chosen[row] = mix(hashes[row] ^ salt) < limits[row]
    return chosen


def first_of_each(values: np.ndarray, customers: np.ndarray) -> np.ndarray:
    """Whether each row is the first in which its customer has its value, a whole number."""
    span = narrow_range(values)
    if span and (bits := len(span) * (1 + int(customers.max()))) <= _BITS_A_ROW * len(values):
        places = offsets(values, span.start)
        seen = np.zeros(bits // 8 + 1, np.uint8)
        return _first_marked(places, customers.astype(np.int64, copy=False), len(span), seen)
    pairs = mix(values.astype(np.uint64)) + salted(customers.astype(np.uint64), np.uint64(1))
    return ~pd.Series(pairs, copy=False).duplicated().to_numpy()


def customers_by_label(text: Text, customers: np.ndarray) -> np.ndarray:
    return counts_of(text.codes[first_of_each(text.codes, customers)], len(text.labels))


@kernel
def _first_marked(
    places: np.ndarray, customers: np.ndarray, width: int, seen: np.ndarray
) -> np.ndarray:
    first = np.empty(len(places), np.bool_)
    for row in range(len(places)):
        bit = customers[row] * width + places[row]
        first[row] = not seen[bit >> 3] >> (bit & 7) & 1
        seen[bit >> 3] |= 1 << (bit & 7)
    return first


def byte_hashes(text: np.ndarray) -> np.ndarray:
    """Of bytes of one width, whatever that is. An empty one gives 0."""
    words = text.astype(f"S{-(-text.itemsize // 8) * 8}").view("<u8").reshape(len(text), -1)
    hashes = np.zeros(len(text), np.uint64)
    for word in words.T[::-1]:  # From the end, where the padding leaves 0 as it is.
        hashes = mix(hashes ^ word)
    return hashes
