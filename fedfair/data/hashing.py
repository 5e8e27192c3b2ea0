"""Hashes of a row's content, which stand in for randomness that must not depend on the site."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array

from fedfair.data.table import Text
from fedfair.threads import inlined_kernel, kernel


@inlined_kernel
def mix(key: Any) -> Any:
    """The SplitMix64 finaliser. It takes arrays too."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@kernel
def salted(hashes: np.ndarray, salt: np.uint64) -> np.ndarray:
    """New hashes, independent of the old ones for each salt."""
    result, salt = np.empty_like(hashes), mix(salt + np.uint64(0x9E3779B97F4A7C15))
    for row in range(len(hashes)):
        result[row] = mix(hashes[row] ^ salt)
    return result


@lru_cache(maxsize=8192)
def name_hash(name: str) -> np.uint64:
    return hash_array(np.array([name], object), categorize=False)[0]


def label_hashes(text: Text) -> np.ndarray:
    """Each row's label as a hash, which is 0 where it is missing."""
    return text.lookup(hash_array(np.array(text.keys, object), categorize=False), 0)


def add_column(hashes: np.ndarray, column: np.ndarray, name: str) -> None:
    """Fold in float32 numbers or label hashes. It adds, so the order of columns does not matter."""
    if column.dtype == np.float32:
        _add_numbers(hashes, column.view(np.uint32), name_hash(name))
    else:
        hashes += salted(column, name_hash(name))


@kernel
def _add_numbers(hashes: np.ndarray, bits: np.ndarray, salt: np.uint64) -> None:
    for row in range(len(hashes)):
        size = bits[row] & 0x7FFFFFFF
        # There are two zeros and many NaNs.
        canonical = 0 if size == 0 else 0x7FC00000 if size > 0x7F800000 else bits[row]
        hashes[row] += mix(np.uint64(canonical) ^ salt)


def sampled(hashes: np.ndarray, salt: int, share: float | np.ndarray) -> np.ndarray:
    """Whether each row is in a sample of this share, whichever site holds it."""
    return salted(hashes, np.uint64(salt)) < share * 2.0**64


def first_of_each(values: np.ndarray, customers: np.ndarray) -> np.ndarray:
    """Whether each row is the first in which its customer has its value, a whole number."""
    pairs = mix(values.astype(np.uint64)) + salted(customers.astype(np.uint64), np.uint64(1))
    return ~pd.Series(pairs).duplicated().to_numpy()
