"""Measure the nets on real data: against scikit-learn, by aggregation, and for fairness.

    FEDFAIR_DATA=folder python -m simulations.nets_accuracy [families aggregations adult baf]

The nets' figures in docs/benchmarks.md come from here. `--quick` only checks that the script runs.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler

import fedfair

SKEWED = {"clients": 10, "partition": "dirichlet:0.5"}
FPR = 0.05


def read(name):
    return pd.read_csv(Path(os.environ["FEDFAIR_DATA"]) / f"{name}.csv.gz")


def baf_rows():
    """Age is cut to its two groups, so that a partition by it gives each site one group."""
    rows = read("baf_balanced").drop(columns="month").rename(columns={"fraud_bool": "label"})
    return rows.assign(customer_age=np.where(rows.customer_age >= 50, 50, 20))


def splits():
    """For each data set: its training rows, its test rows, and the group."""
    credit = read("credit").iloc[:, 1:].rename(columns={"SeriousDlqin2yrs": "label"})
    adult = [read(f"adult_{part}") for part in ("train", "test")]
    adult = [rows.assign(label=(rows.pop("income") == ">50K").astype(int)) for rows in adult]
    return {
        "BAF": (*train_test_split(baf_rows(), test_size=0.2, random_state=0), "customer_age>=50"),
        "credit": (*train_test_split(credit, test_size=0.2, random_state=0), "age>=50"),
        "Adult": (*adult, "sex"),
    }


def federated(train, test, group, quick, **options):
    options = {"fairness": "none", "rounds": 6 if quick else None} | options
    study = fedfair.simulate(
        train, test=test, label="label", group=group, arms="federated", **options
    )
    return study.runs[0]


def pooled_auc(train, test, group, estimator):
    """The better of scikit-learn's results with standard and with quantile scaling."""
    inputs = train.columns.drop(["label", group.partition(">")[0]])
    aucs = []
    for scaler in StandardScaler(), QuantileTransformer(random_state=0):
        numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), scaler)
        columns = make_column_transformer(
            (
                make_pipeline(numbers, StandardScaler()),
                make_column_selector(dtype_include="number"),
            ),
            remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        )
        model = make_pipeline(columns, estimator).fit(train[inputs], train.label)
        aucs.append(roc_auc_score(test.label, model.predict_proba(test[inputs])[:, 1]))
    return max(aucs)


def families(quick):
    print("Test AUC (rounds) on 10 sites with dirichlet:0.5")
    pooled = {
        "logistic": LogisticRegression(max_iter=1000),
        "mlp": MLPClassifier((64, 32), early_stopping=True, random_state=0),
    }
    for name, split in list(splits().items())[: 1 if quick else None]:
        for family, estimator in pooled.items():
            print(f"  {name:7} scikit-learn {family:9} {pooled_auc(*split, estimator):.4f}")
        for family in "logistic", "mlp", "resnet", "ft-transformer":
            run = federated(*split, quick, model=family, **SKEWED)
            print(f"  {name:7} {family:22} {run.test['auc']:.4f} ({run.rounds})", flush=True)


def aggregations(quick):
    print("Validation AUC (rounds) of mlp on 10 sites with dirichlet:0.5")
    settings = [("fedadam", 1), ("fedadam", 8), ("fedavg", 16), ("fedprox", 16)]
    for name, split in list(splits().items())[: 1 if quick else None]:
        for aggregation, steps in settings:
            options = {"aggregation": aggregation, "local_steps": steps, "model": "mlp"}
            run = federated(*split, quick, **SKEWED, **options)
            figures = f"{run.validation['auc']:.4f} ({run.rounds})"
            print(f"  {name:7} {aggregation:8} {steps:2} steps {figures}", flush=True)


def adult(quick):
    print("Adult by sex, parity, target 0.97: ratio / accuracy of the model's own flags, by seed")
    train, test, group = splits()["Adult"]
    for fairness in "none", "adversarial", "reweight":
        results = []
        for seed in range(1 if quick else 5):
            options = {"constraint": "parity", "target_ratio": 0.97, "seed": seed}
            if fairness == "none":
                del options["target_ratio"]
            run = federated(train, test, group, quick, model="mlp", fairness=fairness, **options)
            flags = pd.Series(run.fitted.predict(test))
            rates = flags.groupby(test.sex).mean()
            results.append(f"{rates.min() / rates.max():.3f} / {(flags == test.label).mean():.3f}")
        print(f"  {fairness:12}", "   ".join(results), flush=True)


def baf(quick):
    print("BAF, mlp: TPR at 5% FPR / FPR ratio from the counts of 5 folds, by shuffle, then all")
    settings = {
        "adversarial": {"fairness": "adversarial"},
        "one group a site": {"fairness": "adversarial", "partition": "by:customer_age"},
        "λ = 0": {"fairness": "adversarial", "adversary_weight": 0},
        "reweight": {"fairness": "reweight"},
        "fairfed": {"fairness": "fairfed", **SKEWED},
    }
    rows = baf_rows()
    for name, options in settings.items():
        shuffles = []
        for seed in range(1 if quick else 3):
            held_out = []
            for train, test in KFold(2 if quick else 5, shuffle=True, random_state=seed).split(
                rows
            ):
                train, test = rows.iloc[train], rows.iloc[test]
                run = federated(
                    train, test, "customer_age>=50", quick, model="mlp", seed=seed, **options
                )
                scores = run.fitted.predict_proba(test)[:, 1]
                threshold = np.quantile(scores[test.label == 0], 1 - FPR, method="higher")
                held_out.append(test.assign(flag=scores > threshold))
            shuffles.append(pd.concat(held_out))
        print(f"  {name:17}", "   ".join(map(rates, [*shuffles, pd.concat(shuffles)])), flush=True)


def rates(rows):
    fprs = rows[rows.label == 0].groupby("customer_age").flag.mean()
    return f"{rows[rows.label == 1].flag.mean():.3f} / {fprs.min() / fprs.max():.2f}"


def main():
    parts = {part.__name__: part for part in (families, aggregations, adult, baf)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    if "FEDFAIR_DATA" not in os.environ or not set(args.parts) <= set(parts):
        parser.error(f"set FEDFAIR_DATA to the data's folder, and choose among {', '.join(parts)}")
    for name in args.parts or parts:
        parts[name](args.quick)


if __name__ == "__main__":
    main()
