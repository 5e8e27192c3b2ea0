"""A site's rows as the schema reads them: parsed, hashed, and split three ways."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from fedfair.data.hashing import add_column, label_terms, salted
from fedfair.data.indexing import blocks, by_blocks, looked_up, picked, positions_by_code
from fedfair.data.names import column_key
from fedfair.data.sites import Site
from fedfair.schema.columns import Column
from fedfair.schema.identifiers import PRIME
from fedfair.schema.schema import Schema, Split
from fedfair.threads import over_items

PartName: TypeAlias = Literal["train", "validation", "test"]
PARTS: tuple[PartName, ...] = ("train", "validation", "test")

FOLDS = 5


@dataclass(frozen=True)
class Rows:
    """Every array is in the table's order, and `positions` picks a part's rows from it."""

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

    def customers_at(self, at: np.ndarray) -> np.ndarray | None:
        return None if self.customers is None else picked(self.customers, at)


def content_hashes(site: Site, columns: tuple[Column, ...]) -> np.ndarray:
    """A hash of each row's inputs."""
    if site.dealt_from and site.partition:  # One pass over the table serves all its sites.
        pooled, positions = site.dealt_from
        return picked(content_hashes(pooled, columns), positions)
    table = site.table

    def build() -> np.ndarray:
        hashes = np.zeros(table.rows, np.uint64)
        texts = {column_key(c.name): c.text(table) for c in columns if c.kind == "text"}
        terms = [(label_terms(text, key), text.codes) for key, text in texts.items()]

        def fill(block: slice) -> None:
            rows, own = table.take(block), hashes[block]
            for column in columns:
                if column.kind == "number":
                    add_column(own, column.numbers(rows), column_key(column.name))
            for by_label, codes in terms:
                own += looked_up(by_label[:-1], codes[block], by_label[-1])

        over_items(fill, blocks(table.rows), table.rows)
        return hashes

    return site.cached("content", tuple(column.digest for column in columns), build)


def _copy_numbers(site: Site, schema: Schema) -> np.ndarray:
    """Each row's rank among the rows with the same inputs, label and groups.

    A simulation ranks them over all sites, so that the partition does not change their split.
    """
    if site.dealt_from:
        pooled, positions = site.dealt_from
        return _copy_numbers(pooled, schema)[positions]

    def build() -> np.ndarray:
        hashes, labels = content_hashes(site, schema.inputs), schema.outcome.at(site).copy()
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
    hashes, labels = content_hashes(site, schema.inputs), schema.outcome.at(site)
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

    weights = schema.weight.quanta(site, labels) if schema.weight else None
    parts = _parts(site, split, units)
    parts[labels < 0 if weights is None else weights <= 0] = len(PARTS)
    positions = dict(zip(PARTS, positions_by_code(parts, len(PARTS) + 1), strict=False))
    if not split.validation_share:
        positions["validation"] = positions["train"]
    chances = [grouping.chances(site.table) for grouping in schema.groupings]
    return Rows(labels, groups, chances, hashes, units, customers, positions, weights)


def _parts(site: Site, split: Split, units: np.ndarray) -> np.ndarray:
    """Each row's place in `PARTS`."""
    has_file = (site.dealt_from[0] if site.dealt_from else site).given_test_rows
    share = 0 if has_file and split.test_share < 1 else split.test_share

    def of_block(block: slice) -> np.ndarray:
        test = (units[block] >> np.uint64(32)).astype(np.uint32) < int(share * 2**32)
        if split.time and split.test_from is not None:
            test |= site.table.take(block).periods(split.time) >= split.test_from
        validation = units[block].astype(np.uint32) < int(split.validation_share * 2**32)
        return np.maximum(validation, test * np.int8(2))

    parts = by_blocks(of_block, len(units))
    parts[len(parts) - site.given_test_rows :] = PARTS.index("test")
    return parts


def folds_of(units: np.ndarray, count: int = FOLDS) -> np.ndarray:
    def of_block(block: slice) -> np.ndarray:
        draws = salted(units[block], np.uint64(0xF07D + count - FOLDS))
        return (draws - draws // np.uint64(count) * np.uint64(count)).astype(np.int8)  # % is slow.

    return by_blocks(of_block, len(units))
