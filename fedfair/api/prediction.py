"""Scores with identifiers and reasons, as `fedfair predict` writes them. It imports no training."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from fedfair.data.sites import Source
from fedfair.errors import FedfairError
from fedfair.models.folder import load
from fedfair.models.identified import Ids
from fedfair.models.model import Model


def predict(
    model: Model | str | Path,
    rows: Source,
    *,
    id: Ids = None,
    reasons: int | None = None,
    background: Source | None = None,
    accept_drift: bool = False,
) -> pd.DataFrame:
    """`Model.score`, and for each flagged row its strongest `reasons`, as in `fedfair.reasons`."""
    return pd.concat(predict_in_chunks(model, rows, id, reasons, background, accept_drift))


def predict_in_chunks(
    model: Model | str | Path,
    rows: Source,
    ids: Ids,
    reasons: int | None,
    background: Source | None,
    accept_drift: bool,
) -> Iterator[pd.DataFrame]:
    model = model if isinstance(model, Model) else load(model)
    if reasons is None:
        if background is not None:
            raise FedfairError("--background applies only with --reasons. Add that.")
        return model.score_in_chunks(rows, id=ids, accept_drift=accept_drift)
    from fedfair.evaluation.explanation.reasons import scores_with_reasons

    return scores_with_reasons(model, rows, reasons, ids, background, accept_drift)
