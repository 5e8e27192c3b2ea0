"""Agree the encoding from noisy counts, and count what there is to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from fedfair import progress
from fedfair.data.hashing import sampled
from fedfair.data.indexing import positions_where
from fedfair.data.sites import Site
from fedfair.data.table import Text
from fedfair.errors import NotEnoughData
from fedfair.federation.questions import Exchange, together
from fedfair.federation.wire import Value
from fedfair.privacy.accounting import Scope
from fedfair.privacy.bins import NoisyCells, Series, find_hashed, find_numbers, number_bins
from fedfair.privacy.bounds import Bounded, Cells, Contributions
from fedfair.privacy.budget import Budget
from fedfair.schema.dataset import Dataset
from fedfair.schema.edges import MAX_BINS, padded
from fedfair.schema.encoding import Encoding
from fedfair.schema.inputs import Input, cell_name
from fedfair.schema.part import Part
from fedfair.schema.rows import rows_at
from fedfair.schema.schema import Schema

_ROWS_FOR_BINS = 200_000
_MOST_EACH = np.array([32, 8])
"""The negative and the positive rows of a typical customer are counted up to so many."""


@dataclass(frozen=True)
class Outline:
    """What the noisy counts show of the training rows."""

    dataset: Dataset
    bins: np.ndarray
    """Customers by input and bin."""
    customers: np.ndarray
    """Those with a negative row, and those with a positive one."""
    rows_each: np.ndarray
    """How many such rows they have."""
    left_out: dict[str, str]

    @property
    def rows(self) -> np.ndarray:
        return self.customers * self.rows_each

    def burst(self, label: np.intp) -> float:
        """How many rows of this label's mean weight one customer may count for."""
        weight = self.dataset.schema.weight
        return float(self.rows_each[label] * (weight.peaks[label] if weight else 1))


class Sample(Value):
    """Training rows, each drawn by its own hash at its label's chance."""

    recurs: ClassVar[bool] = True

    dataset: Dataset
    chances: tuple[float, float]

    @property
    def scope(self) -> Scope:
        return Scope("train", self.dataset.schema)

    def weights(self, site: Site) -> np.ndarray:
        """Each label's mean weight only moves the log-odds, which calibration sets."""
        return self.dataset.weights_in_label(self.at(site)[0])

    def at(self, site: Site) -> tuple[Part, np.ndarray]:
        """With their positions in the table."""
        whole = self.dataset.part(site, "train")

        def build() -> tuple[Part, np.ndarray]:
            positions = rows_at(site, self.dataset.schema).positions["train"]
            if min(self.chances) >= 1:
                return whole, positions
            negative, positive = (sampled(whole.hashes, 0x5A3B, chance) for chance in self.chances)
            at = positions_where(np.where(whole.labels, positive, negative))
            return whole.taken(at), positions[at]

        return whole.derived(f"sample {self.chances[1] > 0}", self.digest, build)


class TrainingInputs(Series, family="data"):
    schema: Schema  # type: ignore[assignment]
    kind: Literal["number", "text"]
    share: float

    @property
    def scope(self) -> Scope:
        return Scope("train", self.schema)

    def read(self, site: Site) -> tuple[np.ndarray, Sequence[np.ndarray | Text]]:
        rows = rows_at(site, self.schema)
        at = rows.positions["train"]
        at = at[sampled(rows.units[at], 0xB175, self.share)]
        table = site.table.take(at)
        return at, [c.read(table) for c in self.schema.columns if c.kind == self.kind]


class CountLabel(Bounded, family="data"):
    """A customer counts by their rows of one label, up to `clip`. With no side, all rows count."""

    schema: Schema  # type: ignore[assignment]
    label: Literal[0, 1]
    side: Literal["all", "train"]

    @property
    def scope(self) -> Scope:
        return Scope(self.side, self.schema)

    def contributions(self, site: Site) -> Contributions:
        has_label = self.schema.outcome.at(site) == self.label
        if self.side == "train":
            at = rows_at(site, self.schema).positions["train"]
            at = at[has_label[at]]
        else:
            at = positions_where(has_label)
        return Contributions(
            at,
            {
                "rows": Cells(
                    np.zeros((1, len(at)), np.uint8), 1, np.broadcast_to(1.0, (1, len(at)))
                )
            },
        )


def count_label(
    schema: Schema, side: str, budget: Budget, most: Sequence[int] = (1, 1)
) -> Exchange[np.ndarray]:
    """Negatives and positives, with at most so many for one customer."""
    asking = (
        budget.part(share).spend_on(CountLabel, clip, schema=schema, label=label, side=side)
        for label, share, clip in zip((0, 1), (0.25, 0.75), most, strict=True)
    )
    return np.array([max(total["rows"].item(), 1) for total in (yield from together(*asking))])


def prepare_privately(schema: Schema, labelled: float, budget: Budget) -> Exchange[Outline]:
    """`labelled` is about how many customers there are."""
    progress.step("agreeing bins and categories")
    share = min(1, _ROWS_FOR_BINS / labelled)
    numbers = sum(column.kind == "number" for column in schema.columns)
    texts, counting = len(schema.columns) - numbers, 0.16 if schema.split.by_customer else 0.04
    each = budget.part((1 - counting) / len(schema.columns))
    tallies = [count_label(schema, "train", budget.part(0.04))]
    if schema.split.by_customer:
        tallies.append(count_label(schema, "train", budget.part(0.12), _MOST_EACH.tolist()))
    found_numbers, found_texts, customers, *rows = yield from together(
        find_numbers(
            TrainingInputs(schema=schema, kind="number", share=share), numbers, each.part(numbers)
        ),
        find_hashed(
            TrainingInputs(schema=schema, kind="text", share=share), texts, each.part(texts)
        ),
        *tallies,
    )
    next_found = {"number": iter(found_numbers), "text": iter(found_texts)}
    inputs, edges, bins, left_out = [], [], [], {}
    for column in schema.columns:
        found: NoisyCells = next(next_found[column.kind])
        if not len(found.counts):
            left_out[column.name] = "too few of its values stand out from the noise"
            continue
        if column.kind == "number":
            inputs.append(Input(column=column))
            own, counts = number_bins(found)
        else:
            names = *map(cell_name, found.starts.tolist()), None
            inputs.append(Input(column=column, categories=names, hashed=True))
            rare = share * customers.sum() - found.missing - found.counts.sum()
            own = np.arange(1, len(names))
            counts = np.r_[found.missing, found.counts, max(rare, found.noise)]
        edges.append(padded(own))
        bins.append(np.pad(counts, (0, MAX_BINS + 1 - len(counts))) / share)
    if not inputs:
        raise NotEnoughData("Not enough data: no input has values that stand out from the noise.")
    dataset = Dataset(schema=schema, encoding=Encoding(inputs=tuple(inputs), edges=np.array(edges)))
    rows_each = (rows[0] / customers).clip(1, _MOST_EACH) if rows else np.ones(2)
    return Outline(dataset, np.array(bins), customers, rows_each, left_out)
