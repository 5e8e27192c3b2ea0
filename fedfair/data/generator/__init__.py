"""Synthetic bank-account applications that behave like the Bank Account Fraud (BAF) suite."""

from collections.abc import Iterator
from numbers import Integral, Real

import numpy as np
import pandas as pd

from fedfair.data.generator.facts import VARIANTS
from fedfair.data.generator.sampler import Sampler
from fedfair.errors import FedfairError
from fedfair.federation.questions import MAX_SITES

MAX_ROWS_IN_MEMORY = 100_000_000
MAX_ROWS = 1_000_000_000
MAX_ROWS_PER_CUSTOMER = 1000
# Small enough for a block's working arrays to stay in the processor's cache.
_BLOCK_ROWS = 32_768
_CHUNK_ROWS = 8 * _BLOCK_ROWS


def generate(
    rows: int,
    variant: str = "base",
    seed: int = 0,
    *,
    sites: int | None = None,
    rows_per_customer: float = 1,
) -> pd.DataFrame:
    """Make `rows` BAF-like applications, with the label `fraud_bool` first.

    `variant` is "base" or one of BAF's biased variants, "I" to "V". The same variant and seed give
    the same rows, and a shorter table is the start of a longer one.

    With `sites`, the column `bank` says at which of so many unlike banks each row is. With a mean
    `rows_per_customer` above 1, the column `customer_id` says whose it is.
    """
    sampler = _sampler(rows, variant, seed, sites, rows_per_customer)
    if rows > MAX_ROWS_IN_MEMORY:
        raise FedfairError(
            f"At most {MAX_ROWS_IN_MEMORY:,} rows are generated in memory, not {rows:,}. "
            "Ask for fewer, or write them to a file with `fedfair generate`."
        )
    return sampler.frame(_draw(sampler, rows))


def generate_chunks(
    rows: int,
    variant: str = "base",
    seed: int = 0,
    *,
    sites: int | None = None,
    rows_per_customer: float = 1,
) -> Iterator[pd.DataFrame]:
    """The rows of `generate`, a frame at a time, in constant memory."""
    sampler = _sampler(rows, variant, seed, sites, rows_per_customer)
    return (
        sampler.frame(_draw(sampler, min(_CHUNK_ROWS, rows - start)), start)
        for start in range(0, rows, _CHUNK_ROWS)
    )


def _draw(sampler: Sampler, rows: int) -> dict[str, np.ndarray]:
    columns = {
        name: np.empty(rows, np.int32 if empty.dtype == np.int64 else empty.dtype)
        for name, empty in sampler.draw(0).items()
    }
    for start in range(0, rows, _BLOCK_ROWS):
        for name, block in sampler.draw(min(_BLOCK_ROWS, rows - start)).items():
            columns[name][start : start + len(block)] = block
    return columns


def _sampler(
    rows: int, variant: str, seed: int, sites: int | None, rows_per_customer: float
) -> Sampler:
    if not _is_whole(rows) or not 1 <= rows <= MAX_ROWS:
        raise FedfairError(f"rows must be a whole number from 1 to {MAX_ROWS:,}, not {rows!r}.")
    if not isinstance(variant, str) or variant not in VARIANTS:
        raise FedfairError(f"There is no variant {variant!r}. Choose from {', '.join(VARIANTS)}.")
    if not _is_whole(seed) or seed < 0:
        raise FedfairError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    if sites is not None and not (_is_whole(sites) and 1 <= sites <= MAX_SITES):
        raise FedfairError(f"sites must be a whole number from 1 to {MAX_SITES:,}, not {sites!r}.")
    if not (
        isinstance(rows_per_customer, Real) and 1 <= rows_per_customer <= MAX_ROWS_PER_CUSTOMER
    ):
        raise FedfairError(
            f"rows per customer must be a number from 1 to {MAX_ROWS_PER_CUSTOMER:,}, "
            f"not {rows_per_customer!r}."
        )
    return Sampler(VARIANTS[variant], int(seed), sites and int(sites), float(rows_per_customer))


def _is_whole(number: object) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool)
