"""XGBoost on the pooled rows: the best of six settings, each stopped early."""

from functools import lru_cache

from xgboost import XGBClassifier

SETTINGS = [
    {"max_depth": depth, "colsample_bytree": share} for depth in (4, 2, 6) for share in (0.3, 0.7)
]
FIXED = {"learning_rate": 0.1, "reg_lambda": 10, "max_bin": 256}


def score(model, matrix):
    return model.predict_proba(matrix)[:, 1]


@lru_cache(maxsize=1)
def tuned(rows):
    """Other peers build on it."""
    train, validation = rows.train, [(rows.validation.matrix, rows.validation.labels)]
    models = (
        XGBClassifier(
            **FIXED, **setting, n_estimators=500, early_stopping_rounds=15, random_state=rows.seed
        ).fit(train.matrix, train.labels, eval_set=validation, verbose=False)
        for setting in rows.budget(SETTINGS)
    )
    return rows.best(models, score)


def run(rows):
    yield "tuned", score(tuned(rows), rows.test.matrix)
