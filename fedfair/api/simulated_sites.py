"""Simulated sites: the user's files or frames, dealt out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from fedfair.api.partitions import partition, site_names
from fedfair.data import baf
from fedfair.data.sites import Site, Source, open_table, site_of
from fedfair.data.table import Stacked, Table, Text
from fedfair.errors import FedfairError
from fedfair.federation.questions import MAX_SITES
from fedfair.options import Options
from fedfair.schema.hashing import label_hashes
from fedfair.schema.labels import read_labels
from fedfair.schema.rows import content, labels_at, number_copies
from fedfair.schema.schema import Schema

Data: TypeAlias = Source | Sequence[Source] | Mapping[str, Source]


_ROWS_TO_COMPARE = 50


@dataclass(frozen=True)
class SimulatedSites:
    """Simulated sites, and all their rows as one site for the arms that pool them."""

    sites: list[Site]
    pooled: Site
    positions: list[np.ndarray]
    """For each site, where its rows are in `pooled`."""

    def test_notes(self, schema: Schema) -> list[str]:
        """What makes test rows from a file of their own a poor test."""
        if (given := self.pooled.given_test_rows) < _ROWS_TO_COMPARE:
            return []
        inputs, hashes = content(self.pooled, schema.inputs)
        notes = []
        share = np.isin(hashes[-given:], hashes[:-given]).mean()
        if share > 0.1 and not schema.split.copies_apart:
            notes.append(
                f"{share:.0%} of the test rows also occur in training, which flatters a model."
            )
        for name, values in inputs.items():
            if isinstance(values, Text):
                labels = label_hashes(values)
                usable = (labels != 0) & np.isin(labels, labels[:-given])
            else:
                usable = ~np.isnan(values)
            if (lost := 1 - usable[-given:].mean()) > 1.5 - usable[:-given].mean():
                notes.append(
                    f"In {lost:.0%} of the test rows, {name} is empty or has a value unseen in "
                    "training. If the files write it differently, the figures are too low."
                )
        return notes

    def share_copy_numbers(self, schema: Schema) -> None:
        """Number equal rows over all sites, so that the partition does not change their split."""
        if schema.split.copies_apart:
            pooled = self.pooled
            labels = labels_at(pooled, schema.label, schema.positive).copy()
            labels[len(labels) - pooled.given_test_rows :] = -1
            groups = [grouping.codes(pooled.table) for grouping in schema.groupings]
            pooled.copy_numbers = number_copies(content(pooled, schema.inputs)[1], labels, groups)
            for site, positions in zip(self.sites, self.positions, strict=True):
                site.copy_numbers = pooled.copy_numbers[positions]


def open_tables(data: Data, options: Options) -> dict[str, Table]:
    """Each source by the name of its site."""
    if isinstance(data, Mapping):
        sources = {str(name): source for name, source in data.items()}
    else:
        listed = list(data) if isinstance(data, list | tuple) else [data]
        sources = dict(zip(_names(listed), listed, strict=True))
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


def deal(
    tables: dict[str, Table],
    test: Table | None,
    options: Options,
    clients: int | None = None,
    spec: str | None = None,
) -> SimulatedSites:
    """One table is partitioned. Several are a site each. Test rows are dealt out in turn."""
    if len(tables) == 1:
        (whole,) = tables.values()
        if options.positive is not None and options.label and options.label in whole:
            _labels(whole, options)  # Lists every value, where a site might hold only two.
        shares = partition(
            whole, spec or "iid", clients, options.seed, lambda: _labels(whole, options)
        )
        tables, positions = (
            {name: whole.take(at) for name, at in shares.items()},
            [*shares.values()],
        )
    else:
        if spec not in (None, "iid") or clients not in (None, len(tables)):
            raise FedfairError(
                f"{len(tables)} files make {len(tables)} sites. --clients and --partition split a "
                "single file, so leave them out."
            )
        whole = Stacked(list(tables.values()))
        ends = np.cumsum([table.rows for table in tables.values()])
        positions = np.split(np.arange(whole.rows), ends[:-1])
    sites = []
    for index, (name, table) in enumerate(tables.items()):
        at = np.arange(index, test.rows if test else 0, len(tables))
        sites.append(site_of(name, table, test.take(at) if test else None, simulated=True))
        positions[index] = (
            np.append(positions[index], whole.rows + at) if test else positions[index]
        )
    return SimulatedSites(sites, site_of("all rows", whole, test, simulated=True), positions)


def _labels(table: Table, options: Options) -> np.ndarray:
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
