"""The compiled loops, against NumPy and pandas."""

import numpy as np
import pandas as pd
import pytest

from fedfair.data import indexing
from fedfair.data.hashing import byte_hashes, first_of_each, salted, sampled

ROWS = 2 * indexing.BLOCK_ROWS + 17


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "i8", "u8"])
@pytest.mark.parametrize("seed", range(2))
def test_integers_of_any_type_are_picked_counted_and_coded_as_numpy_does(dtype, seed):
    rng, ends = np.random.default_rng(seed), np.iinfo(dtype)
    values = rng.choice(rng.integers(max(ends.min, -300), min(ends.max, 300), 140), ROWS)
    values = values.astype(dtype)
    at = indexing.positions_where(chosen := rng.random(ROWS) < 0.3)
    assert np.array_equal(at, np.flatnonzero(chosen))
    assert np.array_equal(indexing.picked(values, at), values[chosen])
    codes, distinct = indexing.coded(values)
    assert np.array_equal(distinct, np.unique(values))
    assert np.array_equal(distinct[codes], values)
    assert indexing.counts_of(values, 9, 3).tolist() == [(values == n).sum() for n in range(3, 12)]
    by_code = indexing.positions_by_code(codes, len(distinct))
    assert np.array_equal(np.concatenate(by_code), np.argsort(values, stable=True))
    found = indexing.looked_up(distinct[1:] / 2, codes - 1, np.nan)
    assert np.array_equal(found, np.where(codes, values / 2, np.nan), equal_nan=True)


@pytest.mark.parametrize("values", [[0.0, 1.0], [0, 2**32], [2**40, 2**40 + 1], []])
def test_only_close_small_integers_are_coded(values):
    assert indexing.coded(np.array(values)) is None


@pytest.mark.parametrize("spread", [7, 10**9])
def test_a_customers_value_counts_once(spread):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"value": rng.integers(-3, 4, 9000) * (spread // 7)})
    rows["customer"] = rng.integers(0, 900, len(rows))
    assert np.array_equal(first_of_each(*rows.to_numpy().T), ~rows.duplicated())


def test_a_sample_is_the_rows_with_the_lowest_salted_hashes():
    hashes = np.arange(5000, dtype=np.uint64)
    draws, shares = salted(hashes, np.uint64(9)) / 2.0**64, np.linspace(0, 1, 5000)
    assert np.array_equal(sampled(hashes, 9, 0.2), draws < 0.2)
    assert np.array_equal(sampled(hashes, 9, shares), draws < shares)


def test_a_texts_hash_does_not_depend_on_the_widest_text_beside_it():
    words = [b"", b"a", b"b", b"ab", b"12345678", b"123456789"]
    narrow, wide = (byte_hashes(np.array(words, width)) for width in ("S9", "S40"))
    assert np.array_equal(narrow, wide)
    assert narrow[0] == 0
    assert len(set(narrow)) == len(words)
