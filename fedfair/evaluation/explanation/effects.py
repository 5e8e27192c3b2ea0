"""The causal effect of a condition on the label: cross-fitted AIPW (Chernozhukov et al. 2018).

The chance of the condition, and that of the label with and without it, are additive logistic models
over the other inputs' bins, fitted by Newton steps on summed gradients and Hessians. Each half of
the rows is judged by the models of the other half.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fedfair import progress
from fedfair.data.hashing import sampled
from fedfair.data.sites import Site
from fedfair.errors import FedfairError
from fedfair.evaluation.explanation.proxies import halves
from fedfair.federation.questions import Exchange, Question, Sums, ask, to_fixed_point
from fedfair.federation.wire import Value
from fedfair.metrics.intervals import Z
from fedfair.report.results.analysis import Effect
from fedfair.schema.dataset import Dataset
from fedfair.schema.edges import MAX_BINS
from fedfair.schema.groups import Grouping
from fedfair.schema.rows import PartName, rows_at

MAX_TERMS = 1200
_FITTED_ROWS = 100_000
_CHUNK = 8192
_SCALE = 1 << 20
_RIDGE = 0.25
_MIN_ROWS = 30
_RARE = 0.02
_POOR_OVERLAP = 0.9
_KNOTS = (np.array([0, 2, 10, 32, 53, 61, 63]) / 63, np.array([0, 0.5, 1]), np.array([0.0, 1]))
"""Along an input's ranks. They crowd in the tails, where values change fastest."""


class Design(Value):
    dataset: Dataset
    part: PartName
    condition: Grouping
    treated: int
    """The group of `condition` that meets it. The other of the first two does not."""
    adjusted: tuple[int, ...]
    adjusts_group: bool

    @cached_property
    def tables(self) -> list[np.ndarray]:
        """For each adjusted input, and then the group, the terms of each bin."""
        encoding, sizes = self.dataset.encoding, self.dataset.schema.sizes
        for knots in _KNOTS:
            tables = [
                _terms(encoding.bin_counts[i], knots, bool(encoding.inputs[i].categories))
                for i in self.adjusted
            ] + [np.eye(groups) for groups in sizes[: self.adjusts_group]]
            if sum(table.shape[1] for table in tables) < MAX_TERMS:
                return tables
        raise FedfairError(
            f"An effect can be adjusted for about {MAX_TERMS // 3} inputs, and this model has "
            f"{len(self.adjusted):,}. Leave some out with --ignore."
        )

    @property
    def terms(self) -> int:
        return 1 + sum(table.shape[1] for table in self.tables)

    def rows(self, site: Site) -> tuple[np.ndarray, np.ndarray]:
        """1 where a row meets the condition, 0 where not and -1 where unknown; and the labels."""
        at = rows_at(site, self.dataset.schema).positions[self.part]
        codes = self.condition.codes(site.table)[at]
        labels = self.dataset.part(site, self.part).labels
        return np.where(codes > 1, -1, codes == self.treated), labels

    def chunks(self, site: Site, share: float = 1) -> Iterator[tuple[Any, ...]]:
        """The half, terms, condition and labels of a `share` of the rows, a few at a time."""
        part, (met, labels) = self.dataset.part(site, self.part), self.rows(site)
        used = (met >= 0) & sampled(part.hashes, 0xCA5E, share)
        columns = [part.bins[i] for i in self.adjusted] + part.groups[: self.adjusts_group]
        for half in (0, 1):
            rows = np.flatnonzero(used & (halves(part) == half))
            for start in range(0, len(rows), _CHUNK):
                at = rows[start : start + _CHUNK]
                terms = [table[bins[at]] for table, bins in zip(self.tables, columns, strict=True)]
                yield half, np.column_stack([np.ones(len(at)), *terms]), met[at], labels[at]


class CountConditions(Question, family="evaluation"):
    design: Design

    def answer(self, site: Site) -> Sums:
        met, labels = self.design.rows(site)
        return {"counts": np.bincount((2 * met + labels)[met >= 0], minlength=4).reshape(2, 2)}


class NewtonSums(Question, family="evaluation"):
    design: Design
    weights: np.ndarray
    """Halves by models (the label without the condition, with it, the condition) by terms."""
    share: float

    def answer(self, site: Site) -> Sums:
        gradients = np.zeros(self.weights.shape)
        hessians = np.zeros((*self.weights.shape, self.design.terms))
        for half, terms, met, labels in self.design.chunks(site, self.share):
            tasks = (met == 0, labels), (met == 1, labels), (met >= 0, met)
            for model, (rows, target) in enumerate(tasks):
                chance = _chance(terms[rows] @ self.weights[half, model])
                scaled = terms[rows] * np.sqrt(chance * (1 - chance))[:, None]
                gradients[half, model] += (chance - target[rows]) @ terms[rows]
                hessians[half, model] += scaled.T @ scaled
        return {
            "gradients": to_fixed_point(gradients, _SCALE, "A gradient"),
            "hessians": to_fixed_point(hessians, _SCALE, "A Hessian"),
        }


class SumInfluences(Question, family="evaluation"):
    """Over the rows whose chance of the condition lies within `bounds`."""

    design: Design
    weights: np.ndarray
    bounds: tuple[float, float]

    def answer(self, site: Site) -> Sums:
        rows, moments = np.zeros(2, np.int64), np.zeros(2)
        for half, terms, met, labels in self.design.chunks(site):
            chances = _chance(self.weights[1 - half] @ terms.T)
            kept = (self.bounds[0] <= chances[2]) & (chances[2] <= self.bounds[1])
            (without, given, chance), met, labels = chances[:, kept], met[kept], labels[kept]
            influence = given - without
            influence += np.where(met, (labels - given) / chance, (without - labels) / (1 - chance))
            rows += np.bincount(met, minlength=2)
            moments += influence.sum(), influence @ influence
        return {"rows": rows, "moments": to_fixed_point(moments, _SCALE, "The effect")}


def estimate_effect(design: Design) -> Exchange[Effect]:
    counts = (yield from ask(CountConditions(design=design)))["counts"]
    sides = counts.sum(axis=1)
    figures: Effect = {
        "condition": design.condition.names[design.treated],
        "rows": int(sides.sum()),
        "rows_meeting_it": int(sides[1]),
        "adjusted_for": [design.dataset.encoding.inputs[i].column.name for i in design.adjusted]
        + [one.spec for one in design.dataset.schema.groupings[: design.adjusts_group]],
        "effect": None,
        "interval": None,
        "naive": None,
        "naive_interval": None,
        "overlap": None,
        "poor_overlap": None,
        "no_effect_because": f"not enough data: it needs {_MIN_ROWS} rows on each side",
    }
    if sides.min() < _MIN_ROWS:
        return figures
    rates, usual = counts[:, 1] / sides, sides[1] / sides.sum()
    naive, error = float(rates[1] - rates[0]), float(np.sqrt((rates * (1 - rates) / sides).sum()))
    figures |= {"naive": naive, "naive_interval": (naive - Z * error, naive + Z * error)}

    weights = yield from _fit(design, np.array([*counts, sides]))
    bounds = min(_RARE, usual / 10), 1 - min(_RARE, (1 - usual) / 10)
    total = yield from ask(SumInfluences(design=design, weights=weights, bounds=bounds))
    kept = int(total["rows"].sum())
    overlap = float(kept / sides.sum())
    figures |= {"overlap": overlap, "poor_overlap": overlap < _POOR_OVERLAP}
    if total["rows"].min() < _MIN_ROWS:
        return figures | {"no_effect_because": "no overlap: the other inputs give it away"}
    effect, square = (total["moments"] / _SCALE / kept).tolist()
    reach = Z * (max(square - effect**2, 0) / (kept - 1)) ** 0.5
    interval = max(effect - reach, -1), min(effect + reach, 1)
    return figures | {"effect": effect, "interval": interval, "no_effect_because": None}


def _fit(design: Design, outcomes: np.ndarray) -> Exchange[np.ndarray]:
    """`outcomes` is models by (no, yes)."""
    start = np.zeros((2, 3, design.terms))
    start[..., 0] = np.log((outcomes[:, 1] + 0.5) / (outcomes[:, 0] + 0.5))
    weights, share = start, min(1, _FITTED_ROWS / outcomes[2].sum())
    for index in range(25):
        progress.step(f"adjusting for the other inputs, step {index + 1}")
        total = yield from ask(NewtonSums(design=design, weights=weights, share=share))
        gradients = total["gradients"] / _SCALE + _RIDGE * (weights - start)
        hessians = total["hessians"] / _SCALE + _RIDGE * np.eye(design.terms)
        steps = np.linalg.solve(hessians, gradients[..., None])[..., 0]
        sizes = np.abs(steps).max(axis=-1, keepdims=True)
        weights = np.round(weights - steps / sizes.clip(1), 6)
        if sizes.max() < 0.02:
            break
    return weights


def _terms(bins: int, knots: np.ndarray, categorical: bool) -> np.ndarray:
    """A term for each bin where they are few, or else a broken line and one term for missing."""
    if bins <= len(knots) * (4 if categorical else 1) + 1:
        return np.eye(MAX_BINS + 1, bins)
    table = np.eye(MAX_BINS + 1, len(knots) + 1)
    ranks = np.linspace(0, 1, bins - 1)
    table[1:bins, 1:] = np.transpose([np.interp(ranks, knots, hat) for hat in np.eye(len(knots))])
    return table


def _chance(log_odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(log_odds / 2)) / 2
