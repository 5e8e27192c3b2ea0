"""What the coordinator sees of a model in each round: rows by group, label and score.

Scores are counted in steps of 1/64 in log-odds. That keeps the reply small, and is fine enough
for the loss, the calibration and the global rates.
"""

from functools import cached_property

import numpy as np
from numba import njit

from fedfair.data.dataset import Dataset
from fedfair.data.rows import PartName
from fedfair.evaluation.curve import Curve, flagged_by_cut, window_rates
from fedfair.evaluation.metrics import large_enough, share
from fedfair.federation.questions import Question, Sums
from fedfair.federation.site import Site
from fedfair.models.scorer import MARGIN_LIMIT, MARGIN_UNIT, Scorer

CELL = 64
"""Steps of the score grid in one cell."""
_CELLS = 2 * MARGIN_LIMIT // CELL
LOG_ODDS = ((np.arange(_CELLS) + 0.5) * CELL - MARGIN_LIMIT) / MARGIN_UNIT
_SIGNS = np.array([[1.0], [-1.0]])
_SLOPE_PRIOR = 10.0


class CountScores(Question):
    dataset: Dataset
    scorer: Scorer
    parts: tuple[PartName, ...]

    def answer(self, site: Site) -> Sums:
        sums: Sums = {}
        for name in self.parts:
            part = self.dataset.part(site, name)
            sums[name] = np.zeros((self.dataset.layout.group_count, 2, _CELLS), np.int64)
            _count(self.scorer.margins(part), part.cells, sums[name].reshape(-1, _CELLS))
        return sums


class Snapshot:
    def __init__(self, counts: np.ndarray) -> None:
        """`counts` is groups by labels by cells."""
        occupied = np.flatnonzero(counts.any(axis=(0, 1)))
        self.first_cell = int(occupied[0])
        self.counts = counts[..., self.first_cell : occupied[-1] + 1].copy()
        self.log_odds = LOG_ODDS[self.first_cell : occupied[-1] + 1]
        self.totals: np.ndarray = self.counts.sum(axis=2)
        self.curve = Curve(self.counts.sum(axis=0))

    def rates(self, fpr: float, constraint: str) -> tuple[np.ndarray, np.ndarray]:
        """For each group, the rows flagged near `fpr` and the rows that could be.

        It is a smooth reading for steering: tied rows count in part, and nearby thresholds are
        averaged. For `fpr` the rows are the negatives, and for `parity` all of them.
        """
        counts = self.counts[:, 0] if constraint == "fpr" else self.counts.sum(axis=1)
        overall = self.curve.flagged[0, ::-1] / max(self.curve.negatives, 1)
        high, _, low = window_rates(fpr)
        places = np.interp(np.linspace(low, high, 9), overall, np.arange(len(overall)))
        below, flagged = (
            places.astype(int).clip(max=len(overall) - 2),
            flagged_by_cut(counts)[:, ::-1],
        )
        part = places - below
        hits = flagged[:, below] * (1 - part) + flagged[:, below + 1] * part
        return hits.mean(axis=1), counts.sum(axis=1)

    def figures(self, fpr: float) -> dict[str, float | None]:
        flagged = self.counts[..., self.curve.cut(fpr) :].sum(axis=2)

        def ratio(hits: np.ndarray, totals: np.ndarray) -> float | None:
            counted = large_enough(totals, fpr)
            rates = hits[counted] / totals[counted]
            return share(rates.min(), rates.max()) if len(rates) > 1 else None

        return {
            "loss": self.loss(),
            "auc": self.curve.auc(),
            "tpr_at_fpr": share(flagged[:, 1].sum(), self.curve.positives),
            "fpr_ratio": ratio(flagged[:, 0], self.totals[:, 0]),
            "parity_ratio": ratio(flagged.sum(axis=1), self.totals.sum(axis=1)),
        }

    def loss(self, slope: float = 1, offset: float = 0) -> float:
        """The mean log loss."""
        losses = np.logaddexp(0, _SIGNS * (slope * self.log_odds + offset))
        return float((self.curve.counts * losses).sum() / self.totals.sum())

    @cached_property
    def calibration(self) -> tuple[float, float]:
        """Platt's slope and offset. A prior holds the slope near 1 when rows are few."""
        rows, positives = self.curve.counts.sum(axis=0), self.curve.counts[1]
        centre = rows @ self.log_odds / rows.sum()
        design = np.array([self.log_odds - centre, np.ones(len(rows))])
        prior = np.array([_SLOPE_PRIOR, 1e-3])
        start = np.array([1, np.log((self.curve.positives + 0.5) / (self.curve.negatives + 0.5))])
        fit = start.copy()
        for _ in range(50):
            chance = (1 + np.tanh(fit @ design / 2)) / 2
            gradient = design @ (rows * chance - positives) + prior * (fit - start)
            hessian = (design * rows * chance * (1 - chance)) @ design.T + np.diag(prior)
            step = np.linalg.solve(hessian, gradient)
            fit -= step / max(1, 2 * abs(step[0]), abs(step[1]))
            if np.abs(step).max() < 1e-6:
                break
        # The order of rows must not flip, and margins must stay well inside the grid.
        room = (0.8 * LOG_ODDS[-1] - abs(fit[1])) / max(np.abs(design[0]).max(), 1e-9)
        slope = max(min(fit[0], max(room, 1)), 0.05)
        return round(float(slope), 4), round(float(fit[1] - slope * centre), 4)


@njit(cache=True, nogil=True)
def _count(margins: np.ndarray, cells: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(margins)):
        cell = min(max((margins[row] + MARGIN_LIMIT) // CELL, 0), _CELLS - 1)
        counts[cells[row], cell] += 1
