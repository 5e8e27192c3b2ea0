"""LightGBM on the pooled rows: the best of six settings, each stopped early."""

from functools import lru_cache

import lightgbm

SETTINGS = [
    {"num_leaves": leaves, "feature_fraction": share}
    for leaves in (12, 4, 31)
    for share in (0.3, 0.7)
]
FIXED = {"objective": "binary", "learning_rate": 0.1, "lambda_l2": 10, "verbose": -1}


@lru_cache(maxsize=1)
def tuned(rows):
    """FairGBM builds on it."""
    train = lightgbm.Dataset(rows.train.matrix, rows.train.labels, params={"verbose": -1})
    validation = train.create_valid(rows.validation.matrix, rows.validation.labels)
    models = (
        lightgbm.train(
            FIXED | setting | {"seed": rows.seed},
            train,
            num_boost_round=500,
            valid_sets=[validation],
            callbacks=[lightgbm.early_stopping(15, verbose=False)],
        )
        for setting in rows.budget(SETTINGS)
    )
    return rows.best(models, lightgbm.Booster.predict)


def run(rows):
    yield "tuned", tuned(rows).predict(rows.test.matrix)
