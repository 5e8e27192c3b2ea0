"""What a fraud scientist would run: every positive, a twentieth of the negatives, and XGBoost.

    python -m simulations.expert ROWS.parquet MODEL.json

It imports nothing of fedfair's, so that it can be timed as a program.
"""

import sys

import numpy as np
import pandas as pd
import pyarrow.dataset
import xgboost

LABEL, TIME, AGE, FIRST_TEST_MONTH = "fraud_bool", "month", "customer_age", 6
SETTINGS = {"n_estimators": 150, "max_depth": 4, "learning_rate": 0.15, "enable_categorical": True}


def trained_and_scored(rows: pd.DataFrame) -> tuple[xgboost.XGBClassifier, np.ndarray]:
    """The model, and its scores of the test months' rows."""
    late, others = rows[TIME] >= FIRST_TEST_MONTH, [LABEL, TIME, AGE]
    drawn = np.random.default_rng(0).random(len(rows)) < 0.05
    kept = rows[~late & (drawn | (rows[LABEL] == 1))]
    model = xgboost.XGBClassifier(**SETTINGS).fit(kept.drop(columns=others), kept[LABEL])
    return model, model.predict_proba(rows[late].drop(columns=others))[:, 1]


def main() -> None:
    source, out = sys.argv[1:]
    schema = pyarrow.dataset.dataset(source).schema
    text = [field.name for field in schema if "string" in str(field.type)]
    trained_and_scored(pd.read_parquet(source, read_dictionary=text))[0].save_model(out)


if __name__ == "__main__":
    main()
