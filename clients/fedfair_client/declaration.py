"""All that a site says of its file in a private run. It is pinned, so no later row changes it."""

import logging
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from fedfair import __version__
from fedfair.data import baf
from fedfair.data.customers import Customers, customer_keys, names_a_trait
from fedfair.data.names import column_key, spec_parts
from fedfair.data.own_columns import OwnColumns
from fedfair.data.periods import months_of
from fedfair.data.pinned import PinnedTable
from fedfair.data.reading import read_table
from fedfair.data.sites import Site
from fedfair.data.stacked import Stacked
from fedfair.data.table import Kind, Table
from fedfair.deployment.toml_files import TomlFile
from fedfair.errors import FedfairError, refusal
from fedfair.federation.questions import alone
from fedfair.options.training import DataOptions
from fedfair.schema.categories import find_categories
from fedfair.schema.description import Describe, Description, Descriptions
from fedfair.schema.groups import GroupKeys
from fedfair.schema.identifiers import find_identifiers
from fedfair.schema.labels import label_of, meaning

FILE = "columns.toml"
UNREADABLE = "It cannot open its data. Its own log has the cause."
_MOST_VALUES = 100
_log = logging.getLogger("fedfair")


class Declaration(TomlFile):
    said: Description
    """What the coordinator is told."""
    label: str
    label_values: tuple[str, ...]
    """A row with any other has no label."""
    customer: str | None = None
    time: str | None = None
    """Each of its months has an account in the ledger."""
    time_kind: str | None = None

    @classmethod
    def of(cls, site: Site, options: DataOptions, time: str | None) -> Self:
        """From the file as it is today. `time` is the site's own setting."""
        table, options = site.table, baf.with_conventions(options, site.table.names)
        if not options.label:
            raise refusal("Name the true outcome with --label.")
        said = Describe(options=options).disclose(site)
        if said.faults:
            raise refusal(" ".join(said.faults))
        label = label_of(options)
        columns = Descriptions({site.name: said}).columns(options.category)
        grouped = _group_columns(options, columns)
        valued = [key for key, by_value in grouped.items() if by_value]
        named = tuple(columns[key] for key in valued)
        found = alone(find_categories(GroupKeys(named=named), len(named)), site)
        values = {
            key: tuple(one.labels) if len(one.labels) <= _MOST_VALUES else ()
            for key, one in zip(valued, found, strict=True)
        }
        negative = label.negative or (
            [label.negative_value(site) or "0"] if label.positive else ["0"]
        )
        values[column_key(label.column)] = () if label.negative else tuple(negative)
        roles = {column_key(label.column), column_key(options.time or ""), *grouped}
        others = [one for key, one in columns.items() if key not in roles and one.name in table]
        identifiers, _ = alone(find_identifiers(others), site)
        dates = [
            name
            for name in table.names
            if table.kind(name) == "date"
            and not names_a_trait(name)
            and column_key(name) not in roles
        ]
        if time and column_key(time) != "none" and time not in table:
            raise refusal("Its site.toml names a time column that it lacks or withholds.")
        time = time or options.time or (dates[0] if len(dates) == 1 else None)
        time = time if time and time in table else None
        return cls(
            said=said.but(values=values, set_aside=identifiers | said.set_aside),
            label=label.column,
            label_values=tuple(map(meaning, [*(label.positive or ["1"]), *negative])),
            customer=site.customer_column,
            time=time,
            time_kind=time and table.time_kind(time),
        )

    def undeclared(self, options: DataOptions) -> list[str]:
        """The columns whose values these options' groups need, and that were never declared."""
        grouped, known = self._grouped(options), self.said.values or {}
        return [key for key, by_value in grouped.items() if by_value and key not in known]

    def traits_besides(self, options: DataOptions, protected: Sequence[str]) -> list[str]:
        unused = [*self._grouped(options), *protected, *options.drop, *self.said.set_aside]
        keys = set(map(column_key, unused))
        return [n for n in self.said.kinds if names_a_trait(n) and column_key(n) not in keys]

    def _grouped(self, options: DataOptions) -> dict[str, bool]:
        names = list(self.said.kinds)
        return _group_columns(baf.with_conventions(options, names), set(map(column_key, names)))

    def opened(self, name: str, files: Sequence[Path], own: OwnColumns) -> Site:
        """The rows as they were declared. What does not fit is missing, as only the log says."""
        try:
            tables, keys = zip(*(self._read(file, own) for file in files), strict=True)
        except FedfairError as error:
            raise FedfairError(str(error), shareable=UNREADABLE) from error
        site = Site(
            name, Stacked(tables) if tables[1:] else tables[0], sum(one.rows for one in tables[1:])
        )
        site.declaration = self.said.but(
            version=__version__, has_test_rows=bool(tables[1:]), kinds=self._kinds(own)
        )
        site.customer_column = self.customer
        site.customers = Customers.of(np.concatenate(keys)) if self.customer else None
        if self.time and self.time in site.table:
            site.months = months_of(site.table.periods(self.time), self.time_kind)
        return site

    def _kinds(self, own: OwnColumns) -> dict[str, Kind]:
        return {name: kind for name, kind in self.said.kinds.items() if own.allows(name)}

    def _read(self, file: Path, own: OwnColumns) -> tuple[Table, np.ndarray]:
        kinds = self._kinds(own)
        mapped = set(map(column_key, map(own.shared_name, own.values)))
        numbers = {column_key(name) for name, kind in kinds.items() if kind == "number"} - mapped
        frame = read_table(
            file,
            expect=[own.own_name(self.label)],
            skip=lambda name: column_key(own.shared_name(name)) not in numbers,
            numbers=list(map(own.own_name, numbers)),
            for_table=True,
        )
        table = Table(own.translated(frame), str(file))
        if self.customer and self.customer not in table:
            raise FedfairError(
                f"{file} has no column {self.customer!r}, by which its customers are known."
            )
        if absent := [name for name in kinds if name not in table]:
            _log.warning("%s lacks %s, which count as missing.", file, ", ".join(absent))
        known = {*map(column_key, [*self.said.kinds, *self.said.set_aside, self.customer or ""])}
        if new := [
            name for name in table.names if column_key(name) not in known and own.allows(name)
        ]:
            _log.warning(
                "%s has new columns, which no run sees: %s. To declare them, delete %s.",
                file,
                ", ".join(new),
                FILE,
            )
        fits: dict[str, Callable[[str], bool]] = {
            column_key(self.label): lambda label: meaning(label) in self.label_values
        }
        pinned = PinnedTable(table, kinds, self.said.date_orders, fits)
        for name, cells in (frame.attrs.get("unfit", {}) | pinned.unfit).items():
            _log.warning(
                "In %s, %s cells of %r do not fit, and count as missing.", file, cells, name
            )
        return pinned, customer_keys(table, self.customer, crowds=True)


def _group_columns(options: DataOptions, keys: Collection[str]) -> dict[str, bool]:
    """Each with whether some group is made of its values, and not of a cut."""
    found: dict[str, bool] = {}
    for key, rule, _ in (part for spec in options.specs for part in spec_parts(spec, keys)):
        if key in keys:
            found[key] = found.get(key, False) or rule in ("values", "=")
    return found
