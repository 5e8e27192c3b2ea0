"""A site: one institution's rows, and how they are opened."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from fedfair import progress
from fedfair.data import baf
from fedfair.data.names import column_key, names_rows, spec_parts
from fedfair.data.reading import read_table
from fedfair.data.table import Stacked, Table
from fedfair.errors import FedfairError
from fedfair.options.training import DataOptions

Source: TypeAlias = str | Path | pd.DataFrame

T = TypeVar("T")

MIN_ROWS_TO_NAME = 10
"""No value is spelled out, and no cell refined, unless this many rows share it."""


@dataclass(eq=False)
class Site:
    """An answer depends only on the question and on these fields, never on earlier questions.

    So a site can be restarted at any point. The cache only saves time.
    """

    name: str
    table: Table
    given_test_rows: int = 0
    """How many rows at the end of `table` came from a separate test file."""
    secret: bytes = b""
    """Shared by the sites and unknown to the coordinator. It keys the hash of category labels."""
    dealt_from: "tuple[Site, np.ndarray] | None" = None
    """In a simulation: all sites' rows as one site, and where this site's rows are in it."""
    simulated: bool = False
    """Whoever asks holds the rows too, so a fault may quote a cell."""
    _cache: dict[str, tuple[Hashable, Any]] = field(default_factory=dict, repr=False)

    def cached(self, slot: str, key: Hashable, build: Callable[[], T]) -> T:
        """The result of `build`, kept until `slot` is asked for with another key."""
        if slot not in self._cache or self._cache[slot][0] != key:
            self.forget(slot)
            self._cache[slot] = (key, build())
        return self._cache[slot][1]

    def forget(self, *slots: str) -> None:
        """Free these slots, or all of them."""
        for slot in slots or list(self._cache):
            self._cache.pop(slot, None)


def open_table(source: Source, options: DataOptions | None = None, name: str = "the data") -> Table:
    options = options or DataOptions()
    name = name if isinstance(source, pd.DataFrame) else str(source)
    progress.step(f"reading {name}")
    dropped = set(map(column_key, options.drop))
    grouped = {
        key for spec in options.group or [baf.GROUP] for key, *_ in spec_parts(spec, dropped)
    }
    unused = dropped - grouped - {column_key(options.time or "")}
    expect = [options.label] if options.label else baf.LABELS
    return Table(read_table(source, expect=expect, skip=sorted(unused)), name)


def open_site(
    name: str, data: Source, options: DataOptions | None = None, *, test: Source | None = None
) -> Site:
    """One site, from its own file. `test` holds its test rows, if they are kept apart."""
    table = open_table(data, options)
    return site_of(name, table, open_test_table(test, [table], options or DataOptions()))


def open_test_table(
    source: Source | None, tables: Collection[Table], options: DataOptions
) -> Table | None:
    """The test rows, checked to be written like those that train."""
    if source is None:
        return None
    test, train = open_table(source, options, "the test rows"), Stacked(list(tables))
    options = baf.with_conventions(options, train.names)
    ignored = {column_key(name) for name in (options.label, options.time, *options.drop)}
    faults = [
        f"Column {name!r} of {test.source} holds text, where training has numbers. "
        "Correct it, or leave it out with --drop."
        for name in train.names
        if name in test and column_key(name) not in ignored and not names_rows(name)
        if (train.kind(name), test.kind(name)) == ("number", "text")
    ]
    if faults:
        raise FedfairError("\n".join(faults), shareable="Its test rows are unlike its other rows.")
    return test


def site_of(name: str, table: Table, test: Table | None, simulated: bool = False) -> Site:
    if test is None:
        return Site(name, table, simulated=simulated)
    return Site(name, Stacked([table, test]), given_test_rows=test.rows, simulated=simulated)
