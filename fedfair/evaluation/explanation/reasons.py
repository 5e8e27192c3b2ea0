"""The strongest reasons for each flagged row. They are worked out where the rows are."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fedfair import progress
from fedfair.data.sites import Site, Source
from fedfair.data.table import Table
from fedfair.errors import NotEnoughData
from fedfair.evaluation.explanation.contributions import (
    agree_background,
    as_booster,
    has_shap,
    replacement_effects,
    shap_values,
)
from fedfair.federation.questions import alone
from fedfair.models.model import Model

REASONS = 4
_MIN_BACKGROUND = 100


def reasons(
    model: Model, rows: Source, background: Source | None = None, *, accept_drift: bool = False
) -> pd.DataFrame:
    """For each flagged row: `row` (from 1), `score`, and its four strongest reasons.

    A reason is an input that raised the score: its name, its value, and the log-odds that it added.
    A model other than plain trees is compared with typical values of `background`, or of `rows`.
    """
    return pd.concat(
        reasons_in_chunks(model, rows, background, accept_drift=accept_drift), ignore_index=True
    )


def reasons_in_chunks(
    model: Model, rows: Source, background: Source | None = None, *, accept_drift: bool = False
) -> Iterator[pd.DataFrame]:
    model, done = as_booster(model), 0
    typical = (
        None if has_shap(model) else _typical(model, rows if background is None else background)
    )
    for table, inputs in model.batches(rows, accept_drift=accept_drift, with_group=True):
        scores = model.score_inputs(inputs)
        at = np.flatnonzero(model.flags(scores, table))
        frame = pd.DataFrame({"row": done + at + 1, "score": scores[at]})
        yield frame.assign(**_strongest(model, table.take(at), typical))
        done += table.rows
        progress.step(f"explained {done:,} rows")


def _typical(model: Model, rows: Source) -> np.ndarray:
    table, _ = next(model.batches(rows, accept_drift=True))
    if table.rows < _MIN_BACKGROUND:
        raise NotEnoughData(
            f"This model's reasons compare each row with typical ones, which takes "
            f"{_MIN_BACKGROUND} rows. Give a file of them as --background (background= in Python)."
        )
    return alone(agree_background(model.encoding.inputs), Site("background", table)).typical


def _strongest(model: Model, flagged: Table, typical: np.ndarray | None) -> dict[str, object]:
    names = np.array([one.column.name for one in model.encoding.inputs], object)
    inputs = model.encoding.encoded_inputs(flagged)
    if not flagged.rows:
        added = inputs
    elif typical is None:
        added = shap_values(model, inputs)
    else:
        added = np.mean([replacement_effects(model, inputs, one) for one in typical], axis=0)
    values = np.empty(inputs.shape, object)
    for index, one in enumerate(model.encoding.inputs):
        text = one.column.text(flagged)
        values[:, index] = np.array([*text.labels, None], object)[text.codes]
    values[np.isnan(inputs)] = "(missing)"

    order, rows = np.argsort(-added, axis=1, stable=True), np.arange(flagged.rows)
    columns: dict[str, object] = {}
    for rank in range(REASONS):
        picked = order[:, min(rank, len(names) - 1)]
        raised = (added[rows, picked] > 0) & (rank < len(names))
        columns |= {
            f"reason_{rank + 1}": pd.Series(names[picked], dtype="str").where(raised),
            f"value_{rank + 1}": pd.Series(values[rows, picked], dtype="str").where(raised),
            f"weight_{rank + 1}": np.where(raised, added[rows, picked].astype(float), np.nan).round(
                4
            ),
        }
    return columns
