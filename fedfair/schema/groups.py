"""Group specs: `sex`, `age>=50`, `age:30,50`, `race=White`, and combinations such as `sex*race`."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise, product
from typing import Literal

import numpy as np

from fedfair.data.hashing import salted
from fedfair.data.indexing import BLOCK_ROWS, by_blocks
from fedfair.data.names import column_key, missing_column, spec_parts
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.data.spellings import number_label
from fedfair.data.table import Table, Text
from fedfair.errors import FedfairError, NotEnoughData, refusal
from fedfair.federation.questions import Exchange
from fedfair.federation.wire import Value
from fedfair.schema.categories import Categories, TextKeys, find_categories
from fedfair.schema.columns import Column
from fedfair.schema.inputs import Input
from fedfair.schema.labels import meaning

MAX_GROUPS = 1000
MAX_NUMERIC_VALUES = 20
_MAX_SPEC_LENGTH = 1000
_ROUNDING = 0.03
_DATE_CUT = re.compile(r"\d{4}(-\d\d){0,2}")
_OPPOSITE = {">=": "<", ">": "<=", "<=": ">", "<": ">="}


class Factor(Value):
    """One column's part in a grouping. Its last group is that of the rows with no value."""

    column: Column
    rule: Literal["values", "chance", "=", "bands", ">=", ">", "<=", "<"]
    cuts: tuple[float, ...] = ()
    values: tuple[str, ...] = ()
    """For dates, the cuts as they were written."""

    @property
    def names(self) -> list[str]:
        name, cuts = self.column.name, self.values or [number_label(cut) for cut in self.cuts]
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

    def codes(self, table: Table) -> np.ndarray:
        if table.rows <= BLOCK_ROWS:  # A `RowTable` has no `take`.
            return self._codes(table)
        return by_blocks(lambda block: self._codes(table.take(block)), table.rows)

    def _codes(self, table: Table) -> np.ndarray:
        missing = len(self.names) - 1
        if self.rule in ("values", "="):
            text = self.column.text(table)
            places = self.as_input.encode(text)
            return np.nan_to_num(places, nan=missing).astype(np.int16)
        numbers = self.column.numbers(table, None)
        codes = np.zeros(len(numbers), np.int16)
        for cut in self.cuts:
            codes += numbers > cut if self.rule in (">", "<=") else numbers >= cut
        if self.rule in ("<=", "<"):
            codes = 1 - codes
        return np.where(np.isnan(numbers), np.int16(missing), codes)

    @cached_property
    def as_input(self) -> Input:
        return Input(column=self.column, categories=(*self.values, None))


class Grouping(Value):
    """A spec, with the groups that it makes. Some of them may hold no row."""

    spec: str
    factors: tuple[Factor, ...]

    @cached_property
    def names(self) -> list[str]:
        if self.estimated:
            names = [
                *self.columns,
                *[f"not {self.columns[0]}"] * (len(self.factors) == 1),
                "(missing)",
            ]
        elif len(self.factors) == 1:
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

    @cached_property
    def is_group(self) -> np.ndarray:
        """False only for the rows of which no part is known, which come last."""
        return np.arange(len(self.names)) < len(self.names) - 1

    @property
    def columns(self) -> list[str]:
        return [factor.column.name for factor in self.factors]

    @property
    def estimated(self) -> bool:
        """Whether its columns give each row's chance of being in each group."""
        return self.factors[0].rule == "chance"

    def chances(self, table: Table) -> np.ndarray | None:
        """Rows by groups, where they are estimated. What the chances lack of 1 is unknown."""
        if not self.estimated:
            return None
        chances = np.column_stack([factor.column.numbers(table) for factor in self.factors])
        if len(self.factors) == 1:
            chances = np.hstack([chances, 1 - chances])
        chances[np.isnan(chances).any(axis=1)] = 0
        odd = (chances < 0).any(axis=1) | ~(chances.sum(axis=1) <= 1 + _ROUNDING)
        if odd.any() and not table.forgiving:
            raise refusal(
                f"--group {self.spec!r}: a row's chances must lie between 0 and 1, and add up to "
                "at most 1. Divide percentages by 100."
            )
        chances[odd] = 0
        total = chances.sum(axis=1, keepdims=True)
        complete = total >= 1 - _ROUNDING
        return np.hstack([chances / np.where(complete, total, 1), np.where(complete, 0, 1 - total)])

    def codes(self, table: Table, hashes: np.ndarray | None = None) -> np.ndarray:
        """Each row's index into `names`. An estimated group is drawn by the row's hash."""
        if (chances := self.chances(table)) is not None:
            draws = 0.5 if hashes is None else salted(hashes, np.uint64(0x6809))[:, None] / 2.0**64
            return (chances[:, :-1].cumsum(axis=1) <= draws).sum(axis=1, dtype=np.int16)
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
    if rule == "chance":
        if column.kind != "number":
            raise FedfairError(
                f"--group {spec!r}: {column.name!r} should hold chances from 0 to 1."
            )
        return Factor(column=column, rule="chance")
    if column.dates:
        return _dated(column, rule, argument, spec)
    if rule == "values" or (rule == "=" and column.kind == "text"):
        values = (argument,) if rule == "=" else ()
        return Factor.model_validate({"column": column, "rule": rule, "values": values})
    try:
        cuts = sorted({float(cut) for cut in argument.split(",")})
    except ValueError:
        cuts = [math.nan]
    if not all(map(math.isfinite, cuts)) or (rule != "bands" and len(cuts) > 1):
        raise FedfairError(
            f"--group {spec!r}: {argument!r} is not a number to cut at. "
            f"Write {column.name}>=50, or {column.name}:30,50 for bands."
        )
    if column.kind != "number" and not column.digits:
        raise FedfairError(
            f"--group {spec!r}: {column.name!r} holds text, which cannot be cut at a number. "
            f"Use --group {column.name!r} for one group a value."
        )
    given = {"values": (number_label(cuts[0]),)} if rule == "=" else {"cuts": cuts}
    return Factor.model_validate({"column": column.but(kind="number"), "rule": rule, **given})


def _dated(column: Column, rule: str, argument: str, spec: str) -> Factor:
    """A cut is a year, a month or a day. After 1990 means from 1991 on."""
    written = sorted({cut.strip() for cut in argument.split(",")})
    try:
        periods = [np.datetime64(cut if _DATE_CUT.fullmatch(cut) else "?") for cut in written]
    except ValueError:
        periods = []
    if not periods or rule in ("values", "=") or (rule != "bands" and len(periods) > 1):
        raise FedfairError(
            f"--group {spec!r}: {column.name!r} holds dates, so cut it at a year or a date, as in "
            f"'{column.name}>=1990', '{column.name}<1975-06-30' or '{column.name}:1960,1990'."
        )
    after = int(rule in (">", "<="))
    cuts = [
        float((one + after).astype("datetime64[s]").astype(np.int64)) - after / 1000
        for one in periods
    ]
    return Factor.model_validate({"column": column, "rule": rule, "cuts": cuts, "values": written})


class GroupKeys(TextKeys, family="data"):
    named: tuple[Column, ...]

    def columns(self, site: Site) -> tuple[list[Text], int, np.ndarray | None]:
        return [column.text(site.table) for column in self.named], 0, site.customer_numbers


def valued_columns(groupings: Sequence[Grouping]) -> tuple[Column, ...]:
    """Those whose groups go by their values."""
    factors = (f for grouping in groupings for f in grouping.factors if f.rule in ("values", "="))
    return tuple({factor.column.name: factor.column for factor in factors}.values())


def agree_groupings(
    groupings: Sequence[Grouping],
    floor: int = MIN_ROWS_TO_NAME,
    declared: Mapping[str, list[str]] | None = None,
) -> Exchange[tuple[tuple[Grouping, ...], dict[str, Categories]]]:
    """The groupings, with a group for each value that `floor` customers carry, and those values.

    Where the sites have `declared` the values, by `column_key`, nothing is counted.
    """
    columns = valued_columns(groupings) if declared is None else ()
    listed = yield from find_categories(GroupKeys(named=columns), len(columns), floor)
    found = {column.name: one for column, one in zip(columns, listed, strict=True)}
    values = declared or {column_key(name): one.labels for name, one in found.items()}
    agreed = []
    for grouping in groupings:
        factors = [
            _with_values(one, values.get(column_key(one.column.name), []), grouping.spec)
            for one in grouping.factors
        ]
        size = len(factors) if grouping.estimated else math.prod(len(one.names) for one in factors)
        if size > MAX_GROUPS:
            raise FedfairError(
                f"--group {grouping.spec!r} makes {size:,} groups, and the limit is "
                f"{MAX_GROUPS:,}. Combine fewer columns, or use coarser ones."
            )
        agreed.append(grouping.but(factors=factors))
    return tuple(agreed), found


def _with_values(factor: Factor, labels: list[str], spec: str) -> Factor:
    if factor.rule not in ("values", "="):
        return factor
    name, values = factor.column.name, list(labels)
    if factor.column.kind == "number":
        values.sort(key=float)
    if factor.rule == "=":
        if meaning(factor.values[0]) not in map(meaning, values):
            listed = ", ".join(map(repr, values[:20])) + ", ..." * (len(values) > 20)
            raise NotEnoughData(
                f"--group {spec!r}: nobody, or too few to name, has that value. The values of "
                f"{name!r} are: {listed or 'all rare'}."
            )
        return factor
    if factor.column.kind == "number" and not 0 < len(values) <= MAX_NUMERIC_VALUES:
        cut = values[len(values) // 2] if values else "50"
        raise FedfairError(
            f"--group {name!r}: this column holds many different numbers, too many for a group "
            f"each. Cut it, as in '{name}>={cut}', or make bands, as in '{name}:30,50'. If they "
            f"are codes, add --category {name!r}."
        )
    return factor.but(values=values)
