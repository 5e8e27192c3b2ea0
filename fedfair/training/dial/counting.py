"""Out-of-fold scores at one setting of the dial, by group, with what the directions add."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fedfair.data.hashing import sampled
from fedfair.data.sites import Site
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.federation.wire import Value
from fedfair.metrics.curve import flagged_by_cut
from fedfair.models.scorer import MARGIN_UNIT, Scorer
from fedfair.schema.counting import tables_in
from fedfair.schema.dataset import Dataset
from fedfair.schema.part import Part
from fedfair.training.dial.directions import DIAL_FOLDS, Directions

LEVELS, LEVEL_WIDTH = 768, 1 / 32
"""Of the log-odds, from −12 to 12."""
_UNIT, COARSE = 128, 8
"""Directions are summed in 128ths, and their products by spans of eight levels."""


class Dial(Value):
    """The plain scores and the directions, each as models that have not seen some training rows."""

    recurs: ClassVar[bool] = True

    dataset: Dataset
    plains: tuple[Scorer, ...]
    """One for each fold, which it has not seen. Or the one plain model, where rows are plenty."""
    directions: tuple[Directions, ...]
    given: Scorer | None = None
    """One more direction, the last: the consortium's, for a site."""
    sample: float = 1
    labels: tuple[bool, bool]
    groups: tuple[np.ndarray, ...]
    """For each steered grouping, the groups that are counted."""

    @property
    def size(self) -> int:
        return sum(len(one.leaves) for one in self.directions[:1]) + (self.given is not None)

    def correction(self, weights: np.ndarray) -> list[Scorer]:
        """The trees that this setting adds to the plain model."""
        own = weights[: len(weights) - (self.given is not None)]
        trees: list[Scorer] = [
            one.weighted(own / len(self.directions)) for one in self.directions if own.any()
        ]
        return trees + (
            [self.given.rescaled(float(weights[-1]), 0)] if self.given and weights[-1] else []
        )

    def rows(self, site: Site) -> tuple[Part, np.ndarray, np.ndarray]:
        """The rows that steer, their plain log-odds, and directions by rows."""
        whole = self.dataset.part(site, "train")

        def build() -> tuple[Part, np.ndarray, np.ndarray]:
            unseen = [~np.isin(np.arange(DIAL_FOLDS), one.folds) for one in self.directions]
            usable = np.any(unseen, axis=0) if unseen else np.ones(DIAL_FOLDS, bool)
            used = usable[whole.folds(DIAL_FOLDS)] & np.array([True, self.labels[1]])[whole.labels]
            part = whole.taken(np.flatnonzero(used & sampled(whole.hashes, 0x57EE, self.sample)))
            folds, directions = part.folds(DIAL_FOLDS), np.zeros((self.size, len(part)), np.int32)
            for one, by_fold in zip(self.directions, unseen, strict=True):
                directions[: len(one.leaves)] += one.margins(part) * by_fold[folds]
            if self.given:
                directions[-1] = self.given.margins(part)
            plain = np.choose(folds % len(self.plains), [one.margins(part) for one in self.plains])
            coarse = np.rint(directions * (_UNIT / MARGIN_UNIT)).clip(-32 * _UNIT, 32 * _UNIT)
            return part, plain / MARGIN_UNIT, coarse

        return whole.derived("dial", self.digest, build)


class CountAtSetting(Question, family="trees"):
    dial: Dial
    weights: np.ndarray

    def answer(self, site: Site) -> Sums:
        part, log_odds, directions = self.dial.rows(site)
        for weight, direction in zip(self.weights, directions, strict=True):
            log_odds = log_odds + weight / _UNIT * direction
        levels = (log_odds / LEVEL_WIDTH + LEVELS / 2).clip(0, LEVELS - 1).astype(np.intp)
        series = np.vstack([np.ones(len(part)), directions])
        quanta = 1.0 if part.weights is None else part.weights
        negative = (part.labels == 0) * quanta
        counted = np.array(self.dial.labels)[part.labels] * quanta
        sums = {
            "negatives": np.array([np.bincount(levels, negative * one, LEVELS) for one in series])
        }
        upper = np.triu_indices(len(directions))
        sums["products"] = np.array(
            [
                np.bincount(
                    levels // COARSE, negative * directions[a] * directions[b], LEVELS // COARSE
                )
                for a, b in zip(*upper, strict=True)
            ]
        )
        for grouping, groups in enumerate(self.dial.groups):
            if part.chances and part.chances[grouping] is not None:
                shares = np.rint(part.membership(grouping, groups).T * counted * _UNIT)
                soft = [
                    [np.bincount(levels, share * one, LEVELS) for share in shares] for one in series
                ]
                sums[str(grouping)] = np.array(soft)
                continue
            places = np.full(self.dial.dataset.schema.sizes[grouping], len(groups))
            places[groups] = np.arange(len(groups))
            keys, size = places[part.groups[grouping]] * LEVELS + levels, (len(groups) + 1) * LEVELS
            tables = [
                np.bincount(keys, counted * one, size).reshape(-1, LEVELS)[:-1] for one in series
            ]
            sums[str(grouping)] = np.array(tables) * _UNIT
        return {name: one.astype(np.int64) for name, one in sums.items()}


@dataclass(frozen=True)
class Spread:
    """Some rows' scores, by level."""

    counts: np.ndarray
    sums: np.ndarray
    """Directions by levels."""

    @property
    def rows(self) -> float:
        return float(self.counts.sum())

    def above(self, scores: np.ndarray | float) -> np.ndarray:
        """How many rows score higher. Within a level they are taken to be evenly spread."""
        return np.interp(scores, BOUNDS, flagged_by_cut(self.counts))

    def quantile(self, shares: np.ndarray | float) -> np.ndarray:
        """The score above which this share of the rows lies."""
        return np.interp(
            np.multiply(shares, self.rows), flagged_by_cut(self.counts)[::-1], BOUNDS[::-1]
        )

    def mean_between(self, low: float, high: float) -> np.ndarray:
        """Of each direction, among the rows that score in this span."""
        inside = (BOUNDS[1:] > low) & (BOUNDS[:-1] <= high)
        return self.sums[:, inside].sum(axis=1) / max(self.counts[inside].sum(), 1e-9)


BOUNDS = (np.arange(LEVELS + 1) - LEVELS / 2) * LEVEL_WIDTH


@dataclass(frozen=True)
class Reading:
    negatives: Spread
    groups: list[list[Spread]]
    _products: np.ndarray
    noise: float = 0
    """The variance that privacy adds to a count of flags."""

    def covariance(self, low: float, high: float) -> np.ndarray:
        """Of the directions, among the negatives that score about in this span."""
        bounds = BOUNDS[::COARSE]
        spans = (bounds[1:] > low) & (bounds[:-1] <= high)
        inside, size = np.repeat(spans, COARSE), len(self.negatives.sums)
        rows = max(self.negatives.counts[inside].sum(), 1)
        products, mean = np.zeros((size, size)), self.negatives.sums[:, inside].sum(axis=1) / rows
        products[np.triu_indices(size)] = self._products[:, spans].sum(axis=1) / rows
        return products + np.triu(products, 1).T - np.outer(mean, mean)


def read_dial(dial: Dial, weights: np.ndarray) -> Exchange[Reading]:
    total = yield from ask(CountAtSetting(dial=dial, weights=weights))
    if weight := dial.dataset.schema.weight:  # As so many negatives as would tell as much.
        total = {name: sums / weight.evidence[0] for name, sums in total.items()}

    def spread(series: np.ndarray) -> Spread:
        return Spread(series[0].astype(float), series[1:] / _UNIT)

    groups = [
        [spread(one) for one in np.moveaxis(table / _UNIT, 1, 0)] for table in tables_in(total)
    ]
    return Reading(spread(total["negatives"]), groups, total["products"] / _UNIT**2)
