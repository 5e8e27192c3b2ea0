"""Stock XGBoost on one site's rows: the reference that the federated trees are held against."""

from typing import Any, ClassVar

import numpy as np
import xgboost

from fedfair.data.sites import Site
from fedfair.fairness.method import Job, Method, row_weights
from fedfair.federation.questions import Exchange
from fedfair.models.scorer import MARGIN_UNIT, Scorer
from fedfair.models.trees.booster import Booster
from fedfair.schema.encoding import Encoding
from fedfair.schema.part import Part
from fedfair.training.stopping import EarlyStopping
from fedfair.training.trees.boosting import batch_size

TREES = 300
MAX_BIN = 64
SETTINGS = {
    "objective": "binary:logistic",
    "max_depth": 4,
    "eta": 0.1,
    "lambda": 20,
    "colsample_bytree": 0.5,
    "max_bin": MAX_BIN,
}
_TREES_A_ROUND = 6
_LAG = 2


class _Growing(Scorer):
    """The first trees of a booster that is still being trained. It never leaves this process."""

    kind: ClassVar[str] = Booster.kind

    booster: Any
    trees: int
    log_odds: float

    def margins(self, part: Part) -> np.ndarray:
        owner, done, log_odds = part.memo.get("stock", (None, 0, 0))
        if owner is not self.booster:
            done, log_odds = 0, np.full(len(part), self.log_odds, np.float32)
        if done < self.trees:
            log_odds = self.booster.inplace_predict(
                part.matrix,
                iteration_range=(done, self.trees),
                predict_type="margin",
                base_margin=log_odds,
            )
        part.memo["stock"] = self.booster, self.trees, log_odds
        return np.rint(log_odds * MARGIN_UNIT).astype(np.int32)

    def rescaled(self, slope: float, offset: float) -> Booster:
        text = self.booster[: self.trees].save_raw("json").decode()
        return Booster(text=text).rescaled(slope, offset + slope * self.log_odds)

    def scores(self, matrix: np.ndarray, encoding: Encoding) -> np.ndarray:
        return self.rescaled(1, 0).scores(matrix, encoding)

    def files(self, encoding: Encoding) -> dict[str, bytes]:
        return self.rescaled(1, 0).files(encoding)


def train(site: Site, job: Job, method: Method) -> Exchange[Scorer]:
    """All 300 trees, unless a method steers them: then it gets a round every few trees."""
    part = job.dataset.part(site, "train")
    given = job.dataset.training_weights(part)
    rate = float(np.average(part.labels, weights=given))
    rows = xgboost.QuantileDMatrix(part.matrix, part.labels, weight=given, max_bin=MAX_BIN)
    controls = job.options.controls("xgboost")
    asked = {
        "max_depth": controls.depth,
        "eta": controls.learning_rate,
        "lambda": controls.l2,
        "monotone_constraints": tuple(job.signs.tolist()) if controls.monotone else None,
        "base_score": rate,
        "seed": job.options.seed,
    }
    booster = xgboost.Booster(SETTINGS | {k: v for k, v in asked.items() if v is not None}, [rows])
    trees = controls.rounds * batch_size(controls) if controls.rounds else TREES
    stopping = EarlyStopping(job, method, patience=trees)
    job.lag = _LAG
    for tree in range(1, trees + 1):
        booster.update(rows, tree - 1)
        if tree == trees or (method.reweights and tree % _TREES_A_ROUND == 0):
            log_odds = float(np.log(rate / (1 - rate)))
            yield from stopping.watch(_Growing(booster=booster, trees=tree, log_odds=log_odds))
            weights = row_weights(job.dataset, part, method.weighting())
            rows.set_weight(np.ones(len(part)) if weights is None else weights)
    return stopping.best()
