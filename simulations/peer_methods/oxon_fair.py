"""OxonFair on the tuned XGBoost: the most recall at 5% FPR and a ratio of 0.9, on validation rows.

It runs twice: with a threshold for each group, and with the group inferred from the inputs.
"""

from collections.abc import Iterator

import numpy as np
from oxonfair import DataDict, FairPredictor
from oxonfair import group_metrics as metrics

from fedfair.schema.part import Part
from simulations.peer_methods import pooled_xgboost
from simulations.peer_methods.rows import Rows
from simulations.studies import FPR

_TARGET = 0.9


def _given(part: Part) -> dict:
    return DataDict(part.labels, part.matrix, part.group(0))


def _scores(rows: Rows, **how: object) -> np.ndarray:
    model = pooled_xgboost.tuned(rows.pooled or rows)
    fair = FairPredictor(model, _given(rows.validation), **how).fit(
        metrics.recall,
        metrics.false_pos_rate.ratio,
        _TARGET,
        additional_constraints=[(metrics.false_pos_rate, FPR, "<")],
    )
    scores = np.asarray(fair.predict_proba(_given(rows.test)))
    return scores[:, 1] - scores[:, 0]


def run(rows: Rows) -> Iterator[tuple[str, np.ndarray]]:
    yield "by group", _scores(rows)
    guess = pooled_xgboost.group_model(rows.pooled or rows)
    try:
        yield "inferred", _scores(rows, inferred_groups=guess)
    except ValueError:  # Its fast search fails where no row is confidently in one of the groups.
        yield "inferred", _scores(rows, inferred_groups=guess, use_fast=False)
