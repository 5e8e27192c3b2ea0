"""The first round: what each site says of its columns, and every disagreement on them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

from pydantic import Field

from fedfair import __version__
from fedfair.data import baf
from fedfair.data.names import column_key, missing_column
from fedfair.data.sites import Site
from fedfair.data.table import Kind, Table
from fedfair.errors import FedfairError, refusal
from fedfair.federation.questions import Disclosure
from fedfair.federation.wire import Value
from fedfair.options.training import DataOptions, RoleOptions
from fedfair.schema.columns import Column
from fedfair.schema.groups import Grouping, parse_grouping
from fedfair.schema.labels import label_of, meaning

T = TypeVar("T", bound=str)
_UNREADABLE = "Its label or time column cannot be read. `fedfair-client check` shows why."
_KIND_WORDS = {"number": "numbers", "text": "text", "date": "dates"}


class Description(Value):
    """Columns are known by `column_key`, except in `kinds` and `set_aside`."""

    version: str
    faults: tuple[str, ...]
    kinds: dict[str, Kind] = Field(default_factory=dict)
    set_aside: dict[str, str] = Field(default_factory=dict)
    """The columns that the site keeps from being inputs, each with the reason."""
    units: dict[str, str] = Field(default_factory=dict)
    date_orders: dict[str, Literal["ymd", "dmy", "mdy"]] = Field(default_factory=dict)
    time_kind: str | None = None
    has_test_rows: bool = False
    has_customers: bool = False
    simulated: bool = False
    partition: str | None = None
    """How a simulation dealt one table out."""
    values: dict[str, tuple[str, ...]] | None = None
    """In a private run: the values of each column of groups, and the label's negative one."""


class Describe(Disclosure, family="data"):
    """It holds no cell of any row."""

    options: DataOptions

    def disclose(self, site: Site) -> Description:
        if isinstance(site.declaration, Description):
            return site.declaration
        table, faults, time_kind = site.table, [], None
        options = baf.with_conventions(self.options, table.names)
        if options.label and options.label not in table and not site.simulated:
            # Its first row may be no header, and then its columns' names are a customer's cells.
            fault = (
                f"It has no column {options.label!r}. Check --label, and that its file has a "
                "header."
            )
            return Description(version=__version__, faults=(fault,))
        try:
            if options.label and options.label in table:
                label_of(options).at(site)
            if options.time and options.time in table and not site.given_test_rows:
                time_kind = _time_kind(table, options.time)
        except FedfairError as error:
            faults.append(str(error) if site.simulated else error.shareable or _UNREADABLE)
        kinds = {name: table.kind(name) for name in table.names}
        dated = [name for name, kind in kinds.items() if kind == "date"]
        return Description(
            version=__version__,
            faults=tuple(faults),
            kinds=kinds,
            set_aside=site.set_aside,
            units={column_key(name): unit for name in kinds if (unit := table.unit(name))},
            date_orders={column_key(n): order for n in dated if (order := table.date_order(n))},
            time_kind=time_kind,
            has_test_rows=(site.dealt_from[0] if site.dealt_from else site).given_test_rows > 0,
            has_customers=site.customers is not None,
            simulated=site.simulated,
            partition=site.partition,
        )


def _time_kind(table: Table, column: str) -> str | None:
    if placeholders := table.placeholder_times(column):
        raise refusal(
            f"Its time column {column!r} holds {', '.join(placeholders[:5])}, which stands for an "
            "unknown time and would decide the test rows. Empty those cells."
        )
    table.periods(column)
    return table.time_kind(column)


@dataclass(frozen=True)
class Descriptions:
    """All sites' descriptions, side by side."""

    sites: dict[str, Description]

    def __post_init__(self) -> None:
        if silent := [name for name, site in self.sites.items() if site.faults and not site.kinds]:
            listed = ", ".join(list(self.names.values())[:40])
            faults = [f"{name}: {fault}" for name in silent for fault in self.sites[name].faults]
            raise FedfairError("\n".join(faults + [f"The others have: {listed}."] * bool(listed)))

    @property
    def deployed(self) -> bool:
        """Whether there are several sites that the coordinator must learn nothing about."""
        return len(self.sites) > 1 and not any(site.simulated for site in self.sites.values())

    @cached_property
    def names(self) -> dict[str, str]:
        """Every column that any site has, by key, in its most common spelling."""
        spellings = Counter(
            n for site in self.sites.values() for n in {*site.kinds, *site.set_aside}
        )
        ranked = sorted(spellings, key=lambda name: (spellings[name], name))
        return dict(sorted({column_key(name): name for name in ranked}.items()))

    @cached_property
    def kinds(self) -> dict[str, dict[str, Kind]]:
        """For each column's key, its kind at each site that has values in it."""
        kinds: dict[str, dict[str, Kind]] = {key: {} for key in self.names}
        for site, description in self.sites.items():
            for name, kind in description.kinds.items():
                if kind != "empty":
                    kinds[column_key(name)][site] = kind
        return kinds

    @cached_property
    def set_aside(self) -> dict[str, str]:
        """By key, why some site keeps a column from being an input."""
        return {
            column_key(n): why for site in self.sites.values() for n, why in site.set_aside.items()
        }

    @cached_property
    def declared(self) -> dict[str, list[str]] | None:
        """In a private run: the values that any site declared, by key."""
        if all(site.values is None for site in self.sites.values()):
            return None
        found: dict[str, dict[str, str]] = {}
        for site in self.sites.values():
            for key, labels in (site.values or {}).items():
                found[key] = {meaning(label): label for label in labels} | found.get(key, {})
        return {key: sorted(labels.values(), key=str.lower) for key, labels in found.items()}

    @cached_property
    def units(self) -> dict[str, str | None]:
        """By key, the unit that most sites have."""
        return {key: _usual(s.units.get(key) for s in self.sites.values()) for key in self.names}

    @cached_property
    def _usual_kinds(self) -> dict[str, Kind | None]:
        """Codes go with numbers and text alike."""
        found = self.kinds.items()
        return {key: _usual(kind for kind in own.values() if kind != "code") for key, own in found}

    def at_one_site(self, key: str) -> bool:
        """Every total over such a column would be that site's own."""
        return len(self.kinds[key]) == 1 < len(self.sites)

    def columns(self, categories: Iterable[str] = ()) -> dict[str, Column]:
        codes = baf.MISSING_CODES if baf.is_baf(self.names) else {}
        declared, columns = set(map(column_key, categories)), {}
        for key, name in self.names.items():
            kinds = set(self.kinds[key].values())
            column = Column(name=name, kind="text", optional=len(self.kinds[key]) < len(self.sites))
            if key in declared or "code" in kinds or not kinds & {"number", "date"}:
                columns[key] = column.but(digits=bool(kinds) and kinds <= {"number", "code"})
                continue
            columns[key] = column.but(
                kind="number",
                missing=codes.get(key),
                dates="date" in kinds,
                date_order=_usual(site.date_orders.get(key) for site in self.sites.values()),
                unit=self.units[key],
            )
        return columns

    def groupings(
        self, options: DataOptions, specs: Sequence[str], named: Sequence[tuple[str, str]]
    ) -> tuple[list[Grouping], list[str]]:
        """The groupings, and the faults in the names given. `named` pairs options and columns."""
        columns = self.columns(options.category)
        if not options.label:
            listed = ", ".join(column.name for column in list(columns.values())[:40])
            raise FedfairError(f"Name the true outcome with --label. The columns are: {listed}.")
        faults = [
            f"--{option}: {missing_column(name, self.names.values(), 'the data')}"
            for option, name in [("label", options.label), *named]
            if column_key(name) not in self.names
        ]
        groupings = []
        for spec in specs:
            try:
                groupings.append(parse_grouping(spec, columns))
            except FedfairError as error:
                faults.append(str(error))
        used = [("group", name) for grouping in groupings for name in grouping.columns]
        for option, name in [
            *used,
            *(pair for pair in named if pair[0] not in ("drop", "customer")),
        ]:
            why = self.set_aside.get(key := column_key(name), "")
            if why.startswith(("the customer", "holds")):
                faults.append(
                    f"--{option}: {name!r} is set aside ({why}), so that no model or result can "
                    "name a person. Derive a column from it, or if it names no customer, give "
                    "--customer none."
                )
            elif (
                self.deployed
                and key in self.names
                and option not in ("keep", "category")
                and self.at_one_site(key)
            ):
                faults.append(
                    f"--{option}: only one site fills {name!r}, so the totals would be that site's "
                    "own. Leave it out, or have a second site add it."
                )
        return groupings, faults

    def faults(self, required: set[str], compared: set[str], time: str | None = None) -> list[str]:
        """By site. All must have the `required` columns, and agree on the `compared`."""
        return [
            f"{name}: {fault}"
            for name, site in self.sites.items()
            for fault in self._faults(name, site, required, compared, time)
        ]

    def _faults(
        self, name: str, site: Description, required: set[str], compared: set[str], time: str | None
    ) -> Iterator[str]:
        if site.version != __version__:
            yield f"It runs fedfair {site.version}. Install {__version__} there."
        yield from site.faults
        usual = _usual(other.time_kind for other in self.sites.values())
        if site.time_kind not in (None, usual):
            yield (
                f"Its time column {time!r} holds {site.time_kind}, where other sites have {usual}. "
                "Write it like 2024-01-31 everywhere."
            )
        for key in sorted((required & self.names.keys()) - set(map(column_key, site.kinds))):
            yield (
                f"It has no column {self.names[key]!r}. Add it there, or rename one in its "
                "settings."
            )
        for key in sorted(compared & self.names.keys()):
            column, remedy = f"Its column {self.names[key]!r}", "Correct it there, or use --drop."
            unit, kinds, kind = self.units[key], self.kinds[key], self._usual_kinds[key]
            if site.units.get(key, unit) != unit:
                yield f"{column} is in {site.units[key]}, not {unit}. {remedy}"
            if kinds.get(name, "code") not in ("code", kind):
                example = next(other for other in kinds if kinds[other] == kind)
                yield (
                    f"{column} holds {_KIND_WORDS[kinds[name]]}, where {example} has "
                    f"{_KIND_WORDS[str(kind)]}. {remedy}"
                )


def _usual(values: Iterable[T | None]) -> T | None:
    found = Counter(value for value in values if value)
    return max(sorted(found), key=found.__getitem__, default=None)


def customer_named(options: RoleOptions) -> list[tuple[str, str]]:
    """For `Descriptions.groupings` to check."""
    name = options.customer
    return [("customer", name)] if name and column_key(name) != "none" else []
