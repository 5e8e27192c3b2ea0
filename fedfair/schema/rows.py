"""A site's rows as the schema reads them: parsed, hashed, and split three ways."""

from dataclasses import dataclass
from functools import reduce
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from fedfair.data.hashing import add_column, label_hashes, salted
from fedfair.data.names import column_key
from fedfair.data.sites import Site
from fedfair.data.table import Text
from fedfair.schema.columns import Column
from fedfair.schema.identifiers import PRIME
from fedfair.schema.schema import Schema
from fedfair.threads import CORES, over_items

PartName: TypeAlias = Literal["train", "validation", "test"]
PARTS: tuple[PartName, ...] = ("train", "validation", "test")

FOLDS = 5


@dataclass(frozen=True)
class Rows:
    """Every array is in the table's order, and `positions` picks a part's rows from it."""

    inputs: dict[str, np.ndarray | Text]
    labels: np.ndarray
    groups: list[np.ndarray]
    chances: list[np.ndarray | None]
    hashes: np.ndarray
    units: np.ndarray
    """The hash that a row was split by: its customer's, or else its own."""
    customers: np.ndarray | None
    """Equal for the rows of one customer. It is None where every row is a customer."""
    positions: dict[PartName, np.ndarray]
    weights: np.ndarray | None
    """In quanta. A row that weighs 0 is in no part."""


def content(site: Site, columns: tuple[Column, ...]) -> tuple[dict, np.ndarray]:
    """The parsed inputs by name, and a hash of each row's inputs."""

    def read_share(share: int) -> tuple[dict, np.ndarray]:
        inputs, hashes = {}, np.zeros(site.table.rows, np.uint64)
        for column in columns[share::CORES]:
            inputs[column.name] = values = column.read(site.table)
            hashed = label_hashes(values) if isinstance(values, Text) else values
            add_column(hashes, hashed, column_key(column.name))
        return inputs, hashes

    def build() -> tuple[dict, np.ndarray]:
        shares = over_items(read_share, range(min(CORES, len(columns))), site.table.rows)
        inputs = {name: values for share, _ in shares for name, values in share.items()}
        return inputs, reduce(np.add, (hashes for _, hashes in shares))

    return site.cached("content", tuple(column.digest for column in columns), build)


def _copy_numbers(site: Site, schema: Schema) -> np.ndarray:
    """Each row's rank among the rows with the same inputs, label and groups.

    A simulation ranks them over all sites, so that the partition does not change their split.
    """
    if site.dealt_from:
        pooled, positions = site.dealt_from
        return _copy_numbers(pooled, schema)[positions]

    def build() -> np.ndarray:
        hashes, labels = (
            content(site, schema.inputs)[1],
            schema.outcome.at(site).copy(),
        )
        labels[len(labels) - site.given_test_rows :] = -1
        keys = [
            hashes,
            labels,
            *(grouping.codes(site.table, hashes) for grouping in schema.groupings),
        ]
        return pd.Series(hashes).groupby(keys).cumcount().to_numpy(np.uint64)

    return site.cached("copies", schema.digest, build)


def rows_at(site: Site, schema: Schema) -> Rows:
    return site.cached("rows", schema.digest, lambda: _split(site, schema))


def _split(site: Site, schema: Schema) -> Rows:
    split = schema.split
    inputs, hashes = content(site, schema.inputs)
    labels = schema.outcome.at(site)
    inputs = inputs | {column.name: column.read(site.table) for column in schema.extra}
    groups = [grouping.codes(site.table, hashes) for grouping in schema.groupings]
    if split.copies_apart:
        copies = _copy_numbers(site, schema)
        common = np.isin(hashes % np.uint64(PRIME), split.copies_apart)
        hashes = hashes + common * salted(2 * copies + (labels == 1), np.uint64(0))
    units = hashes = salted(hashes, np.uint64(split.seed))
    customers = hashes if split.copies_are_one else None
    if split.by_customer and site.customers is not None:
        keys = salted(site.customers.keys, np.uint64(split.seed))
        units, customers = np.where(site.customers.keys, keys, hashes), site.customers.numbers

    has_file = (site.dealt_from[0] if site.dealt_from else site).given_test_rows
    share = 0 if has_file and split.test_share < 1 else split.test_share
    test = (units >> np.uint64(32)).astype(np.uint32) < int(share * 2**32)
    if split.time and split.test_from is not None:
        test |= site.table.periods(split.time) >= split.test_from
    test[len(test) - site.given_test_rows :] = True
    validation = units.astype(np.uint32) < int(split.validation_share * 2**32)
    weights = schema.weight.quanta(site, labels) if schema.weight else None
    labelled = labels >= 0 if weights is None else weights > 0
    train = np.flatnonzero(labelled & ~test & ~validation)
    positions: dict[PartName, np.ndarray] = {
        "train": train,
        "validation": np.flatnonzero(labelled & ~test & validation)
        if split.validation_share
        else train,
        "test": np.flatnonzero(labelled & test),
    }
    chances = [grouping.chances(site.table) for grouping in schema.groupings]
    return Rows(inputs, labels, groups, chances, hashes, units, customers, positions, weights)


def folds_of(units: np.ndarray, count: int = FOLDS) -> np.ndarray:
    return (salted(units, np.uint64(0xF07D + count - FOLDS)) % np.uint64(count)).astype(np.int8)
