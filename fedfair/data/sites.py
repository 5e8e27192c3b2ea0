"""A site: one institution's rows, and how they are opened."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from fedfair import progress
from fedfair.data import baf
from fedfair.data.customers import Customers, customer_keys, find_people
from fedfair.data.names import column_key, names_rows, spec_parts
from fedfair.data.own_columns import OwnColumns
from fedfair.data.reading import read_table
from fedfair.data.stacked import Stacked
from fedfair.data.table import Table
from fedfair.errors import FedfairError
from fedfair.federation.wire import Value
from fedfair.options.training import DataOptions

Source: TypeAlias = str | Path | pd.DataFrame

T = TypeVar("T")

MIN_ROWS_TO_NAME = 10
"""No value is spelled out, and no bucket refined, unless this many customers share it."""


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
    partition: str | None = None
    """How a simulation dealt one table out, where it did."""
    customers: Customers | None = None
    customer_column: str | None = None
    """For the site's own log. It may be withheld."""
    set_aside: dict[str, str] = field(default_factory=dict)
    """The columns that the site keeps from being inputs, each with the reason."""
    declaration: Value | None = None
    """In a private run: all that it says of its columns, as its operator pinned that."""
    months: np.ndarray | None = None
    """In a private run, each row's account in the ledger."""
    readable: np.ndarray | None = None
    """In a private run, whether each row's account is charged. The others add nothing."""
    caps: dict[str, float] = field(default_factory=dict)
    """In a private run, the most that one row's weight and amount count for."""
    _cache: dict[str, tuple[Hashable, Any]] = field(default_factory=dict, repr=False)

    @property
    def private(self) -> bool:
        return self.declaration is not None

    @property
    def customer_numbers(self) -> np.ndarray | None:
        return self.customers.numbers if self.customers else None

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


def open_table(
    source: Source,
    options: DataOptions | None = None,
    name: str = "the data",
    own: OwnColumns | None = None,
) -> Table:
    options, own = options or DataOptions(), own or OwnColumns()
    name = name if isinstance(source, pd.DataFrame) else str(source)
    progress.step(f"reading {name}")
    dropped = set(map(column_key, options.drop))
    grouped = {
        key
        for spec in [*(options.group or [baf.GROUP]), *options.watch]
        for key, *_ in spec_parts(spec, dropped)
    }
    unused = (
        dropped
        - grouped
        - {column_key(name or "") for name in (options.time, options.weight, options.amount)}
    )
    unused |= {column_key(options.customer or ""), column_key(own.shared_name(own.customer or ""))}
    frame = read_table(
        source,
        expect=[
            own.own_name(label) for label in ([options.label] if options.label else baf.LABELS)
        ],
        text=[*map(own.own_name, options.category), *map(own.own_name, own.values)],
        skip=lambda column: (
            column_key(own.shared_name(column)) in unused - {""} or not own.allows(column)
        ),
        for_table=True,
    )
    return Table(own.translated(frame), name)


def open_site(
    name: str,
    data: Source,
    options: DataOptions | None = None,
    *,
    test: Source | None = None,
    own: OwnColumns | None = None,
) -> Site:
    """One site, from its own file. `test` holds its test rows, if they are kept apart.

    No question can read its customer's column, one that names people, or one that it withholds.
    """
    options, own = options or DataOptions(), own or OwnColumns()
    table = open_table(data, options, own=own)
    tables = [table, *filter(None, [open_test_table(test, [table], options, own)])]
    own.require_fit(table)
    withheld = [column for column in table.names if not own.allows(column)]
    people = find_people(
        table, options.but(customer=own.customer_given(options.customer)), own.keep
    )
    site = site_of(name, tables, [customer_keys(one, people.customer) for one in tables])
    reasons = table.set_aside | people.set_aside
    site.set_aside = {name: why for name, why in reasons.items() if name not in withheld}
    site.table = site.table.without([*withheld, *people.set_aside])
    site.customer_column = people.customer
    return site


def open_test_table(
    source: Source | None,
    tables: Collection[Table],
    options: DataOptions,
    own: OwnColumns | None = None,
) -> Table | None:
    """The test rows, checked to be written like those that train."""
    if source is None:
        return None
    test, train = open_table(source, options, "the test rows", own), Stacked(list(tables))
    options = baf.with_conventions(options, train.names)
    ignored = {column_key(name or "") for name in (options.label, options.time, *options.drop)}
    faults = []
    for name in train.names:
        if name not in test or column_key(name) in ignored or names_rows(name):
            continue
        if (train.kind(name), test.kind(name)) == ("number", "text"):
            faults.append(
                f"Column {name!r} of {test.source} holds text, where training has numbers."
            )
        elif train.unit(name) and test.unit(name) not in (None, train.unit(name)):
            faults.append(
                f"Column {name!r} of {test.source} is in {test.unit(name)}, not {train.unit(name)}."
            )
    if faults:
        message = "\n".join(f"{fault} Correct it, or leave it out with --drop." for fault in faults)
        raise FedfairError(message, shareable="Its test rows are unlike its other rows.")
    return test


def site_of(name: str, tables: Sequence[Table], keys: Sequence[np.ndarray]) -> Site:
    """From its rows and then any test rows, each with the `customer_keys`."""
    site = Site(name, Stacked(tables) if tables[1:] else tables[0], sum(t.rows for t in tables[1:]))
    if any(one.any() for one in keys):
        site.customers = Customers.of(np.concatenate(keys))
    return site
