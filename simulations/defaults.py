"""How accurate and how fair the default trees are on real data, beside pooled XGBoost.

Five random folds, over `--seeds` shuffles, with the counts added up. XGBoost trains on every row
outside the fold; fedfair keeps a fifth of them for validation.
"""

import argparse
from collections.abc import Iterator

import pandas as pd
import xgboost
from matplotlib.axes import Axes
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair.training.trees.stock import MAX_BIN, SETTINGS, TREES
from simulations.studies import Split, parser_for, records, run_study, summary


def pooled_auc(split: Split, inputs: list[str]) -> float:
    rows = pd.concat([split.train, split.test])[inputs]
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    train, test = rows[: len(split.train)], rows[len(split.train) :]
    matrix = xgboost.QuantileDMatrix(
        train, split.train.label, max_bin=MAX_BIN, enable_categorical=True
    )
    return roc_auc_score(
        split.test.label, xgboost.train(SETTINGS, matrix, TREES).inplace_predict(test)
    )


def measure(args: argparse.Namespace, splits: Iterator[Split]) -> dict[str, pd.DataFrame]:
    runs, peers = [], []
    for split in splits:
        study = fedfair.simulate(split.train, arms="federated", **split.options())
        runs += records(split, study)
        peers.append({"data": split.data, "xgboost_auc": pooled_auc(split, study.model.features)})
    pooled = pd.DataFrame(peers).groupby("data").mean()
    return {"defaults": summary(runs, ["data", "fairness"]).join(pooled, on="data")}


def draw(axes: Axes, table: pd.DataFrame) -> None:
    for row in table.itertuples():
        axes.plot(row.fpr_ratio, row.tpr, "o", label=row.fairness)
    axes.set(xlabel="FPR ratio", ylabel="TPR@5%FPR", xlim=(0, 1))


def main(argv: list[str] | None = None) -> None:
    parser = parser_for(__doc__, ["baf-sample", "credit", "adult"])
    run_study("defaults", parser.parse_args(argv), measure, draw, every_fold=True)


if __name__ == "__main__":
    main()
