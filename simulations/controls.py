"""What the controls deliver: monotone trees beside XGBoost's, the threshold under drift, weights.

example: FEDFAIR_DATA=folder python -m simulations.controls --seeds 10 --out controls
"""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xgboost
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair.data.sites import open_site
from fedfair.schema.monotone import monotone_signs
from fedfair.schema.part import Part
from fedfair.training.trees import stock
from simulations.peer_methods.rows import threshold
from simulations.scripts import Output, real_file, script_parser

FPR = 0.05
_BAF = {
    "label": "fraud_bool",
    "monotone": {
        "credit_risk_score": "up",
        "income": "up",
        "proposed_credit_limit": "up",
        "current_address_months_count": "up",
        "name_email_similarity": "down",
        "date_of_birth_distinct_emails_4w": "down",
    },
}
_REAL = {
    "baf_balanced.csv.gz": _BAF,
    "credit.csv.gz": {
        "label": "SeriousDlqin2yrs",
        "monotone": {
            "RevolvingUtilizationOfUnsecuredLines": "up",
            "NumberOfTimes90DaysLate": "up",
            "DebtRatio": "up",
            "MonthlyIncome": "down",
            "age": "down",
        },
    },
    "adult_train.csv.gz": {
        "label": "income",
        "positive": ">50K",
        "monotone": dict.fromkeys(["age", "education_num", "hours_per_week", "capital_gain"], "up"),
    },
}


def parts_of(study: fedfair.Study, model: fedfair.Model, rows: pd.DataFrame) -> list[Part]:
    site = open_site("all", rows, study.options)
    return [model.dataset.part(site, name) for name in ("train", "validation", "test")]


def monotone(name: str, rows: pd.DataFrame, given: dict, seed: int) -> dict:
    """XGBoost gets the same features and training rows, and stops on the same validation rows."""
    started = time.perf_counter()
    study = fedfair.simulate(rows, **given, fairness="none", arms="federated", seed=seed)
    seconds, model = time.perf_counter() - started, study.model
    train, validation, test = (
        xgboost.DMatrix(part.matrix, part.labels) for part in parts_of(study, model, rows)
    )
    signs = tuple(monotone_signs(model.controls, model.encoding).tolist())
    settings = stock.SETTINGS | {"monotone_constraints": signs, "seed": seed}
    watch = {"evals": [(validation, "")], "early_stopping_rounds": 30, "verbose_eval": False}
    peer = xgboost.train(settings, train, 1000, **watch)
    scores = peer.predict(test, iteration_range=(0, peer.best_iteration + 1))
    ours, theirs = study.runs[0].test["auc"], roc_auc_score(test.get_label(), scores)
    return {"data": name, "ours": ours, "xgboost": theirs, "gap": ours - theirs, "seconds": seconds}


def drift(rows: pd.DataFrame, seed: int, epsilon: float) -> Iterator[dict]:
    """The error in the test FPR: of the saved threshold, and of one set on all earlier rows."""
    study = fedfair.simulate(rows, arms="federated,private", epsilon=epsilon, seed=seed)
    for run in study.runs:
        _, validation, test = parts_of(study, run.fitted, rows)
        earlier, later = (run.fitted.score_inputs(part.matrix) for part in (validation, test))
        later = later[test.labels == 0]
        yield {
            "run": f"{run.arm} {run.fairness}",
            "latest rows": abs((later >= run.fitted.threshold).mean() - FPR),
            "all rows": abs((later > threshold(earlier, validation.labels)).mean() - FPR),
        }


def weights(rows: pd.DataFrame, fresh: pd.DataFrame, seed: int, epsilon: float) -> Iterator[dict]:
    """Trained on one negative in ten, and judged on rows that are not sampled."""
    kept = rows[(rows.fraud_bool == 1) | (np.random.default_rng(seed).random(len(rows)) < 0.1)]
    kept = kept.assign(weight=np.where(kept.fraud_bool == 1, 1, 10)).drop(columns="month")
    how = {"arms": "federated,private", "fairness": "reweight", "epsilon": epsilon, "seed": seed}
    for run in fedfair.simulate(kept, weight="weight", **how).runs:
        scored = run.fitted.score(fresh)
        fpr = scored.flag[fresh.fraud_bool == 0].mean()
        # The interval is that of the real negatives which set the threshold.
        low, high = run.validation["frozen"]["fpr_interval"]
        yield {
            "run": run.arm,
            "fpr": fpr,
            "in interval": low <= fpr <= high,
            "auc": roc_auc_score(fresh.fraud_bool, scored.score),
            "mean score over rate": scored.score.mean() / fresh.fraud_bool.mean(),
        }


def main(arguments: list[str] | None = None) -> None:
    parser = script_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rows", type=int, default=300_000)
    args = parser.parse_args(arguments)
    output = Output(args, "controls", "controls-drift", "controls-weights")
    size, seeds, epsilon = (20_000, 1, 30) if args.quick else (args.rows, args.seeds, 2)
    files = {name: real_file(name) for name in _REAL if not args.quick}
    real = {name: pd.read_csv(file) for name, file in files.items() if file}
    fresh = fedfair.generate(size, seed=seeds)

    found: list[list[dict]] = [[], [], []]
    for seed in range(seeds):
        rows = fedfair.generate(size, seed=seed)
        found[0].append(monotone("generated", rows, _BAF, seed))
        found[0] += [monotone(name, own, _REAL[name], seed) for name, own in real.items()]
        found[1] += drift(rows, seed, epsilon)
        found[2] += weights(rows, fresh, seed, epsilon)
    tables = [pd.DataFrame(one) for one in found]
    means = [table.groupby(table.columns[0], sort=False).mean() for table in tables]
    means[1]["ratio"] = means[1]["latest rows"] / means[1]["all rows"]
    for mean in means:
        print(mean.round(4).to_string(), end="\n\n")

    figure = Figure((13, 4), layout="constrained")
    shown = {
        "AUC less XGBoost's": ["gap"],
        "error in FPR": ["all rows", "latest rows"],
        "FPR": ["fpr"],
    }
    for axes, mean, (title, columns) in zip(
        figure.subplots(1, 3), means, shown.items(), strict=True
    ):
        mean[columns].plot.barh(ax=axes, title=title)
    output.write(figure, *tables)


if __name__ == "__main__":
    main()
