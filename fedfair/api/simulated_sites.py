"""Simulated sites: the user's files or frames, dealt out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from fedfair.api.partitions import partition, site_column, site_names
from fedfair.data import baf
from fedfair.data.customers import Customers, People, copies_in, customer_keys, find_people
from fedfair.data.names import column_key
from fedfair.data.sites import Site, Source, open_table, open_test_table, site_of
from fedfair.data.table import Stacked, Table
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


class SimulatedSites:
    """One table is partitioned. Several are a site each. Test rows are dealt out in turn."""

    def __init__(
        self, tables: dict[str, Table], test: Table | None, options: DataOptions, how: SiteOptions
    ) -> None:
        if len(tables) > 1 and (how.partition != "iid" or how.clients not in (None, len(tables))):
            raise FedfairError(
                f"{len(tables)} files make {len(tables)} sites. --clients and --partition split a "
                "single file, so leave them out."
            )
        people = {name: people_in(table, options) for name, table in tables.items()}
        self._given = {
            name: _Holding(
                table, customer_keys(table, people[name].customer), people[name].set_aside
            )
            for name, table in tables.items()
        }
        self._test, self._how, self._seed = None, how, -1
        if test:
            named = (
                one.customer for one in people.values() if one.customer and one.customer in test
            )
            self._test = _Holding(test, customer_keys(test, next(named, None)), {})
        self.sites: list[Site] = []
        self.deal(options)

    @classmethod
    def open(cls, data: Data, test: Source | None, options: DataOptions, how: SiteOptions) -> Self:
        tables = open_tables(data, options)
        return cls(tables, open_test_table(test, tables.values(), options), options, how)

    def deal(self, options: DataOptions) -> None:
        """Share the rows out by this seed. The list of sites stays the same list."""
        if options.seed == self._seed:
            return
        self._seed, test = options.seed, self._test
        tables, keys, _ = zip(*self._given.values(), strict=True)
        whole = _Holding(Stacked(tables) if tables[1:] else tables[0], np.concatenate(keys), {})
        self.pooled = _site("all rows", whole, test)
        """All their rows as one site, for the arms that pool them."""
        shares, self.sites[:] = self._shares(options), []
        turns = Customers.of(test.keys).numbers % len(shares) if test else np.empty(0)
        for index, (name, (own, positions)) in enumerate(shares.items()):
            at = np.flatnonzero(turns == index)
            site = _site(name, own, test and _Holding(test.table.take(at), test.keys[at], {}))
            positions = np.append(positions, whole.table.rows + at) if test else positions
            site.dealt_from = self.pooled, positions
            site.partition = None if tables[1:] else self._how.partition
            if self.pooled.customers:  # As no site can tell, a customer of two banks counts as two.
                self.pooled.customers.numbers[positions] += 2 * index * self.pooled.table.rows
            self.sites.append(site)

    def _shares(self, options: DataOptions) -> dict[str, tuple[_Holding, np.ndarray]]:
        if len(self._given) > 1 or (self._how.clients, self._how.partition) == (1, "iid"):
            ends = np.cumsum([one.table.rows for one in self._given.values()])
            positions = np.split(np.arange(ends[-1]), ends[:-1])
            return dict(
                zip(self._given, zip(self._given.values(), positions, strict=True), strict=True)
            )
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
        return {
            name: (_Holding(table.take(at), keys[at], set_aside), at) for name, at in shares.items()
        }


def people_in(table: Table, options: DataOptions) -> People:
    return find_people(table, options, [*options.keep, *options.category])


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
