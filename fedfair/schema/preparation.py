"""Agree the encoding from the training rows, and count what there is to learn from."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from fedfair import progress
from fedfair.data.hashing import first_of_each
from fedfair.data.indexing import counts_of, picked
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.data.table import Text
from fedfair.errors import NotEnoughData
from fedfair.federation.questions import Exchange, Question, Sums, ask, together
from fedfair.schema.buckets import Keys, float_keys
from fedfair.schema.categories import TextKeys, find_categories
from fedfair.schema.counting import by_grouping, tables_in
from fedfair.schema.dataset import Dataset
from fedfair.schema.edges import MAX_BINS, agree_edges, edges_of
from fedfair.schema.encoding import Encoding
from fedfair.schema.identifiers import remainders, repeats, shuffle
from fedfair.schema.inputs import Input
from fedfair.schema.part import Part
from fedfair.schema.profile import Profile
from fedfair.schema.ranking import rank_categories
from fedfair.schema.rows import FOLDS, folds_of, rows_at
from fedfair.schema.schema import Schema
from fedfair.schema.thinning import UNTHINNED, Thinning
from fedfair.threads import kernel, over_items

_DIRECTION_UNIT = 1024


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    counts: list[np.ndarray]
    """For each grouping, rows by part, group and label. With none, all rows are one group."""
    rows_per_customer: float
    rows_each: np.ndarray
    """For each label: the training rows of a customer who has any."""
    sites_by_part: np.ndarray
    """How many sites have rows in each part."""
    by_label: np.ndarray
    """Training rows by input, label and bin."""
    directions: np.ndarray
    left_out: dict[str, str]
    rare: list[float]
    """For each input, the share of training rows whose value is no category."""
    later: np.ndarray
    """Rows by input and bin in the test period, or else in training."""
    copies: float
    """How often a typical training row occurs."""
    trained: dict[str, Any] = field(default_factory=dict)
    """What one run has trained on these rows, and a later one can use."""

    @property
    def labels(self) -> np.ndarray:
        """Rows by part and label."""
        return self.counts[0].sum(axis=1)

    @property
    def thinning(self) -> Thinning:
        return Thinning.of(self.labels[0], self.copies, self.dataset.schema.weight)

    @property
    def bins(self) -> np.ndarray:
        return self.by_label.sum(axis=1)

    @property
    def profiles(self) -> tuple[Profile, ...]:
        return tuple(map(Profile.of, self.dataset.encoding.edges, self.bins, self.rare, self.later))


class NumberKeys(Keys, family="data"):
    schema: Schema  # type: ignore[assignment]
    thinning: Thinning

    def sorted_keys(self, site: Site) -> list[np.ndarray]:
        rows = rows_at(site, self.schema)
        at = rows.positions["train"]
        if self.thinning.thins:
            at = at[self.thinning.keeps(picked(rows.hashes, at), picked(rows.labels, at))]
        table, customers = site.table.take(at), rows.customers_at(at)
        columns = [column for column in self.schema.columns if column.kind == "number"]
        return over_items(lambda one: float_keys(one.numbers(table), customers), columns, len(at))


class CategoryKeys(TextKeys, family="data"):
    kinds: ClassVar[int] = 2 * FOLDS

    schema: Schema  # type: ignore[assignment]

    def columns(self, site: Site) -> tuple[list[Text], np.ndarray, np.ndarray | None]:
        rows = rows_at(site, self.schema)
        table = site.table.take(at := rows.positions["train"])
        return (
            [column.text(table) for column in self.schema.columns if column.kind == "text"],
            picked(2 * folds_of(rows.units) + rows.labels, at),
            rows.customers_at(at),
        )


class CountRows(Question, family="data"):
    schema: Schema  # type: ignore[assignment]

    def answer(self, site: Site) -> Sums:
        rows, sizes = rows_at(site, self.schema), self.schema.sizes
        parts = [
            by_grouping([picked(one, at) for one in rows.groups], sizes, picked(rows.labels, at))
            for at in rows.positions.values()
        ]
        labels = picked(rows.labels, train := rows.positions["train"])
        return {name: np.array([part[name][..., 0] for part in parts]) for name in parts[0]} | {
            "customers": _customers(labels, rows.customers_at(train)),
            "copies": remainders(picked(rows.hashes, train))[shuffle(site, "")],
            "sites": np.array([len(at) >= MIN_ROWS_TO_NAME for at in rows.positions.values()]),
        }


def _customers(labels: np.ndarray, customers: np.ndarray | None) -> np.ndarray:
    """Those with a negative row, those with a positive one, and all."""
    if customers is None:
        return np.append(counts_of(labels, 2), len(labels))
    first = labels[first_of_each(labels, customers)]
    return np.append(counts_of(first, 2), first_of_each(0 * labels, customers).sum())


class CountLabelsByBin(Question, family="data"):
    dataset: Dataset
    thinning: Thinning = UNTHINNED

    def answer(self, site: Site) -> Sums:
        site.forget(NumberKeys.__name__)
        counts, directions = training_bins(self.dataset.part(site, "train"), self.thinning)
        timed = self.dataset.schema.split.time
        later = labels_by_bin(self.dataset.part(site, "test")) if timed else counts
        return {"counts": counts, "directions": directions, "later": later.sum(axis=1)}


def training_bins(part: Part, thinning: Thinning) -> tuple[np.ndarray, np.ndarray]:
    """`labels_by_bin` as the thinned rows tell it, and the `label_directions`."""
    counts = labels_by_bin(part.thinned(thinning))
    return thinning.scaled_up(counts), label_directions(counts)


def labels_by_bin(part: Part) -> np.ndarray:
    """Rows by feature, label and bin."""

    def build() -> np.ndarray:
        counts = over_items(lambda bins: _count_bins(bins, part.labels), part.bins, len(part))
        return np.sum(counts, axis=1)

    return part.derived("labels by bin", 1, build)


@kernel
def _count_bins(bins: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Four tables in turn hide the wait when rows hit the same bin."""
    counts = np.zeros((4, 2, MAX_BINS + 1), np.int64)
    for row in range(len(bins)):
        counts[row & 3, labels[row] & 1, bins[row]] += 1
    return counts


def label_directions(counts: np.ndarray) -> np.ndarray:
    """For each feature: how far the positives lie in higher bins, where that is beyond chance."""
    negatives, positives = counts[:, 0, 1:], counts[:, 1, 1:]
    sizes = counts[..., 1:].sum(axis=2).clip(1)
    below = np.cumsum(negatives, axis=1) - negatives / 2
    lean = 2 * (positives * below).sum(axis=1) / sizes.prod(axis=1) - 1
    sure = (np.abs(lean) > 4 * np.sqrt((1 / sizes).sum(axis=1) / 3)) & (sizes.min(axis=1) >= 10)
    return np.rint(lean * sure * _DIRECTION_UNIT).astype(np.int64)


def prepare(schema: Schema) -> Exchange[Prepared]:
    progress.step("agreeing bins and categories")
    numbers = sum(column.kind == "number" for column in schema.columns)

    def rows_and_edges() -> Exchange[tuple[Sums, Thinning, np.ndarray]]:
        total = yield from count_rows(schema)
        thinning = Thinning.of(total["0"][0].sum(axis=0), repeats(total["copies"]), schema.weight)
        keys = NumberKeys(schema=schema, thinning=thinning)
        return total, thinning, (yield from agree_edges(keys, numbers))

    (total, thinning, number_edges), categories = yield from together(
        rows_and_edges(),
        find_categories(CategoryKeys(schema=schema), len(schema.columns) - numbers),
    )
    counts, next_edges, next_found = tables_in(total), iter(number_edges), iter(categories)
    training = counts[0][0].sum(axis=0)
    inputs, edges, rare, out_of_fold, left_out = [], [], [], {}, {}
    for column in schema.columns:
        if column.kind == "number":
            inputs.append(Input(column=column))
            edges.append(next(next_edges))
            rare.append(0.0)
        elif (found := next(next_found)).labels:
            ranking = rank_categories(found, training)
            inputs.append(Input(column=column, categories=ranking.categories))
            edges.append(edges_of(np.arange(len(ranking.rows)), ranking.rows))
            rare.append(float(found.rows[-1].sum() / training.sum()))
            if ranking.out_of_fold is not None:
                out_of_fold[column.name] = ranking.out_of_fold
        else:
            whose = "customers" if schema.split.by_customer else "training rows"
            left_out[column.name] = f"text with no value that {MIN_ROWS_TO_NAME} {whose} share"
    if not inputs:
        raise NotEnoughData(f"Not enough data: every input is {next(iter(left_out.values()))}.")
    encoding = Encoding(inputs=tuple(inputs), edges=np.array(edges))
    dataset = Dataset(schema=schema, encoding=encoding, out_of_fold=out_of_fold)
    by_bin = yield from ask(CountLabelsByBin(dataset=dataset, thinning=thinning))
    each = float(training.sum() / total["customers"][2])
    return Prepared(
        dataset,
        counts,
        each,
        training / total["customers"][:2],
        total["sites"],
        by_bin["counts"],
        by_bin["directions"],
        left_out,
        rare,
        by_bin["later"],
        repeats(total["copies"]),
    )


def count_rows(schema: Schema) -> Exchange[Sums]:
    total = yield from ask(CountRows(schema=schema))
    train, validation, _ = total["0"].sum(axis=1)
    if not (train.all() and validation[0]):
        raise NotEnoughData(
            f"Not enough data: {train[1]:,} positives and {train[0]:,} negatives are left to train "
            f"on, and {validation[0]:,} negatives to set the threshold on. Bring more rows."
        )
    return total
