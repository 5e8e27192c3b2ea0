"""Find the column that says whose row it is, and the columns that name people.

Each site does this on its own rows, and sends nothing. The evidence comes from pairs of rows that
share a value: a person's group and traits stay the same from row to row, and a merchant's
customers differ.
"""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedfair.data import baf
from fedfair.data.hashing import add_column, hashes_of_labels, mix
from fedfair.data.indexing import ROWS_AT_ONCE, blocks
from fedfair.data.names import column_key, spec_parts
from fedfair.data.personal import personal_kind
from fedfair.data.spellings import as_bools, has_fractions
from fedfair.data.table import Table
from fedfair.options.training import DataOptions

_SUFFIX = r"(id|no|nr|num|number|key|ref|reference|code|hash|uuid|guid|token)"
_PERSON = (
    r"customer|cust|client|user|member|person|party|applicant|borrower|patient|holder|cardholder"
    r"|subscriber|policyholder|kunde|kunden|cliente"
)
_NAMES_A_PERSON = re.compile(
    rf"((\w+ )?({_PERSON}) ?{_SUFFIX}|({_PERSON}|cif|ssn|kundennummer)|{_SUFFIX} ?({_PERSON}))"
)
_NAMES_A_HOLDING = re.compile(
    rf"(\w+ )?(account|acct|acc|card|cc|pan|iban|konto|sender|payer|loan|national|tax) ?{_SUFFIX}"
    r"|account|acct|card|pan|iban|sender|payer|name ?orig|kontonummer|id"
)
_NAMES_A_NAME = re.compile(
    rf"((first|last|full|given|family|maiden|sur|{_PERSON}) ?)name|nachname|vorname"
    r"|(\w+ )?(tele)?phone( (no|nr|num|number))?|mobile( (no|number))?|msisdn"
)
_NAMES_A_THING = re.compile(
    r"merch|mcc|\bmid\b|store|shop|vendor|seller|retailer|terminal|\batm\b|\bpos\b|branch|bank|issuer"
    r"|\bbin\b|product|item|sku|payee|benefi|dest|receiv|recipient|counterpart|\bto\b|employer|agent"
    r"|broker|dealer|zip|post|city|town|county|district|region|tract|school|occupation|compan|brand"
)
_NAMES_A_TRAIT = re.compile(
    r"\b(sex|gender|geschlecht|age|alter|dob|birth\w*|born|race|ethnic\w*|marital|nationality"
    r"|religion|disab\w*)\b"
)
_NAMES_A_MEASURE = re.compile(r"\b(income|salary|limit|balance|score|tenure|amount)\b")
_FEWEST_PEOPLE, _FEWEST_UNNAMED, _FEWEST_UNPROVEN = 20, 100, 200
_LABELS_LOOKED_AT, _PAIRS_LOOKED_AT = 300, 1000
_MIN_REPEATS = 0.05
"""Other rows of a typical row's customer. Fewer do not change a split or an interval."""
_UNNAMED = 3
_FIXED = 0.9

THE_CUSTOMER = "the customer"
_GUESSED = ("people's names", "contact details")


@dataclass(frozen=True)
class People:
    customer: str | None = None
    personal: dict[str, str] = field(default_factory=dict)
    """The columns that name people, each with what it holds."""

    @property
    def set_aside(self) -> dict[str, str]:
        reasons = {name: f"holds {kind}" for name, kind in self.personal.items()}
        return reasons | ({self.customer: THE_CUSTOMER} if self.customer else {})


@dataclass(frozen=True)
class Customers:
    keys: np.ndarray
    """A hash of each row's customer, which is 0 where unknown."""
    numbers: np.ndarray
    """Equal for the rows of one customer. A row whose customer is unknown has its own."""

    @classmethod
    def of(cls, keys: np.ndarray) -> "Customers":
        numbers, unknown = pd.factorize(keys)[0], np.flatnonzero(keys == 0)
        numbers[unknown] = len(keys) + unknown
        return cls(keys, numbers)


class _Candidate(NamedTuple):
    doubt: tuple[bool, int]
    values: int
    kind: str
    name: str


def find_people(table: Table, options: DataOptions, things: Collection[str]) -> People:
    """`things` are the columns that the user says are no people. That overrules only a guess."""
    sample = _sample_of(table)
    options, evidence = baf.with_conventions(options, table.names), _Evidence(sample, table.rows)
    keys, vouched = {column_key(name): name for name in table.names}, set(map(column_key, things))
    groups = [key for spec in options.specs for key, *_ in spec_parts(spec, keys)]
    roles = {
        column_key(name or "")
        for name in (options.label, options.time, options.weight, options.amount, *groups)
    }
    traits = {*groups, *(key for key, name in keys.items() if names_a_trait(name))}
    personal, candidates = {}, list[_Candidate]()
    for key, name in keys.items():
        if sample.kind(name) in ("date", "empty") or not (labels := evidence.labels(name)):
            continue
        words, many = _words(name), len(labels) >= _FEWEST_PEOPLE
        kind = personal_kind(labels) or (
            _GUESSED[1] if many and _NAMES_A_NAME.fullmatch(words) else None
        )
        if kind and not (kind in _GUESSED and (key in vouched or _NAMES_A_THING.search(words))):
            personal[name] = kind
        rank = _rank(words, personal.get(name), labels)
        if rank is None or not many or key in {*roles, *traits} or not evidence.repeats(name):
            continue
        distinct, unnamed = evidence.distinct(name), rank == _UNNAMED
        if unnamed and (key in vouched or distinct < _FEWEST_UNNAMED):
            continue
        shown = not rank or evidence.is_person(name, options.label, traits, named=not unnamed)
        # To split by a few things that are no people would leave nothing to learn from.
        if shown or (not unnamed and distinct >= _FEWEST_UNPROVEN):
            candidates.append(_Candidate((not shown, rank), distinct, sample.kind(name), name))
    given = column_key(options.customer or "")
    if given in keys or given == "none":
        return People(keys.get(given), personal)
    return People(_likeliest(candidates), personal)


def _likeliest(candidates: list[_Candidate]) -> str | None:
    """A person may hold several cards, so the coarsest of the surest keys is the customer.

    One that is only a little coarser than another is a trait that a few people share.
    """
    if not candidates:
        return None
    first = min(candidates)
    alike = [c for c in candidates if c.doubt == first.doubt and c.values < 1.15 * first.values]
    return max(alike, key=lambda one: (one.kind != "number", one.values, one.name)).name


def customer_keys(table: Table, column: str | None, *, crowds: bool = False) -> np.ndarray:
    """A hash of each row's customer. One of digits alone is the same as a number and as text.

    It is 0 where the customer is unknown, or is a placeholder that a crowd of rows share. With
    `crowds` that too is one customer, so that no number of rows escapes a bound.
    """
    if column is None or column not in table:
        return np.zeros(table.rows, np.uint64)
    spans = [table.take(block) for block in blocks(table.rows, 2 * ROWS_AT_ONCE)]
    keys = np.concatenate([_keys(rows, column) for rows in spans or [table]])
    if crowds:
        return keys
    codes, distinct = pd.factorize(keys)
    rows = np.bincount(codes)
    return np.where(rows > max(0.05 * len(keys), 100 * np.median(rows)), 0, distinct)[codes]


def _keys(table: Table, column: str) -> np.ndarray:
    if table.kind(column) == "number" and (numbers := table.numbers(column)).dtype.kind in "iu":
        return mix(numbers.astype(np.uint64) + np.uint64(1))
    text = table.text(column)
    labels = pa.array(text.labels, pa.large_string())
    digits = pc.match_substring_regex(labels, r"^\d{1,19}$")
    whole = pc.if_else(digits, labels, "0").cast(pa.uint64()).to_numpy() + np.uint64(1)
    return text.lookup(np.where(as_bools(digits), mix(whole), hashes_of_labels(text)), 0)


def copies_in(table: Table) -> np.ndarray | None:
    """A number that is equal for equal rows, if a typical row is one of a few copies."""
    sample = _sample_of(table)
    numbers = [name for name in table.names if sample.kind(name) == "number"]
    if not (measured := [name for name in numbers if has_fractions(sample.numbers(name))]):
        return None

    def numbered(rows: Table) -> np.ndarray:
        hashes = np.zeros(rows.rows, np.uint64)
        for name in measured:
            add_column(hashes, rows.numbers(name).astype(np.float32), name)
        return pd.factorize(hashes)[0]

    equal = np.bincount(numbered(sample))
    others = equal @ (equal - 1) * table.rows / sample.rows**2
    return numbered(table) if 0.5 < others < table.rows / 1000 else None


def _sample_of(table: Table) -> Table:
    """Enough rows to hold pairs of a customer's, however large the table."""
    size = min(max(4000, int(30 * math.sqrt(table.rows))), table.rows)
    return table.take(np.sort(np.random.default_rng(0).choice(table.rows, size, replace=False)))


def names_a_trait(name: str) -> bool:
    """Whether a column is called sex, age, race or the like."""
    return bool(_NAMES_A_TRAIT.search(_words(name)))


def _words(name: str) -> str:
    return " ".join(re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())).strip()


def _rank(words: str, kind: str | None, labels: list[str]) -> int | None:
    """How surely a column is the customer, from 0. `_UNNAMED` needs the rows' evidence."""
    if _NAMES_A_PERSON.fullmatch(words) and not _NAMES_A_THING.search(words.replace("bank", "")):
        return 1 if re.fullmatch(_PERSON, words) else 0  # A `client` may be a browser.
    if _NAMES_A_THING.search(words) or _NAMES_A_MEASURE.search(words):
        return None
    long_numbers = all(
        len(label) in (15, 16) and "2" <= label < "7" and label.isdigit() for label in labels
    )
    if _NAMES_A_HOLDING.fullmatch(words) or long_numbers:
        return 1
    if kind and kind != "IP addresses":
        return 2 if kind in _GUESSED else 1
    return _UNNAMED


class _Evidence:
    """What a random sample of a table's rows shows."""

    def __init__(self, sample: Table, rows: int) -> None:
        self._sample, self._rows = sample, rows
        self._values, self._pairs = cache(self._read), cache(self._neighbours)

    def labels(self, name: str) -> list[str] | None:
        """Some of the column's different values, unless it holds fractions, which name nobody."""
        head = self._sample.head(16)
        if self._sample.kind(name) == "number" and has_fractions(head.numbers(name)):
            return None  # The head nearly always settles it.
        values = self._values(name)
        first = np.flatnonzero(
            ~pd.Series(values, copy=False).duplicated().to_numpy() & ~np.isnan(values)
        )
        first = first[:_LABELS_LOOKED_AT]
        if has_fractions(values[first]):
            return None
        text = self._sample.take(first).text(name)
        return [text.labels[code] for code in text.codes]

    def distinct(self, name: str) -> int:
        return len(pd.unique(self._values(name)))

    def repeats(self, name: str) -> bool:
        pairs = len(self._pairs(name, same=True)[0])
        return pairs >= 5 and 2 * pairs * self._rows / self._sample.rows**2 >= _MIN_REPEATS

    def is_person(
        self, key: str, label: str | None, traits: Collection[str], *, named: bool
    ) -> bool:
        """Whether so much stays the same within a value of `key` that its rows are one person's."""
        pairs = self._pairs(key, same=True), self._pairs(key, same=False)

        def fixed(names: Iterable[str]) -> list[bool]:
            found = (self._steadiness(key, name, pairs) for name in names if name in self._sample)
            return [one >= _FIXED for one in found if one is not None]

        if (by_trait := fixed(traits)) and not any(by_trait):
            return False
        roles = {column_key(name) for name in (key, label or "", *traits)}
        others = fixed(name for name in self._sample.names if column_key(name) not in roles)
        if signs := bool(by_trait) + sum(fixed([label or ""])):
            return (
                2 * signs + sum(others) + (sum(by_trait) > 1) + (named or not self._is_number(key))
                >= 3
            )
        return sum(others) >= (2 if named else max(3, 0.6 * len(others)))

    def _is_number(self, name: str) -> bool:
        return self._sample.kind(name) in ("number", "code")

    def _read(self, name: str) -> np.ndarray:
        """Numbers that are equal where the values are, and NaN where missing."""
        if self._is_number(name):
            return self._sample.numbers(name).astype(np.float64)
        text = self._sample.text(name)
        return text.lookup(np.arange(len(text.labels), dtype=np.float64), np.nan)

    def _neighbours(self, name: str, *, same: bool) -> tuple[np.ndarray, np.ndarray]:
        """Rows that are next to each other in this column's order, with the same value or not."""
        values = self._values(name)
        order = np.argsort(values)[: (~np.isnan(values)).sum()]
        codes = pd.factorize(values[order])[0]
        # A crowd that shares one value, such as 0, is nobody.
        order = order[np.bincount(codes)[codes] <= max(0.05 * len(values), 2)]
        at = np.flatnonzero((np.diff(values[order]) == 0) == same)
        return order[at], order[at + 1]

    def _steadiness(self, key: str, name: str, pairs: tuple) -> float | None:
        """1 where `name` never changes within a value of `key`, and 0 where as often as between.

        It is None where the column hardly changes at all, or merely follows the key's size.
        """
        values, keys = np.nan_to_num(self._values(name), nan=-1e300), self._values(key)
        step = [1 + len(first) // _PAIRS_LOOKED_AT for first, _ in pairs]
        if self._is_number(name):  # Ages and tenures creep, so a change counts by its size.
            values = pd.factorize(values, sort=True)[0]
        sizes = [
            np.abs(values[a[::n]] - values[b[::n]]) for (a, b), n in zip(pairs, step, strict=True)
        ]
        within, between = (size > 0 for size in sizes)
        if not len(between) or between.mean() * len(within) < 15:
            return None
        low, high = (side[:: step[1]][between] for side in pairs[1])
        rising = ((values[high] > values[low]) == (keys[high] > keys[low])).mean()
        if self._is_number(key) and not 0.1 < rising < 0.9:
            return None
        within, between = sizes if self._is_number(name) else (within, between)
        return float(1 - within.mean() / between.mean())
