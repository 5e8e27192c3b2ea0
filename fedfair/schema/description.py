"""The first round: each site's version, column names and kinds, and every disagreement on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from fedfair import __version__
from fedfair.data import baf
from fedfair.data.names import column_key, missing_column
from fedfair.data.sites import Site
from fedfair.data.table import Kind
from fedfair.errors import FedfairError
from fedfair.federation.questions import Disclosure
from fedfair.federation.wire import Value
from fedfair.options import Options
from fedfair.schema.columns import Column
from fedfair.schema.groups import Grouping, parse_grouping
from fedfair.schema.rows import labels_at

EARLIEST_DATE = 1e8
"""In seconds since 1970. A period below it is a plain number, such as a month or 20240131."""
_UNREADABLE = "Its label or time column cannot be read. `fedfair-client check` shows why."
_KIND_WORDS = {"number": "numbers", "text": "text", "date": "dates"}


class Description(Value):
    version: str
    kinds: dict[str, Kind]
    has_test_rows: bool
    faults: tuple[str, ...]
    currencies: dict[str, str] = Field(default_factory=dict)
    time_is_dates: bool | None = None


class Describe(Disclosure, family="data"):
    """The one request that is not a sum. It holds no cell of any row."""

    options: Options

    def disclose(self, site: Site) -> Description:
        table, faults, time_is_dates = site.table, [], None
        options = baf.with_conventions(self.options, table.names)
        try:
            if options.label and options.label in table:
                labels_at(site, options.label, options.positive)
            if options.time and options.time in table and not site.given_test_rows:
                latest = np.fmax.reduce(table.periods(options.time))
                time_is_dates = None if np.isnan(latest) else bool(latest > EARLIEST_DATE)
        except FedfairError as error:
            faults.append(str(error) if site.simulated else error.shareable or _UNREADABLE)
        return Description(
            version=__version__,
            kinds={name: table.kind(name) for name in table.names},
            has_test_rows=site.given_test_rows > 0,
            faults=tuple(faults),
            currencies={column_key(n): c for n in table.names if (c := table.unit(n))},
            time_is_dates=time_is_dates,
        )


@dataclass(frozen=True)
class Descriptions:
    """All sites' descriptions, side by side."""

    sites: dict[str, Description]

    def names(self) -> dict[str, str]:
        """Every column that any site has, by key, in its most common spelling."""
        spellings = Counter(name for site in self.sites.values() for name in site.kinds)
        ranked = sorted(spellings, key=lambda name: (spellings[name], name))
        return dict(sorted({column_key(name): name for name in ranked}.items()))

    def kinds(self) -> dict[str, dict[str, Kind]]:
        """For each column's key, its kind at each site that has it."""
        kinds: dict[str, dict[str, Kind]] = {key: {} for key in self.names()}
        for site, description in self.sites.items():
            for name, kind in description.kinds.items():
                kinds[column_key(name)][site] = kind
        return kinds

    def columns(self) -> dict[str, Column]:
        names, kinds = self.names(), self.kinds()
        codes = baf.MISSING_CODES if baf.is_baf(names) else {}
        return {
            key: Column(
                name=name,
                kind="number",
                missing=codes.get(key),
                dates="date" in kinds[key].values(),
                currency=self._currency(key),
            )
            if {"number", "date"} & set(kinds[key].values())
            else Column(name=name, kind="text")
            for key, name in names.items()
        }

    def _currency(self, key: str) -> str | None:
        found = Counter(
            site.currencies[key] for site in self.sites.values() if key in site.currencies
        )
        return max(sorted(found), key=found.__getitem__, default=None)

    def groupings(
        self, label: str | None, specs: Sequence[str], named: Sequence[tuple[str, str]]
    ) -> tuple[list[Grouping], list[str]]:
        """The groupings, and the faults in the names given. `named` pairs options and columns."""
        columns = self.columns()
        if not label:
            listed = ", ".join(column.name for column in list(columns.values())[:40])
            raise FedfairError(f"Name the true outcome with --label. The columns are: {listed}.")
        faults = [fault for pair in [("label", label), *named] for fault in self.unknown(*pair)]
        groupings = []
        for spec in specs:
            try:
                groupings.append(parse_grouping(spec, columns))
            except FedfairError as error:
                faults.append(str(error))
        return groupings, faults

    def unknown(self, option: str, name: str) -> list[str]:
        if column_key(name) in (names := self.names()):
            return []
        return [f"--{option}: {missing_column(name, names.values(), 'the data')}"]

    def faults(self, needed: set[str], any_kind: set[str]) -> list[str]:
        """Every problem with the columns that are `needed`, by site."""
        by_site: dict[str, list[str]] = {site: [] for site in self.sites}
        for site, description in self.sites.items():
            if description.version != __version__:
                by_site[site].append(
                    f"It runs fedfair {description.version}. Install {__version__} there."
                )
            by_site[site] += description.faults
            if description.time_is_dates is False and any(
                s.time_is_dates for s in self.sites.values()
            ):
                by_site[site].append(
                    "Its time column holds plain numbers, where other sites have dates. "
                    "Write it like 2024-01-31 everywhere."
                )
        names = self.names()
        for key, kinds in self.kinds().items():
            if key not in needed:
                continue
            remedy = "Correct it there" + ("." if key in any_kind else ", or use --drop.")
            for site in self.sites.keys() - kinds.keys():
                by_site[site].append(f"It has no column {names[key]!r}. {remedy}")
            currency = self._currency(key)
            for site, description in self.sites.items():
                if (own := description.currencies.get(key, currency)) != currency:
                    by_site[site].append(
                        f"Its column {names[key]!r} is in {own}, not {currency}. {remedy}"
                    )
            counts = Counter(kind for kind in kinds.values() if kind != "empty")
            if len(counts) > 1 and key not in any_kind:
                usual = max(sorted(counts), key=counts.__getitem__)
                example = next(site for site, kind in kinds.items() if kind == usual)
                for site in (site for site, kind in kinds.items() if kind not in (usual, "empty")):
                    by_site[site].append(
                        f"Its column {names[key]!r} holds {_KIND_WORDS[kinds[site]]}, where "
                        f"{example} has {_KIND_WORDS[usual]}. {remedy}"
                    )
        return [f"{site}: {fault}" for site, faults in by_site.items() for fault in faults]
