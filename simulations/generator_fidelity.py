"""How stock models score on generated Base rows: months 0 to 5 train, months 6 and 7 test.

example: python -m simulations.generator_fidelity --rows 1000000 --seeds 3
"""

import argparse

import numpy as np
import pandas as pd
import xgboost as xgb
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fedfair

STOCK_XGBOOST = {
    "objective": "binary:logistic",
    "max_depth": 4,
    "eta": 0.1,
    "lambda": 20,
    "colsample_bytree": 0.5,
    "max_bin": 64,
}


def trees(train: pd.DataFrame, label: pd.Series, test: pd.DataFrame) -> np.ndarray:
    matrix = xgb.QuantileDMatrix(train, label, max_bin=64, enable_categorical=True)
    return xgb.train(STOCK_XGBOOST, matrix, 300).inplace_predict(test)


def linear(train: pd.DataFrame, label: pd.Series, test: pd.DataFrame) -> np.ndarray:
    model = make_pipeline(StandardScaler(), LogisticRegression())
    model.fit(pd.get_dummies(train).astype(np.float32), label)
    return model.decision_function(pd.get_dummies(test).astype(np.float32))


def measure(rows: pd.DataFrame, model=trees, leave_out: tuple[str, ...] = ()) -> dict[str, float]:
    inputs = rows.drop(columns=["fraud_bool", *leave_out])
    later = rows["month"] >= 6
    scores = model(inputs[~later], rows["fraud_bool"][~later], inputs[later])
    fraud = rows["fraud_bool"][later].to_numpy() == 1
    older = rows["customer_age"][later].to_numpy() >= 50
    flags = scores > np.quantile(scores[~fraud], 0.95)
    rates = flags[~fraud & older].mean(), flags[~fraud & ~older].mean()
    return {
        "TPR@5%FPR": flags[fraud].mean(),
        "FPR ratio": min(rates) / max(rates),
        "AUC": roc_auc_score(fraud, scores),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="20,000 rows and one seed")
    args = parser.parse_args()
    size, seeds = (20_000, 1) if args.quick else (args.rows, args.seeds)
    results = []
    for seed in range(seeds):
        rows = fedfair.generate(size, seed=seed)
        for name, model, leave_out in [
            ("XGBoost", trees, ()),
            ("XGBoost without age", trees, ("customer_age",)),
            ("logistic regression", linear, ()),
        ]:
            results.append({"model": name, **measure(rows, model, leave_out)})
            print(f"seed {seed}:", *pd.DataFrame(results[-1:]).round(3).iloc[0], flush=True)
    print(pd.DataFrame(results).groupby("model").agg(["mean", "min", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
