"""Agree the encoding from the training rows, and count what there is to learn from."""

from dataclasses import dataclass

import numpy as np

from fedfair import progress
from fedfair.data.sites import Site
from fedfair.data.table import Text
from fedfair.errors import NotEnoughData
from fedfair.federation.questions import Exchange, Question, Sums, ask, together
from fedfair.schema.buckets import Keys, float_keys
from fedfair.schema.categories import Category, TextKeys, find_categories
from fedfair.schema.counting import by_grouping, tables_in
from fedfair.schema.dataset import Dataset, input_at
from fedfair.schema.edges import MAX_BINS, agree_edges, edges_of
from fedfair.schema.encoding import Encoding, Input
from fedfair.schema.rows import rows_at
from fedfair.schema.schema import Schema
from fedfair.threads import over_items

_ALWAYS_RANKED = 32
_LEAK_AUC = 0.98


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    counts: list[np.ndarray]
    """For each grouping, rows by part, group and label. With none, all rows are one group."""
    missing: dict[str, float]
    """The share of training rows that lack each input."""
    leaks: dict[str, float]
    """The inputs that alone nearly give the label away, each with its AUC."""
    left_out: dict[str, str]

    @property
    def labels(self) -> np.ndarray:
        """Rows by part and label."""
        return self.counts[0].sum(axis=1)


class NumberKeys(Keys, family="data"):
    schema: Schema  # type: ignore[assignment]

    def sorted_keys(self, site: Site) -> list[np.ndarray]:
        rows = rows_at(site, self.schema)
        train = rows.positions["train"]
        names = [column.name for column in self.schema.inputs if column.kind == "number"]
        return over_items(lambda name: float_keys(input_at(rows, name, train)), names, len(train))


class CategoryKeys(TextKeys, family="data"):
    schema: Schema  # type: ignore[assignment]

    def columns(self, site: Site) -> list[tuple[Text, np.ndarray | None]]:
        rows = rows_at(site, self.schema)
        train = rows.positions["train"]
        positive = rows.labels[train] == 1
        names = [column.name for column in self.schema.inputs if column.kind == "text"]
        return [(input_at(rows, name, train), positive) for name in names]


class CountRows(Question, family="data"):
    schema: Schema  # type: ignore[assignment]

    def answer(self, site: Site) -> Sums:
        rows, sizes = rows_at(site, self.schema), self.schema.sizes
        parts = [
            by_grouping([groups[at] for groups in rows.groups], sizes, rows.labels[at])
            for at in rows.positions.values()
        ]
        return {name: np.array([part[name][..., 0] for part in parts]) for name in parts[0]}


class CountLabelsByBin(Question, family="data"):
    """Training rows by feature, label and bin."""

    dataset: Dataset

    def answer(self, site: Site) -> Sums:
        site.forget(NumberKeys.__name__)
        part = self.dataset.part(site, "train")
        offsets = part.labels.astype(np.uint8) * np.uint8(MAX_BINS + 1)
        counts = over_items(
            lambda bins: np.bincount(bins + offsets, minlength=2 * MAX_BINS + 2),
            part.bins,
            len(part),
        )
        return {"counts": np.reshape(counts, (-1, 2, MAX_BINS + 1))}


def prepare(schema: Schema) -> Exchange[Prepared]:
    progress.step("agreeing bins and categories")
    numbers = sum(column.kind == "number" for column in schema.inputs)
    counts, number_edges, vocabularies = yield from together(
        count_rows(schema),
        agree_edges(NumberKeys(schema=schema), numbers),
        find_categories(CategoryKeys(schema=schema), len(schema.inputs) - numbers),
    )
    next_edges, next_found = iter(number_edges), iter(vocabularies)
    inputs, edges, left_out = [], [], {}
    for column in schema.inputs:
        if column.kind == "number":
            inputs.append(Input(column=column))
            edges.append(next(next_edges))
            continue
        if not (found := next(next_found)):
            left_out[column.name] = "text with no value that 10 training rows share"
        categories, rows = _by_positive_rate(found, counts[0][0].sum(axis=0))
        inputs.append(Input(column=column, categories=categories))
        edges.append(edges_of(np.arange(len(rows)), rows))
    dataset = Dataset(schema=schema, encoding=Encoding(inputs=tuple(inputs), edges=np.array(edges)))

    by_bin = (yield from ask(CountLabelsByBin(dataset=dataset)))["counts"]
    named = dict(zip((column.name for column in schema.inputs), by_bin, strict=True))
    missing = {name: float(bins[:, 0].sum() / bins.sum()) for name, bins in named.items()}
    leaks = {name: auc for name, bins in named.items() if (auc := _auc_alone(bins)) >= _LEAK_AUC}
    return Prepared(dataset, counts, missing, leaks, left_out)


def count_rows(schema: Schema) -> Exchange[list[np.ndarray]]:
    counts = tables_in((yield from ask(CountRows(schema=schema))))
    train, validation, _ = counts[0].sum(axis=1)
    if not (train.all() and validation[0]):
        raise NotEnoughData(
            f"Not enough data: {train[1]:,} positives and {train[0]:,} negatives are left to train "
            f"on, and {validation[0]:,} negatives to set the threshold on. Bring more rows."
        )
    return counts


def _by_positive_rate(
    found: list[Category], totals: np.ndarray
) -> tuple[tuple[str | None, ...], np.ndarray]:
    """Categories in an order that lets one split part the risky from the safe, and their rows.

    Where there are many, the rare ones rank as average: their own rate would only recall labels.
    """
    rate = totals[1] / totals.sum()
    prior_rows = 2 / min(rate, 1 - rate)
    rows = np.array([one.rows for one in found] + [1])
    positives = np.array([one.positives for one in found] + [rate])
    trusted = (rows >= 10 * prior_rows) | (
        np.argsort(np.argsort(-rows, kind="stable")) < _ALWAYS_RANKED
    )
    rates = np.where(trusted, (positives + prior_rows * rate) / (rows + prior_rows), rate)
    order = np.argsort(rates, kind="stable")
    labels = [*(one.label for one in found), None]
    return tuple(labels[index] for index in order), rows[order]


def _auc_alone(bins: np.ndarray) -> float:
    """The AUC of one input, with its bins ranked by their positive rate."""
    if bins.sum(axis=1).min() < 20 or bins.sum() < 5 * bins.any(axis=0).sum():
        return 0.5
    negatives, positives = bins[:, np.argsort(bins[1] / np.maximum(bins.sum(axis=0), 1))]
    below = np.cumsum(negatives) - negatives / 2
    return float(positives @ below / positives.sum() / negatives.sum())
