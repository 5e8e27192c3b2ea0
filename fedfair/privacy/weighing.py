"""Measure how large weights are from noisy counts, and cap them where rows become few."""

import numpy as np

from fedfair.data.sites import Site
from fedfair.errors import NotEnoughData
from fedfair.federation.questions import Exchange, at_once, together
from fedfair.privacy.accounting import Scope
from fedfair.privacy.bounds import Bounded, Cells, Contributions
from fedfair.privacy.budget import Budget
from fedfair.schema.schema import Schema
from fedfair.schema.weighing import SIZES, WeighedRows, scaled, training_rows
from fedfair.schema.weights import QUANTA, Weights

_SURE = 4.5
"""Standard deviations of noise, which none of some hundred empty cells reaches."""
_WIDTHS, _NEARLY_ALL = (1, 2, 4, 8), 0.85


class CountWeightsNoisily(Bounded, family="data"):
    rows: WeighedRows

    @property
    def scope(self) -> Scope:
        schema = self.rows.schema
        return Scope.of_part(self.rows.part, schema)

    def contributions(self, site: Site) -> Contributions:
        at, cells = self.rows.cells(site)
        return Contributions(
            at, {"rows": Cells(cells[None], 2 * len(SIZES), np.ones((1, len(at))))}
        )


def measured_noisily(rows: WeighedRows, budget: Budget) -> Exchange[Weights]:
    counts = (yield from budget.spend_on(CountWeightsNoisily, 1, rows=rows))["rows"].reshape(2, -1)
    found = np.array([_standing_out(one, budget.noise()) for one in counts])
    if not (found.any() or rows.weights.amount):
        raise NotEnoughData(
            f"Not enough data: no value of {rows.weights.columns[0].name!r} stands out from the "
            "noise. Check --weight, raise --epsilon, or use --exact."
        )
    return scaled(rows.weights, found, capped=True)


def _standing_out(counts: np.ndarray, noise: float) -> np.ndarray:
    """At the finest width that shows nearly as many rows as any. Each lies at its cell's top."""
    found = np.zeros((len(_WIDTHS), len(counts)))
    for own, width in zip(found, _WIDTHS, strict=True):
        merged = counts.reshape(-1, width).sum(axis=1)
        own[width - 1 :: width] = merged * (merged > _SURE * noise * np.sqrt(width))
    rows = found.sum(axis=1)
    return found[np.argmax(rows >= _NEARLY_ALL * rows.max())]


def weighed_noisily(schema: Schema, budget: Budget) -> Exchange[Schema]:
    """As `weighed`."""
    if not any(both := training_rows(schema)):
        return schema
    each = budget.part(1 / sum(map(bool, both)))
    weight, amount = yield from together(
        *(measured_noisily(rows, each) if rows else at_once(None) for rows in both)
    )
    return schema.but(weight=weight, amount=amount)


def caps_said(schema: Schema) -> list[str]:
    """What a reader of the figures should know."""
    said = []
    if (weight := schema.weight) and weight.caps:
        most = "{}, and a positive's up to {}".format(*_caps(weight))
        said.append(f"A negative's weight counts up to {most}.")
    if (amount := schema.amount) and amount.caps:
        what = "amount times its weight" if weight else "amount"
        said.append(f"A positive's {what} counts up to {_caps(amount)[1]}.")
    elif amount:
        said.append("Too few amounts stand out from the noise to say how much of them is caught.")
    return said


def _caps(weights: Weights) -> list[str]:
    """In the columns' own units, to three digits."""
    return [f"{float(f'{cap * weights.unit / QUANTA:.3g}'):,.10g}" for cap in weights.caps or ()]
