"""Calibration by group: the positives that a model's scores promise, against those that came."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fedfair.data.indexing import blocks, picked
from fedfair.data.sites import MIN_ROWS_TO_NAME, Site
from fedfair.federation.questions import Exchange, Question, Sums, ask
from fedfair.metrics.intervals import Interval, wilson
from fedfair.models.model import Model
from fedfair.models.scorer import SCORES, grid_steps, step_at
from fedfair.report.results.calibration import Calibration, GroupCalibration, ScoreCheck
from fedfair.schema.rows import PartName
from fedfair.schema.weights import QUANTA
from fedfair.threads import kernel, over_items

_UNIT = 2.0**20


class SumScoresByGroup(Question, family="evaluation"):
    """Overall and for each grouping: groups by (all, flagged) by the sums that `_check` reads."""

    model: Model
    part: PartName

    def answer(self, site: Site) -> Sums:
        model, part = self.model, self.model.dataset.part(site, self.part)
        margins, deciding = model.scorer.margins(part), model.decision_margins(part)
        by_customer = model.schema.split.by_customer and part.customers is not None
        # They may be hashes, which leave no room for a group.
        customers = pd.factorize(part.customers)[0] if by_customer else None

        def of_block(block: slice) -> Sums:
            steps, flags = (
                grid_steps(margins[block]),
                grid_steps(deciding[block]) >= step_at(model.threshold),
            )
            one, whole = np.zeros(len(steps), np.int16), np.ones(len(steps))
            weights = whole if part.weights is None else part.weights[block] / QUANTA
            known, at = (part.labels[block], picked(SCORES, steps), weights), np.flatnonzero(flags)

            def table(groups: np.ndarray, size: int, shares: np.ndarray) -> np.ndarray:
                rows = groups, *known, shares.astype(np.float64, copy=False)
                flagged = [own[at] for own in rows], None if customers is None else customers[at]
                return np.stack([_sums(size, rows, customers), _sums(size, *flagged)], axis=1)

            sums = {"overall": table(one, 1, whole)}
            for index, size in enumerate(model.schema.sizes):
                chances = part.chances[index] if part.chances else None
                sums[str(index)] = (
                    table(part.groups[index][block], size, whole)
                    if chances is None
                    else np.concatenate([table(one, 1, chance) for chance in chances[block].T])
                )
            return sums

        # A customer's rows must be in one block.
        spans = [slice(None)] if by_customer or not len(part) else blocks(len(part))
        first, *others = over_items(of_block, spans, len(part))
        return {name: sum((one[name] for one in others), own) for name, own in first.items()}


def _sums(size: int, rows: Sequence[np.ndarray], customers: np.ndarray | None) -> np.ndarray:
    sums = np.zeros((size, 6), np.int64)
    errors, real = _add_rows(*rows, sums)
    if customers is not None:
        units, keys = pd.factorize(customers * size + rows[0])
        people = np.bincount(units, real) / np.bincount(units, real > 0).clip(1)
        for column, own in (4, np.bincount(units, errors) ** 2 / _UNIT), (5, people):
            sums[:, column] = np.bincount(keys % size, np.rint(own), size)
    return sums


@kernel
def _add_rows(
    groups: np.ndarray,
    labels: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """As if each row were a customer. It returns each row's error and share.

    Each row is rounded before it is added, so the sums do not depend on who holds it.
    """
    errors, real = np.empty(len(groups)), np.empty(len(groups))
    for row in range(len(groups)):
        group, weight = groups[row], weights[row]
        whole = np.rint(shares[row] * weight * _UNIT)
        positive = whole * labels[row]
        expected = np.rint(shares[row] * (weight * scores[row]) * _UNIT)
        error, share = positive - expected, np.rint(shares[row] * _UNIT)
        errors[row], real[row] = error, share
        sums[group, 0] += np.int64(whole)
        sums[group, 1] += np.int64(positive)
        sums[group, 2] += np.int64(expected)
        sums[group, 3] += np.int64(np.rint(error * error / weight / _UNIT))
        sums[group, 4] += np.int64(np.rint(error * error / _UNIT))
        sums[group, 5] += np.int64(share)
    return errors, real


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
    return score_check(rows, positives, expected, (low, high))


def score_check(rows: float, positives: float, expected: float, interval: Interval) -> ScoreCheck:
    low, high = interval
    return {
        "rows": round(rows),
        "expected": expected,
        "positives": round(positives),
        "positives_interval": interval,
        "scores": "too low"
        if expected < low
        else "too high"
        if expected > high
        else "within chance",
    }
