"""XGBoost on the pooled rows: the best of six settings, each stopped early."""

from functools import lru_cache

from xgboost import XGBClassifier

SETTINGS = [
    {"max_depth": depth, "colsample_bytree": share} for depth in (4, 2, 6) for share in (0.3, 0.7)
]
FIXED = {"learning_rate": 0.1, "reg_lambda": 10, "max_bin": 256}


def score(model, matrix):
    return model.predict_proba(matrix)[:, 1]


def _fitted(setting, train, validation, seed):
    return XGBClassifier(
        **FIXED, **setting, n_estimators=500, early_stopping_rounds=15, random_state=seed
    ).fit(*train, eval_set=[validation], verbose=False)


@lru_cache(maxsize=2)
def tuned(rows):
    """Other peers build on it."""
    train, validation = ((part.matrix, part.labels) for part in (rows.train, rows.validation))
    models = (_fitted(setting, train, validation, rows.seed) for setting in rows.budget(SETTINGS))
    return rows.best(models, score)


@lru_cache(maxsize=2)
def group_model(rows):
    """It scores the chance that a negative is in group 1."""
    train, validation = (
        (part.matrix[part.labels == 0], part.group(0)[part.labels == 0] == 1)
        for part in (rows.train, rows.validation)
    )
    return _fitted(SETTINGS[0], train, validation, rows.seed)


def run(rows):
    yield "tuned", score(tuned(rows), rows.test.matrix)
