"""Measure how large weights are, from counts by order of size. No row's value is sent."""

import numpy as np

from fedfair.data.sites import Site
from fedfair.federation.questions import Exchange, Question, Sums, ask, at_once, together
from fedfair.federation.wire import Value
from fedfair.schema.labels import Label
from fedfair.schema.rows import PartName, rows_at
from fedfair.schema.schema import Schema
from fedfair.schema.weights import QUANTA, Weights

_IN_OCTAVE = 4
SIZES = 2 ** (np.arange(-32 * _IN_OCTAVE, 48 * _IN_OCTAVE) / _IN_OCTAVE)
"""The largest value in each cell."""


class WeighedRows(Value):
    """The rows of one part of a split, or else all that have a label."""

    weights: Weights
    label: Label
    schema: Schema | None = None
    part: PartName = "train"

    def cells(self, site: Site) -> tuple[np.ndarray, np.ndarray]:
        """Their positions, and their places in a flattened table of labels by `SIZES`."""
        labels = self.label.at(site)
        values = self.weights.values(site, labels)
        at = (
            rows_at(site, self.schema).positions[self.part]
            if self.schema
            else np.arange(len(labels))
        )
        at = at[values[at] > 0]
        sizes = np.searchsorted(SIZES[:-1], values[at])
        return at, sizes + labels[at] * np.intp(len(SIZES))


class CountWeights(Question, family="data"):
    rows: WeighedRows

    def answer(self, site: Site) -> Sums:
        return {"counts": np.bincount(self.rows.cells(site)[1], minlength=2 * len(SIZES))}


def measured(rows: WeighedRows) -> Exchange[Weights]:
    counts = (yield from ask(CountWeights(rows=rows)))["counts"]
    return scaled(rows.weights, counts.reshape(2, -1))


def scaled(weights: Weights, counts: np.ndarray, *, capped: bool = False) -> Weights:
    """From rows by label and `SIZES`. A label that has none is taken to be like the other."""
    if not counts.any():
        return weights
    counts = np.where(counts.any(axis=1, keepdims=True), counts, counts[::-1])
    rows = counts.sum(axis=1)
    means = counts @ SIZES / rows
    unit = 2 ** np.rint(np.log2(means).mean())
    return weights.but(
        measured=True,
        unit=unit,
        means=(means * QUANTA / unit).tolist(),
        spreads=(counts @ SIZES**2 / rows / means**2).tolist(),
        rarer=int(rows[1] <= rows[0]),
        caps=[SIZES[one > 0][-1] * QUANTA / unit for one in counts] if capped else None,
    )


def training_rows(schema: Schema) -> list[WeighedRows | None]:
    """For its weight and its amount."""
    split, both = schema.but(weight=None, amount=None), (schema.weight, schema.amount)
    return [
        WeighedRows(weights=one, label=schema.outcome, schema=split) if one else None
        for one in both
    ]


def weighed(schema: Schema) -> Exchange[Schema]:
    """With the scales of its weights measured on these sites' training rows."""
    if not (schema.weight or schema.amount):
        return schema
    weight, amount = yield from together(
        *(measured(rows) if rows else at_once(None) for rows in training_rows(schema))
    )
    return schema.but(weight=weight, amount=amount)
