"""Calibration by group: the positives that a model's scores promise, against those that came."""

import numpy as np
import pandas as pd

from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.federation.questions import Exchange, Question, Sums, ask, to_fixed_point
from fedfair.metrics.intervals import wilson
from fedfair.models.model import Model
from fedfair.models.scorer import SCORES, grid_steps, step_at
from fedfair.report.results.calibration import Calibration, GroupCalibration, ScoreCheck
from fedfair.schema.rows import PartName
from fedfair.schema.weights import QUANTA

_UNIT = 2.0**20


class SumScoresByGroup(Question, family="evaluation"):
    """Overall and for each grouping: groups by (all, flagged) by the sums that `_check` reads."""

    model: Model
    part: PartName

    def answer(self, site: Site) -> Sums:
        model, part = self.model, self.model.dataset.part(site, self.part)
        scores = SCORES[grid_steps(model.scorer.margins(part))].astype(np.float64)
        flags = grid_steps(model.decision_margins(part)) >= step_at(model.threshold)
        by_customer = model.schema.split.by_customer and part.customers is not None
        customers = pd.factorize(part.customers)[0] if by_customer else np.arange(len(part))

        weights = np.ones(len(part)) if part.weights is None else part.weights / QUANTA

        def table(groups: np.ndarray, size: int, shares: np.ndarray) -> np.ndarray:
            rows = groups, size, customers, part.labels, scores, weights
            return np.stack([_sums(*rows, shares), _sums(*rows, shares * flags)], axis=1)

        one, whole = np.zeros(len(part), np.intp), np.ones(len(part))
        sums = {"overall": table(one, 1, whole)}
        for index, size in enumerate(model.schema.sizes):
            chances = part.chances[index] if part.chances else None
            sums[str(index)] = (
                table(part.groups[index], size, whole)
                if chances is None
                else np.concatenate([table(one, 1, chance) for chance in chances.T])
            )
        return sums


def _sums(
    groups: np.ndarray,
    size: int,
    customers: np.ndarray,
    labels: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Each row is rounded before it is added, so the sums do not depend on who holds it."""
    real, rows, positives, expected = (
        to_fixed_point(shares * values, _UNIT, "A score")
        for values in (1.0, weights, weights * labels, weights * scores)
    )
    units, keys = pd.factorize(customers * size + groups)
    people = np.bincount(units, real) / np.bincount(units, real > 0).clip(1)
    errors = positives - expected
    together, apart = np.bincount(units, errors) ** 2, errors.astype(np.float64) ** 2 / weights
    by_row = [np.bincount(groups, one, size) for one in (rows, positives, expected)]
    by_row.append(np.bincount(groups, np.rint(apart / _UNIT), size))
    by_unit = [np.bincount(keys % size, np.rint(one), size) for one in (together / _UNIT, people)]
    return np.column_stack([*by_row, *by_unit]).astype(np.int64)


def calibration(model: Model, part: PartName = "test") -> Exchange[Calibration]:
    """On all rows of the part, and on those that the model's own threshold flags."""
    total = yield from ask(SumScoresByGroup(model=model, part=part))

    each = QUANTA * weight.rows_in_quantum if (weight := model.schema.weight) else 1

    def of_group(sums: np.ndarray) -> GroupCalibration:
        every, flagged = (sums / _UNIT * [each, each, each, each, each**2, 1]).tolist()
        return {"all": _check(*every), "flagged": _check(*flagged)}

    groupings = {
        grouping.spec: {
            name: of_group(sums)
            for name, sums in zip(grouping.names, total[str(index)], strict=True)
            if sums.any()
        }
        for index, grouping in enumerate(model.schema.groupings)
    }
    return {"overall": of_group(total["overall"][0]), "groupings": groupings}


def _check(
    rows: float, positives: float, expected: float, apart: float, together: float, customers: float
) -> ScoreCheck | None:
    """`apart` and `together` are squared errors, by row and by customer."""
    if customers < MIN_ROWS_TO_NAME:
        return None
    # A customer's rows err together, and so do those that a weight stands for.
    effect = min(max(together / max(apart, 1e-9), 1), rows / MIN_ROWS_TO_NAME)
    low, high = (rows * end for end in wilson(positives / effect, rows / effect) or (0, 1))
    return {
        "rows": round(rows),
        "expected": expected,
        "positives": round(positives),
        "positives_interval": (low, high),
        "scores": "too low"
        if expected < low
        else "too high"
        if expected > high
        else "within chance",
    }
