"""Group specs: `sex`, `age>=50`, `age:30,50`, `race=White`, and combinations such as `sex*race`."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise, product
from typing import Literal

import numpy as np

from fedfair.data.names import missing_column, spec_parts
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.data.table import Table, Text, number_label
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange
from fedfair.federation.wire import Value
from fedfair.schema.categories import TextKeys, find_categories
from fedfair.schema.columns import Column

MAX_GROUPS = 1000
MAX_NUMERIC_VALUES = 20
_MAX_SPEC_LENGTH = 1000
_OPPOSITE = {">=": "<", ">": "<=", "<=": ">", "<": ">="}


class Factor(Value):
    """One column's part in a grouping. Its last group is that of the rows with no value."""

    column: Column
    rule: Literal["values", "=", "bands", ">=", ">", "<=", "<"]
    cuts: tuple[float, ...] = ()
    values: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        name, cuts = self.column.name, [number_label(cut) for cut in self.cuts]
        if self.rule == "values":
            return [*self.values, "(rare values)", "(missing)"]
        if self.rule == "=":
            names = [f"{name}={self.values[0]}", f"{name}!={self.values[0]}"]
        elif self.rule == "bands":
            inner = [f"{low}<={name}<{high}" for low, high in pairwise(cuts)]
            names = [f"{name}<{cuts[0]}", *inner, f"{name}>={cuts[-1]}"]
        else:
            names = [f"{name}{_OPPOSITE[self.rule]}{cuts[0]}", f"{name}{self.rule}{cuts[0]}"]
        return [*names, f"{name} (missing)"]

    def labels(self, table: Table) -> Text:
        text = table.text(self.column.name)
        if not self.column.missing:
            return text
        return Text(np.where(np.isnan(self.column.numbers(table)), -1, text.codes), text.labels)

    def codes(self, table: Table) -> np.ndarray:
        missing = len(self.names) - 1
        if self.rule in ("values", "="):
            text = self.labels(table)
            known = {value.lower(): code for code, value in enumerate(self.values)}
            codes = np.array([known.get(key, len(self.values)) for key in text.keys], np.int16)
            return text.lookup(codes, missing)
        numbers = self.column.numbers(table, None)
        codes = np.zeros(len(numbers), np.int16)
        for cut in self.cuts:
            codes += numbers > cut if self.rule in (">", "<=") else numbers >= cut
        if self.rule in ("<=", "<"):
            codes = 1 - codes
        return np.where(np.isnan(numbers), np.int16(missing), codes)


class Grouping(Value):
    """A spec, with the groups that it makes. Some of them may hold no row."""

    spec: str
    factors: tuple[Factor, ...]

    @cached_property
    def names(self) -> list[str]:
        if len(self.factors) == 1:
            names = self.factors[0].names
        else:
            quoted = [[repr(n) if "&" in n else n for n in f.names] for f in self.factors]
            names = [" & ".join(parts) for parts in product(*quoted)]
        seen: dict[str, None] = {}
        for name in names:
            while name in seen:  # A real value may be spelled like one of our own groups.
                name += "'"
            seen[name] = None
        return list(seen)

    @property
    def columns(self) -> list[str]:
        return [factor.column.name for factor in self.factors]

    def codes(self, table: Table) -> np.ndarray:
        """Each row's index into `names`."""
        codes = self.factors[0].codes(table)
        for factor in self.factors[1:]:
            codes = codes * np.int16(len(factor.names)) + factor.codes(table)
        return codes


def parse_grouping(spec: str, columns: Mapping[str, Column], where: str = "the data") -> Grouping:
    """A spec, given the columns by `column_key`. `agree_groupings` then finds the values."""
    if len(spec) > _MAX_SPEC_LENGTH:
        raise FedfairError(f"A group spec may have {_MAX_SPEC_LENGTH} characters. Shorten it.")
    factors = tuple(_factor(*part, spec, columns, where) for part in spec_parts(spec, columns))
    return Grouping(spec=spec, factors=factors)


def _factor(
    key: str, rule: str, argument: str, spec: str, columns: Mapping[str, Column], where: str
) -> Factor:
    if key not in columns:
        error = missing_column(key, [column.name for column in columns.values()], where)
        raise FedfairError(f"--group {spec!r}: {error}")
    column = columns[key]
    if rule == "values" or (rule == "=" and column.kind == "text"):
        return Factor.model_validate(
            {"column": column, "rule": rule, "values": (argument,) if rule == "=" else ()}
        )
    try:
        cuts = sorted({float(cut) for cut in argument.split(",")})
    except ValueError:
        cuts = [math.nan]
    if not all(map(math.isfinite, cuts)) or (rule != "bands" and len(cuts) > 1):
        raise FedfairError(
            f"--group {spec!r}: {argument!r} is not a number to cut at. "
            f"Write {column.name}>=50, or {column.name}:30,50 for bands."
        )
    if column.kind != "number":
        raise FedfairError(
            f"--group {spec!r}: {column.name!r} holds text, which cannot be cut at a number. "
            f"Use --group {column.name!r} for one group a value."
        )
    given = {"values": (number_label(cuts[0]),)} if rule == "=" else {"cuts": cuts}
    return Factor.model_validate({"column": column, "rule": rule, **given})


class GroupKeys(TextKeys, family="data"):
    factors: tuple[Factor, ...]

    def columns(self, site: Site) -> list[tuple[Text, np.ndarray | None]]:
        return [(factor.labels(site.table), None) for factor in self.factors]


def agree_groupings(
    groupings: Sequence[Grouping], floor: int = MIN_ROWS_TO_NAME
) -> Exchange[tuple[Grouping, ...]]:
    """The groupings, with a group for each value that at least `floor` rows carry."""
    open_ended = {f.column.name: f for g in groupings for f in g.factors if f.rule == "values"}
    keys = GroupKeys(factors=tuple(open_ended.values()))
    found = yield from find_categories(keys, len(open_ended), floor)
    for (name, factor), column in zip(list(open_ended.items()), found, strict=True):
        values = [one.label for one in column]
        if factor.column.kind == "number":
            values.sort(key=float)
            if not 0 < len(values) <= MAX_NUMERIC_VALUES:
                cut = values[len(values) // 2] if values else "50"
                raise FedfairError(
                    f"--group {name!r}: this column holds many different numbers, too many for a "
                    f"group each. Cut it, as in '{name}>=50' or '{name}>={cut}', or make bands, as "
                    f"in '{name}:30,50'."
                )
        open_ended[name] = factor.but(values=values)
    agreed = []
    for grouping in groupings:
        factors = [open_ended[f.column.name] if f.rule == "values" else f for f in grouping.factors]
        if (size := math.prod(len(factor.names) for factor in factors)) > MAX_GROUPS:
            raise FedfairError(
                f"--group {grouping.spec!r} makes {size:,} groups, and the limit is "
                f"{MAX_GROUPS:,}. Combine fewer columns, or use coarser ones."
            )
        agreed.append(grouping.but(factors=factors))
    return tuple(agreed)
