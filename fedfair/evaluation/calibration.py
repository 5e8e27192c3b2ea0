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

        def table(groups: np.ndarray, size: int, weights: np.ndarray) -> np.ndarray:
            rows = groups, size, customers, part.labels, scores
            return np.stack([_sums(*rows, weights), _sums(*rows, weights * flags)], axis=1)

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
) -> np.ndarray:
    """Each row is rounded before it is added, so the sums do not depend on who holds it."""
    rows, positives, expected = (
        to_fixed_point(weights * values, _UNIT, "A score") for values in (1.0, labels, scores)
    )
    units, keys = pd.factorize(customers * size + groups)
    people = np.bincount(units, rows) / np.bincount(units, rows > 0).clip(1)
    errors = positives - expected
    together, apart = np.bincount(units, errors) ** 2, errors.astype(np.float64) ** 2
    by_row = [np.bincount(groups, one, size) for one in (rows, positives, expected)]
    by_row.append(np.bincount(groups, np.rint(apart / _UNIT), size))
    by_unit = [np.bincount(keys % size, np.rint(one), size) for one in (together / _UNIT, people)]
    return np.column_stack([*by_row, *by_unit]).astype(np.int64)


def calibration(model: Model, part: PartName = "test") -> Exchange[Calibration]:
    """On all rows of the part, and on those that the model's own threshold flags."""
    total = yield from ask(SumScoresByGroup(model=model, part=part))

    def of_group(sums: np.ndarray) -> GroupCalibration:
        every, flagged = (sums / _UNIT).tolist()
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
    # A customer's rows err together, so they count as fewer rows.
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
