"""Simulated sites: the user's files or frames, dealt out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from fedfair.api.partitions import owners_by_value, partition, site_column, site_names
from fedfair.data import baf
from fedfair.data.customers import Customers, People, copies_in, customer_keys, find_people
from fedfair.data.indexing import positions_by_code
from fedfair.data.names import column_key
from fedfair.data.sites import Site, Source, open_table, open_test_table, site_of
from fedfair.data.stacked import Stacked
from fedfair.data.table import Table
from fedfair.errors import FedfairError
from fedfair.federation.questions import MAX_SITES
from fedfair.options.simulation import SiteOptions
from fedfair.options.training import DataOptions
from fedfair.schema.labels import label_of

Data: TypeAlias = Source | Sequence[Source] | Mapping[str, Source]


class _Holding(NamedTuple):
    table: Table
    keys: np.ndarray
    """Of each row's customer."""
    set_aside: dict[str, str]

    def dealt(self, shares: Sequence[np.ndarray]) -> list[tuple["_Holding", np.ndarray]]:
        """Each share of the rows, with their positions."""
        known = self.keys.any()  # Zeros that nobody writes to take no memory.
        return [
            (_Holding(table, self.keys[at if known else slice(len(at))], self.set_aside), at)
            for table, at in zip(self.table.dealt(shares), shares, strict=True)
        ]


class SimulatedSites:
    """One table is partitioned. Several are a site each. So are the test rows."""

    def __init__(
        self, data: Data, test: Data | None, options: DataOptions, how: SiteOptions
    ) -> None:
        tables = open_tables(data, options)
        if len(tables) > 1 and (how.partition != "iid" or how.clients not in (None, len(tables))):
            raise FedfairError(
                f"{len(tables)} files make {len(tables)} sites. --clients and --partition split a "
                "single file, so leave them out."
            )
        people = {name: people_in(table, options) for name, table in tables.items()}
        found = [one.customer for one in people.values() if one.customer]
        for name, table in tables.items():  # One site may lack the columns that show it.
            known = people[name].customer or next((n for n in found if n in table), None)
            people[name] = replace(people[name], customer=known)
        self._given = {
            name: _Holding(
                table,
                customer_keys(table, people[name].customer),
                table.set_aside | people[name].set_aside,
            )
            for name, table in tables.items()
        }
        self._tests = []
        for source in _test_sources(test, list(tables)):
            held = open_test_table(source, tables.values(), options)
            assert held
            named = (name for name in found if name in held)
            self._tests.append(_Holding(held, customer_keys(held, next(named, None)), {}))
        self._how, self._seed, self.test_rows_are_mixed = how, -1, False
        self.sites: list[Site] = []
        self.deal(options)

    def deal(self, options: DataOptions) -> None:
        """Share the rows out by this seed. The list of sites stays the same list."""
        if options.seed == self._seed:
            return
        self._seed, whole = options.seed, _joined(list(self._given.values()))
        self.pooled = _site("all rows", whole, _joined(self._tests) if self._tests else None)
        """All their rows as one site, for the arms that pool them."""
        shares, self.sites[:] = self._shares(options), []
        tests = self._test_shares([own.table for own, _ in shares.values()])
        for index, (name, (own, positions)) in enumerate(shares.items()):
            site = _site(name, own, tests[index][0] if tests else None)
            positions = (
                np.append(positions, whole.table.rows + tests[index][1]) if tests else positions
            )
            site.dealt_from = self.pooled, positions
            site.partition = None if len(self._given) > 1 else self._how.partition
            if self.pooled.customers:  # As no site can tell, a customer of two banks counts as two.
                self.pooled.customers.numbers[positions] += 2 * index * self.pooled.table.rows
            self.sites.append(site)

    def _test_shares(self, tables: list[Table]) -> list[tuple[_Holding, np.ndarray]]:
        """One test file is dealt by the column that tells the sites apart, or else in turn."""
        if len(self._tests) != 1:
            return _in_order(self._tests)
        (test,), column = self._tests, site_column(self._how.partition)
        owners, by_place = (
            Customers.of(test.keys).numbers % len(tables),
            column or len(self._given) > 1,
        )
        if by_place and len(tables) > 1:
            known = owners_by_value(tables, test.table, [column] if column else test.table.names)
            owners, self.test_rows_are_mixed = (
                np.where(known < 0, owners, known),
                bool((known < 0).all()),
            )
        return test.dealt(positions_by_code(owners, len(tables)))

    def _shares(self, options: DataOptions) -> dict[str, tuple[_Holding, np.ndarray]]:
        if len(self._given) > 1 or (self._how.clients, self._how.partition) == (1, "iid"):
            return dict(zip(self._given, _in_order(list(self._given.values())), strict=True))
        ((table, keys, set_aside),), how = self._given.values(), self._how
        options = baf.with_conventions(options, table.names)
        if options.positive and options.label and options.label in table:
            label_of(options).read(table)  # Lists every value, where a site might hold only two.
        if column := site_column(how.partition):
            set_aside = {
                n: "names the sites" for n in table.names if column_key(n) == column_key(column)
            } | set_aside
        customers = Customers.of(keys).numbers if keys.any() else copies_in(table)
        shares = partition(
            table, how, options.seed, lambda: label_of(options).read(table), customers
        )
        dealt = _Holding(table, keys, set_aside).dealt(list(shares.values()))
        return dict(zip(shares, dealt, strict=True))


def people_in(table: Table, options: DataOptions) -> People:
    return find_people(table, options, [*options.keep, *options.category])


def _test_sources(test: Data | None, sites: list[str]) -> list[Source]:
    if test is None:
        return []
    named = sources_in(test)
    if isinstance(test, Mapping) and named.keys() == set(sites):
        return [named[site] for site in sites]
    if isinstance(test, Mapping) or len(named) not in (1, len(sites)):
        raise FedfairError("Give one --test file, or one for each site's file, in the same order.")
    return list(named.values())


def _joined(holdings: list[_Holding]) -> _Holding:
    tables, keys, _ = zip(*holdings, strict=True)
    if not tables[1:]:
        return _Holding(tables[0], keys[0], {})
    known = any(one.any() for one in keys)
    joined = Stacked(tables)
    return _Holding(joined, np.concatenate(keys) if known else np.zeros(joined.rows, np.uint64), {})


def _in_order(holdings: list[_Holding]) -> list[tuple[_Holding, np.ndarray]]:
    """Each with the positions of its rows, once they are joined."""
    ends = np.cumsum([one.table.rows for one in holdings])
    return [
        (one, np.arange(end - one.table.rows, end, dtype=np.int32))
        for one, end in zip(holdings, ends, strict=True)
    ]


def _site(name: str, rows: _Holding, test: _Holding | None = None) -> Site:
    held = [rows, test] if test else [rows]
    site = site_of(name, [one.table for one in held], [one.keys for one in held])
    site.simulated, site.set_aside = True, rows.set_aside
    return site


def sources_in(data: Data) -> dict[str, Source]:
    """Each source by the name of its site."""
    if isinstance(data, Mapping):
        return {str(name): source for name, source in data.items()}
    listed = list(data) if isinstance(data, list | tuple) else [data]
    return dict(zip(_names(listed), listed, strict=True))


def open_tables(data: Data, options: DataOptions) -> dict[str, Table]:
    sources = sources_in(data)
    if not 1 <= len(sources) <= MAX_SITES:
        raise FedfairError(f"Give from 1 to {MAX_SITES:,} files, not {len(sources):,}.")
    tables, faults = {}, []
    for name, source in sources.items():
        try:
            tables[name] = open_table(source, options)
        except FedfairError as error:
            faults.append(str(error))
    if faults:
        raise FedfairError("\n".join(faults))
    return tables


def _names(sources: list) -> list[str]:
    """The files' names, numbered where they would be equal."""
    stems = [
        Path(source).name.split(".")[0] if isinstance(source, str | Path) else ""
        for source in sources
    ]
    if all(stems) and len(set(stems)) == len(stems):
        return stems
    numbered = zip(site_names(len(sources)), stems, strict=True)
    return [f"{number} ({stem})" if stem else number for number, stem in numbered]
