"""Spot identifiers from sums, so that the verdict does not depend on who holds which row.

Sites count a column's values by their remainder modulo a prime. Independent draws give Poisson
counts, whose variance equals their mean. A running number gives flatter counts, and values that
repeat give lumpier ones, by the number of times that a typical value is repeated.
"""

import re

import numpy as np

from fedfair.data.sites import Site
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.schema.columns import Column
from fedfair.schema.hashing import label_hashes
from fedfair.threads import kernel, over_items

PRIME = 251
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


class CountRemainders(Question, family="data"):
    """For each column: counts by remainder, then the number of sites that found a fraction."""

    columns: tuple[Column, ...]

    def answer(self, site: Site) -> Sums:
        def count(column: Column) -> np.ndarray:
            if column.kind == "text":
                hashes = label_hashes(site.table.text(column.name))
                return np.append(remainders(hashes[hashes != 0]), 0)
            values = site.table.numbers(column.name)
            if values.dtype.kind == "f":
                head = values[:32]
                values = values[:0] if (head % 1 > 0).any() else values[~np.isnan(values)]
                if (head % 1 > 0).any() or (np.rint(values) != values).any():
                    return np.append(np.zeros(PRIME, np.int64), 1)
                values = np.clip(values, -(2.0**62), 2.0**62)
            return np.append(remainders(values.astype(np.int64).view(np.uint64)), 0)

        counts = over_items(count, self.columns, site.table.rows)
        return {"counts": np.array(counts, np.int64).reshape(-1, PRIME + 1)}


def find_identifiers(columns: list[Column]) -> Exchange[dict[str, str]]:
    """The columns that identify rows, each with the reason."""
    total = yield from ask(CountRemainders(columns=tuple(columns)))
    found = {}
    for column, (*by_remainder, fractions) in zip(columns, total["counts"], strict=True):
        counts = np.array(by_remainder)
        if fractions or not counts.any():
            continue
        if _KEY.fullmatch(column.name) and repeats(counts) < min(5, counts.sum() / 20):
            found[column.name] = "an identifier"
        elif column.kind == "text" and repeats(counts) < min(1.5, counts.sum() / 20):
            found[column.name] = "text that differs in most rows"
        elif column.kind == "number" and counts.sum() >= 2 * PRIME and repeats(counts) < 0.4:
            found[column.name] = "a running number"
    return found
