"""Simulated sites: the user's files or frames, dealt out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from fedfair.api.partitions import partition, site_names
from fedfair.data import baf
from fedfair.data.sites import Site, Source, open_table, open_test_table, site_of
from fedfair.data.table import Stacked, Table
from fedfair.errors import FedfairError
from fedfair.federation.questions import MAX_SITES
from fedfair.options.simulation import SiteOptions
from fedfair.options.training import DataOptions
from fedfair.schema.labels import read_labels

Data: TypeAlias = Source | Sequence[Source] | Mapping[str, Source]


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
        self._tables, self._test, self._how, self._seed = tables, test, how, -1
        self._whole = (
            Stacked(list(tables.values())) if len(tables) > 1 else next(iter(tables.values()))
        )
        self.pooled = site_of("all rows", self._whole, test, simulated=True)
        """All their rows as one site, for the arms that pool them."""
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
        self._seed, test, whole, sites = options.seed, self._test, self._whole, []
        shares = self._shares(options)
        for index, (name, (table, positions)) in enumerate(shares.items()):
            at = np.arange(index, test.rows if test else 0, len(shares))
            sites.append(site_of(name, table, test.take(at) if test else None, simulated=True))
            sites[-1].dealt_from = (
                self.pooled,
                np.append(positions, whole.rows + at) if test else positions,
            )
        self.sites[:] = sites

    def _shares(self, options: DataOptions) -> dict[str, tuple[Table, np.ndarray]]:
        whole, how = self._whole, self._how
        if len(self._tables) > 1:
            ends = np.cumsum([table.rows for table in self._tables.values()])
            positions = np.split(np.arange(whole.rows), ends[:-1])
            return dict(
                zip(self._tables, zip(self._tables.values(), positions, strict=True), strict=True)
            )
        if options.positive is not None and options.label and options.label in whole:
            _labels(whole, options)  # Lists every value, where a site might hold only two.
        shares = partition(
            whole, how.partition, how.clients, options.seed, lambda: _labels(whole, options)
        )
        return {name: (whole.take(at), at) for name, at in shares.items()}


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


def _labels(table: Table, options: DataOptions) -> np.ndarray:
    label = baf.with_conventions(options, table.names).label
    if not label:
        raise FedfairError("Name the column to predict with --label.")
    return read_labels(table, label, options.positive)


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
