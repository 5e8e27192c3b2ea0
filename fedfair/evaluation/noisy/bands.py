"""Customers by group, label and band of score. A few wide bands hold less noise than many."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedfair.data.indexing import by_blocks, picked, positions_where
from fedfair.data.sites import Site
from fedfair.evaluation.assessment import with_amounts
from fedfair.evaluation.decisions import Labelled
from fedfair.evaluation.snapshot import LOG_ODDS, Snapshot
from fedfair.federation.questions import Exchange, Query, together
from fedfair.metrics.confusion import Confusion
from fedfair.metrics.curve import flagged_by_cut
from fedfair.models.scorer import MARGIN_UNIT, Scorer
from fedfair.privacy.accounting import Scope
from fedfair.privacy.bounds import Bounded, Cells, Contributions, RowVectors
from fedfair.privacy.budget import Budget
from fedfair.schema.dataset import Dataset
from fedfair.schema.groups import Grouping
from fedfair.schema.part import Part
from fedfair.schema.rows import PartName, rows_at
from fedfair.schema.weights import Weights

ALL_ROWS = -1
"""In place of a grouping's number."""
_BOUNDS = np.append(LOG_ODDS, -LOG_ODDS[0] + np.diff(LOG_ODDS)[0]) - np.diff(LOG_ODDS)[0] / 2


class Scored(Query):
    """Names some labelled rows, and a score for each."""

    @property
    @abstractmethod
    def scope(self) -> Scope: ...

    @property
    @abstractmethod
    def groupings(self) -> Sequence[Grouping]: ...

    @property
    @abstractmethod
    def row_weights(self) -> Weights | None:
        """What the rows' weights are quanta of."""

    @abstractmethod
    def at(self, site: Site) -> tuple[np.ndarray, Labelled, np.ndarray]:
        """Their positions in the table, the rows, and their scores."""


class PartLogOdds(Scored, family="evaluation"):
    dataset: Dataset
    part: PartName
    scorer: Scorer

    @property
    def scope(self) -> Scope:
        return Scope.of_part(self.part, self.dataset.schema)

    @property
    def groupings(self) -> Sequence[Grouping]:
        return self.dataset.schema.groupings

    @property
    def row_weights(self) -> Weights | None:
        return self.dataset.schema.weight

    def at(self, site: Site) -> tuple[np.ndarray, Labelled, np.ndarray]:
        schema = self.dataset.schema
        same = self.part == "validation" and not schema.split.validation_share
        part = self.dataset.part(site, "train" if same else self.part)
        return (
            rows_at(site, schema).positions[self.part],
            part,
            self.scorer.margins(part) / MARGIN_UNIT,
        )


class AmountLogOdds(PartLogOdds, family="evaluation"):
    """Each positive weighs its amount."""

    @property
    def row_weights(self) -> Weights | None:
        return self.dataset.schema.amount

    def at(self, site: Site) -> tuple[np.ndarray, Labelled, np.ndarray]:
        positions, part, scores = super().at(site)
        assert isinstance(part, Part)
        return positions, with_amounts(site, self.dataset.schema, self.part, part), scores


class CountBands(Bounded, family="evaluation"):
    """For each of `groupings`: rows by group, by `labels`, and by the `cuts` reached.

    A row counts by its weight over the mean of its label.
    """

    scored: Scored
    cuts: tuple[float, ...]
    labels: tuple[int, ...]
    groupings: tuple[int, ...]

    @property
    def scope(self) -> Scope:
        return self.scored.scope

    def contributions(self, site: Site) -> Contributions:
        positions, rows, scores = self.scored.at(site)
        at = positions_where(np.isin(rows.labels, self.labels) & ~np.isnan(scores))
        width, cuts = len(self.cuts) + 1, np.sort(self.cuts)
        size = len(self.labels) * width
        places = by_blocks(
            lambda block: np.searchsorted(cuts, picked(scores, at[block]), "right").astype(
                np.int32
            ),
            len(at),
        )
        places += picked(rows.labels, at) * np.int32(width) if len(self.labels) > 1 else 0
        vectors: dict[str, RowVectors] = {}
        each = np.broadcast_to(1.0, (1, len(at)))
        if (weights := self.scored.row_weights) and rows.weights is not None:
            each = each * rows.weights[at] / np.take(weights.means, rows.labels[at])
        for grouping in self.groupings:
            cells, groups, values = places, 1, each
            if grouping != ALL_ROWS and (chances := rows.chances[grouping]) is not None:
                values = chances[at].T.astype(np.float64, "C") * each
            elif grouping != ALL_ROWS:
                cells = places + picked(rows.groups[grouping], at) * np.int32(size)
                groups = len(self.scored.groupings[grouping].names)
            vectors[str(grouping)] = Cells(cells[None], groups * size, values)
        return Contributions(picked(positions, at), vectors)


@dataclass(frozen=True)
class Bands:
    """It stands in for a `Tally`."""

    cuts: Sequence[float]
    tables: dict[int, np.ndarray]
    """For each grouping: groups by labels by bands. A group that is lost in the noise is all 0."""
    noise: float
    groupings: Sequence[Grouping]
    labels_apart: bool
    weights: Weights | None = None
    """The tables count in rows of their label's mean weight."""
    unscored = unlabelled = 0

    @property
    def whole(self) -> np.ndarray:
        """Labels by bands."""
        return self.tables[min(self.tables)].sum(axis=0)

    @property
    def rows(self) -> int:
        return round(self.whole.sum())

    def at(self, *cuts: float) -> list[Confusion]:
        """For each grouping, or else for all rows. Give one cut, or a window of three."""
        levels = [1 + self.cuts.index(cut) for cut in cuts]
        middle = levels[len(levels) // 2]
        noise = self.noise * math.sqrt(len(self.cuts) + 1 - middle + 0.1 * middle)
        confusions = []
        for grouping, table in self.tables.items():
            tails = _tails(table)
            is_group = grouping == ALL_ROWS or self.groupings[grouping].is_group
            known = {"is_group": is_group, "noise": noise, "labels_apart": self.labels_apart}
            if self.weights:
                means = np.multiply(self.weights.means, self.weights.rows_in_quantum)
                tails = tails * means[:, None]
                known |= {"weighted": True, "scales": np.array([means, self.weights.spreads])}
            confusions.append(Confusion.at(-np.diff(tails, append=0), *levels, **known))
        return confusions

    def spread(self, counts: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """From the bands of the last axis to cells between these log-odds, by a smooth guess."""
        tails = _tails(counts).reshape(-1, counts.shape[-1])
        knots = [self.cuts[0] - 3, *self.cuts, self.cuts[-1] + 3]
        above = np.zeros((len(tails), len(bounds)))
        for row in np.flatnonzero(tails[:, 0]):
            odds = _logit(tails[row, 1:] / tails[row, 0])
            between = np.interp(bounds, knots, [odds[0] + 5, *odds, odds[-1] - 5], 30, -30)
            above[row] = tails[row, 0] / (1 + np.exp(-between))
        above[:, 0], above[:, -1] = tails[:, 0], 0
        return -np.diff(above).reshape(*counts.shape[:-1], -1)

    def snapshot(self, rows_each: np.ndarray | float = 1) -> Snapshot:
        """`rows_each` turns customers into rows, for each label."""
        each = np.multiply(rows_each, self.weights.means if self.weights else 1).reshape(-1, 1)
        tables = [self.spread(table, _BOUNDS) * each for table in self.tables.values()]
        return Snapshot.of(tables, self.weights)

    def ladder(self, fpr: float, rungs: Sequence[float]) -> list[float]:
        """The scores above which the odds of a negative are those of `fpr`, times e to these."""
        negatives = _tails(self.whole[0])
        odds = _logit(negatives[1:] / max(negatives[0], 1))[::-1] + 1e-6 * np.arange(len(self.cuts))
        reach = self.cuts[-1] - self.cuts[0] or 1
        knots = [self.cuts[-1] + reach, *self.cuts[::-1], self.cuts[0] - reach]
        wanted = _logit(np.array(fpr)) + np.sort(rungs)[::-1]
        return np.interp(wanted, [odds[0] - 4, *odds, odds[-1] + 4], knots).tolist()


def _tails(counts: np.ndarray) -> np.ndarray:
    """The rows in each band and above, made to fall and to stay above 0."""
    tails = flagged_by_cut(counts)[..., :-1]
    lowest, highest = np.minimum.accumulate(tails, -1), np.maximum.accumulate(tails[..., ::-1], -1)
    return ((lowest + highest[..., ::-1]) / 2).clip(0)


def _logit(shares: np.ndarray) -> np.ndarray:
    shares = shares.clip(2e-4, 1 - 2e-4)
    return np.log(shares / (1 - shares))


def count_bands(
    scored: Scored,
    cuts: Sequence[float],
    budget: Budget,
    groupings: Sequence[int] = (),
    labels: Sequence[int] = (0, 1),
    *,
    labels_apart: bool = False,
) -> Exchange[Bands]:
    """With `labels_apart`, a customer's few positives do not drown among their negatives."""
    cuts, groupings = sorted(set(cuts)), tuple(groupings) or (ALL_ROWS,)
    batches = [(label,) for label in labels] if labels_apart else [tuple(labels)]
    each, length = budget.part(1 / len(batches)), math.sqrt(len(groupings))
    length *= scored.row_weights.peaks[list(labels)].max() if scored.row_weights else 1
    fields = {"scored": scored, "cuts": cuts, "groupings": groupings}
    totals = yield from together(
        *(each.spend_on(CountBands, length, labels=one, **fields) for one in batches)
    )
    noise, tables = each.noise(length), {}
    for grouping in groupings:
        found = np.hstack(
            [
                total[str(grouping)].reshape(-1, len(one), len(cuts) + 1)
                for total, one in zip(totals, batches, strict=True)
            ]
        )
        real = found.sum(axis=(1, 2)) > 3.5 * noise * math.sqrt(found[0].size)
        real |= grouping == ALL_ROWS
        tables[grouping] = np.zeros((len(found), 2, len(cuts) + 1))
        tables[grouping][:, list(labels)] = found * real[:, None, None]
    return Bands(cuts, tables, noise, scored.groupings, len(batches) > 1, scored.row_weights)
