"""Spot identifiers from sums, so that the verdict does not depend on who holds which row.

Sites count a column's values by their remainder modulo a prime. Independent draws give Poisson
counts, whose variance equals their mean. A running number gives flatter counts, and values that
repeat give lumpier ones, by the number of times that a typical value is repeated. The counts are
shuffled by the sites' secret, so that they list no value.
"""

import hashlib
import re

import numpy as np

from fedfair.data.hashing import first_of_each, label_hashes
from fedfair.data.names import column_key
from fedfair.data.sites import Site
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.schema.columns import Column
from fedfair.threads import kernel, over_items

PRIME = 251
_LONG = 10**8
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
    long = 0
    if column.kind == "text":
        keys = label_hashes(column.text(site.table))
        present = keys != 0
    else:
        values = (
            site.table.numbers(column.name)
            if column.name in site.table and not column.dates
            else np.empty(0)
        )
        present = ~np.isnan(values)
        if values.dtype.kind == "f":
            if (values[:32] % 1 > 0).any() or (np.rint(values) != values)[present].any():
                return np.append(np.zeros(PRIME, np.int64), [1, 0])
            values = np.nan_to_num(values).clip(-(2.0**62), 2.0**62)
        keys = values.astype(np.int64, copy=False).view(np.uint64)
    if site.customers and len(keys):
        present &= first_of_each(keys, site.customers.numbers)
    keys = keys if present.all() else keys[present]
    if column.kind == "number" and keys.max(initial=0) >= _LONG:
        long = _long_numbers(keys.view(np.int64))
    return np.append(remainders(keys)[shuffle(site, column.name)], [0, long])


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
