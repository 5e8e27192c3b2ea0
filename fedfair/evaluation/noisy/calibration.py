"""Calibration by group, from one noisy question."""

import math

import numpy as np

from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.evaluation.calibration import score_check
from fedfair.evaluation.noisy.bands import PartLogOdds
from fedfair.federation.questions import Exchange
from fedfair.metrics.intervals import Z
from fedfair.models.model import Model
from fedfair.privacy.accounting import Scope
from fedfair.privacy.bounds import Bounded, Cells, Contributions, RowVectors
from fedfair.privacy.budget import Budget
from fedfair.report.results.calibration import Calibration, GroupCalibration, ScoreCheck
from fedfair.schema.weights import QUANTA


class SumNoisyScores(Bounded, family="evaluation"):
    """For each grouping, or else for all rows: negatives, positives and scores by group and flag.

    A fourth entry gives every row's vector one length, so that clipping favours no kind of row.
    """

    scored: PartLogOdds
    threshold: float

    @property
    def scope(self) -> Scope:
        return self.scored.scope

    def contributions(self, site: Site) -> Contributions:
        positions, rows, log_odds = self.scored.at(site)
        scores = 1 / (1 + np.exp(-log_odds))
        values = np.array([1 - rows.labels, rows.labels, scores, np.sqrt(1 - scores**2)])
        if rows.weights is not None:
            values *= rows.weights / QUANTA
        flags = (scores >= self.threshold).astype(np.int32)[None]
        vectors: dict[str, RowVectors] = {}
        for index, grouping in enumerate(self.scored.groupings):
            if (chances := rows.chances[index]) is not None:
                shared = (values[:, None] * chances.T).reshape(4 * chances.shape[1], -1)
                vectors[str(index)] = Cells(flags, 2, shared)
            else:
                cells = 2 * rows.groups[index] + flags
                vectors[str(index)] = Cells(cells, 2 * len(grouping.names), values)
        return Contributions(positions, vectors or {"0": Cells(flags, 2, values)})


def noisy_calibration(model: Model, budget: Budget) -> Exchange[Calibration]:
    """On the test rows."""
    groupings = model.schema.groupings
    scored = PartLogOdds(dataset=model.dataset, part="test", scorer=model.scorer)
    length, each, repeats = math.sqrt(2 * max(len(groupings), 1)), 1.0, 1.0
    if weight := model.schema.weight:
        length *= max(weight.caps or weight.means) / QUANTA
        each, repeats = QUANTA * weight.rows_in_quantum, weight.evidence[1] * weight.rows_in_quantum
    total = yield from budget.spend_on(
        SumNoisyScores, length, scored=scored, threshold=model.threshold
    )
    noise = each * budget.noise(length)

    def of_groups(table: np.ndarray) -> GroupCalibration:
        """From sums by group and flag."""
        cells = table.shape[1]
        return {
            "all": _check(table.sum(axis=(1, 2)), noise * math.sqrt(2 * cells), repeats),
            "flagged": _check(table[..., 1].sum(axis=1), noise * math.sqrt(cells), repeats),
        }

    tables = [each * total[str(index)].reshape(4, -1, 2)[:3] for index in range(len(total))]
    by_group = {
        grouping.spec: {
            name: found
            for index, name in enumerate(grouping.names)
            if (found := of_groups(table[:, [index]]))["all"]
        }
        for grouping, table in zip(groupings, tables, strict=False)
    }
    return {"overall": of_groups(tables[0]), "groupings": by_group}


def _check(sums: np.ndarray, noise: float, repeats: float) -> ScoreCheck | None:
    """`repeats` positives tell as much as one that has no weight."""
    negatives, positives, expected = sums.tolist()
    if (rows := negatives + positives) < max(MIN_ROWS_TO_NAME, 6 * noise):
        return None
    positives, expected = (min(max(one, 0), rows) for one in (positives, expected))
    # The positives that are expected are noisy too, and the interval is what they are judged by.
    reach = Z * math.sqrt(repeats * max(positives, expected) + 2 * noise**2)
    return score_check(rows, positives, expected, (max(positives - reach, 0), positives + reach))
