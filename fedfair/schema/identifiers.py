"""Spot identifiers from sums, so that the verdict does not depend on who holds which row.

Sites count a column's values by their remainder modulo a prime. Independent draws give Poisson
counts, whose variance equals their mean. A running number gives flatter counts, and values that
repeat give lumpier ones, by the number of times that a typical value is repeated. The counts are
shuffled by the sites' secret, so that they list no value.
"""

import hashlib
import re

import numpy as np

from fedfair.data.hashing import (
    byte_hashes,
    customers_by_label,
    first_of_each,
    hashes_of_labels,
    sampled,
)
from fedfair.data.indexing import blocks, counts_of, narrow_range
from fedfair.data.names import column_key
from fedfair.data.sites import Site
from fedfair.data.spellings import has_fractions
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.schema.columns import Column
from fedfair.threads import kernel, over_items

PRIME = 251
_LONG, _MOST_VALUES = 10**8, 500_000
_KEY = re.compile(r"(?i:.*[ _.-](id|uuid|guid|key))|(?i:id[ _.-].*)|.*[a-z](Id|ID)")


@kernel
def remainders(keys: np.ndarray) -> np.ndarray:
    """Counts of uint64 keys by their remainder."""
    counts = np.zeros(PRIME, np.int64)
    for key in keys:
        counts[key % np.uint64(PRIME)] += 1
    return counts


def repeats(counts: np.ndarray) -> float:
    """How many rows share a typical row's value, from its `remainders`."""
    return float(counts.var() / max(counts.mean(), 1e-9))


def shuffle(site: Site, name: str) -> np.ndarray:
    """An order of the remainders that all sites share, and the coordinator does not know."""
    stream = hashlib.shake_256(site.secret + column_key(name).encode()).digest(8 * PRIME)
    return np.argsort(np.frombuffer(stream, "<u8"))


class CountRemainders(Question, family="data"):
    """For each column, with a customer's value counted once: counts by remainder.

    Then come the sites that found a fraction, and the numbers as long as a card's or a phone's.
    """

    columns: tuple[Column, ...]

    def answer(self, site: Site) -> Sums:
        counts = over_items(lambda column: _count(site, column), self.columns, site.table.rows)
        return {"counts": np.array(counts, np.int64).reshape(-1, PRIME + 2)}


def _count(site: Site, column: Column) -> np.ndarray:
    found, fractions, long = np.zeros(PRIME, np.int64), 0, 0
    if column.kind == "text":
        found = _of_text(site, column)
    elif column.name in site.table and not column.dates:
        if (values := _whole_numbers(site, column.name)) is None:
            fractions = 1
        elif (span := narrow_range(values)) and span.stop < _LONG:
            found = _of_counted(
                np.arange(span.start, span.stop), counts_of(values, len(span), span.start)
            )
        else:
            values = values.astype(np.int64, copy=False)
            found, long = remainders(values.view(np.uint64)), _long_numbers(values)
    return np.append(found[shuffle(site, column.name)], [fractions, long])


def _of_text(site: Site, column: Column) -> np.ndarray:
    if (keys := _identifier_keys(site, column.name)) is not None:
        return remainders(keys)
    text, customers = column.text(site.table), site.customer_numbers
    counts = text.counts() if customers is None else customers_by_label(text, customers)
    return _of_counted(hashes_of_labels(text), counts)


def _of_counted(keys: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`remainders`, where each key stands for so many."""
    places = keys.view(np.uint64) % np.uint64(PRIME)
    return np.bincount(places.astype(np.intp), counts, PRIME).astype(np.int64)


def _identifier_keys(site: Site, name: str) -> np.ndarray | None:
    """Where the text seldom repeats. Of very many values, some tell as well how often they do."""
    table, customers = site.table, site.customer_numbers
    if name not in table or table.head(0).identifiers(name) is None:
        return None
    keys, rows = [np.empty(0, np.uint64)], [np.empty(0, np.intp)]
    for block in blocks(table.rows):
        hashes = byte_hashes(np.asarray(table.take(block).identifiers(name)))
        at = np.flatnonzero((hashes != 0) & sampled(hashes, 0x1D, _MOST_VALUES / table.rows))
        keys.append(hashes[at])
        rows.append(block.start + at)
    found, at = np.concatenate(keys), np.concatenate(rows)
    return found if customers is None else found[first_of_each(found, customers[at])]


def _whole_numbers(site: Site, name: str) -> np.ndarray | None:
    """Each customer's values once, without the gaps. None if some value is a fraction."""
    table, customers = site.table, site.customer_numbers
    if has_fractions(table.head(256).numbers(name)):
        return None
    if (values := table.numbers(name)).dtype.kind == "f":
        if (gaps := np.isnan(values)).any():
            values, customers = values[~gaps], None if customers is None else customers[~gaps]
        if has_fractions(values):
            return None
        values = values.clip(-(2.0**62), 2.0**62).astype(np.int64)
    return values if customers is None else values[first_of_each(values, customers)]


def _long_numbers(values: np.ndarray) -> int:
    """Those of nine digits or more, but for round amounts and for moments since 1970."""
    values = values[values >= _LONG]
    digits = np.floor(np.log10(values)) + 1
    moments = np.isin(digits, (10, 12, 13, 14, 16, 19)) & (values / 10 ** (digits - 1) < 2.1)
    return int((~moments & (values % 100 != 0)).sum())


def find_identifiers(columns: list[Column]) -> Exchange[tuple[dict[str, str], bool]]:
    """The columns that identify rows, each with the reason, and whether any holds fractions."""
    total = yield from ask(CountRemainders(columns=tuple(columns)))
    found = {}
    for column, (*by_remainder, fractions, long) in zip(columns, total["counts"], strict=True):
        counts = np.array(by_remainder)
        if fractions or not counts.any():
            continue
        if _KEY.fullmatch(column.name) and repeats(counts) < min(5, counts.sum() / 20):
            found[column.name] = "an identifier"
        elif column.kind == "text" and repeats(counts) < min(1.5, counts.sum() / 20):
            found[column.name] = "text that differs in most rows"
        elif column.kind == "number" and counts.sum() >= 2 * PRIME and repeats(counts) < 0.4:
            found[column.name] = "a running number"
        elif long >= 0.9 * counts.sum() and repeats(counts) < min(1.5, counts.sum() / 20):
            found[column.name] = "a long number that differs in most rows"
    return found, bool(total["counts"][:, PRIME].any())
