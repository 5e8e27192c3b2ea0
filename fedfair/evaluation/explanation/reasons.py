"""The strongest reasons for each flagged row. They are worked out where the rows are."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fedfair import progress
from fedfair.data.sites import Site, Source
from fedfair.data.table import Table
from fedfair.errors import FedfairError, NotEnoughData
from fedfair.evaluation.explanation.contributions import (
    agree_background,
    as_booster,
    has_shap,
    replacement_effects,
    shap_values,
)
from fedfair.federation.questions import alone
from fedfair.models.identified import Ids, identified
from fedfair.models.model import Model

REASONS = 4
_MOST = 100
_MIN_BACKGROUND = 100


def reasons(
    model: Model,
    rows: Source,
    background: Source | None = None,
    *,
    id: Ids = None,
    accept_drift: bool = False,
) -> pd.DataFrame:
    """For each flagged row: any `id` columns, `row` (from 1), `score`, and four strongest reasons.

    A reason is an input that raised the score: its name, its value, and the log-odds that it added.
    A model other than plain trees is compared with typical values of `background`, or of `rows`.
    """
    chunks = reasons_in_chunks(model, rows, background, id=id, accept_drift=accept_drift)
    return pd.concat(chunks, ignore_index=True)


def reasons_in_chunks(
    model: Model,
    rows: Source,
    background: Source | None = None,
    *,
    id: Ids = None,
    accept_drift: bool = False,
) -> Iterator[pd.DataFrame]:
    def numbered() -> Iterator[pd.DataFrame]:
        done = 0
        for chunk in _explained(model, rows, REASONS, background, accept_drift):
            chunk.insert(0, "row", np.arange(done, done := done + len(chunk)) + 1)
            progress.step(f"explained {done:,} rows")
            yield chunk

    for chunk in identified(numbered(), rows, id, model.encoding):
        yield chunk[chunk["flag"] == 1].drop(columns="flag")


def scores_with_reasons(
    model: Model, rows: Source, count: int, ids: Ids, background: Source | None, accept_drift: bool
) -> Iterator[pd.DataFrame]:
    """Every row's score and flag. The reasons are empty where it is not flagged."""
    whole = isinstance(count, int | np.integer) and not isinstance(count, bool)
    if not (whole and 1 <= count <= _MOST):
        raise FedfairError(
            f"--reasons is how many to give for a row, not {count!r}. Give 1 to {_MOST}."
        )
    chunks = _explained(model, rows, count, background, accept_drift)
    return identified(chunks, rows, ids, model.encoding)


def _explained(
    model: Model, rows: Source, count: int, background: Source | None, accept_drift: bool
) -> Iterator[pd.DataFrame]:
    model = as_booster(model)
    typical = (
        None if has_shap(model) else _typical(model, rows if background is None else background)
    )
    for table, scored in model.scored_batches(rows, accept_drift=accept_drift):
        at = np.flatnonzero(scored["flag"])
        found = pd.DataFrame(_strongest(model, table.take(at), typical, count)).set_axis(at)
        yield pd.concat([scored, found.reindex(range(table.rows)).set_axis(scored.index)], axis=1)


def _typical(model: Model, rows: Source) -> np.ndarray:
    table, _ = next(model.batches(rows, accept_drift=True))
    if table.rows < _MIN_BACKGROUND:
        raise NotEnoughData(
            f"This model's reasons compare each row with typical ones, which takes "
            f"{_MIN_BACKGROUND} rows. Give a file of them as --background (background= in Python)."
        )
    return alone(agree_background(model.encoding.inputs), Site("background", table)).typical


def _strongest(
    model: Model, flagged: Table, typical: np.ndarray | None, count: int
) -> dict[str, object]:
    names = np.array(model.encoding.input_names, object)
    inputs = model.encoding.encoded_inputs(flagged)
    if not flagged.rows:
        added = inputs
    elif typical is None:
        added = shap_values(model, inputs)
    else:
        added = np.mean([replacement_effects(model, inputs, one) for one in typical], axis=0)
    order, rows = np.argsort(-added, axis=1, stable=True)[:, :count], np.arange(flagged.rows)
    values = np.empty(order.shape, object)
    for index in np.unique(order):
        at, ranks = np.nonzero(order == index)
        text = model.encoding.inputs[index].column.text(flagged.take(at))
        labels = np.array([*text.labels, None], object)[text.codes]
        values[at, ranks] = np.where(np.isnan(inputs[at, index]), "(missing)", labels)

    columns: dict[str, object] = {}
    for rank in range(count):
        picked = order[:, (place := min(rank, len(names) - 1))]
        weights = added[rows, picked].astype(float)
        raised = (weights > 0) & (rank < len(names))
        columns |= {
            f"reason_{rank + 1}": pd.Series(names[picked], dtype="str").where(raised),
            f"value_{rank + 1}": pd.Series(values[:, place], dtype="str").where(raised),
            f"weight_{rank + 1}": np.where(raised, weights, np.nan).round(4),
        }
    return columns
