"""Scoring from raw rows, timed in turn with XGBoost's `inplace_predict` on the ready matrix.

    python -m simulations.scoring [--quick] [--model NAME]

The targets: a batch at least 4 times as fast, and one row in at most twice the time. For one row
XGBoost gets the quicker of one thread and all. Run it on a machine that is doing nothing else.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

import fedfair
from simulations.speed import medians


def batch(model: fedfair.Model, booster: xgboost.Booster, rows: pd.DataFrame, repeats: int) -> None:
    matrix = model.transform(rows)
    words = rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))
    np.testing.assert_array_equal(model.score(rows).score, booster.inplace_predict(matrix))
    took = medians(
        repeats,
        theirs=lambda: booster.inplace_predict(matrix),
        categories=lambda: model.score(rows),
        strings=lambda: model.score(words),
    )
    for text in "categories", "strings":
        print(
            f"{len(rows):,} rows, text as {text}: fedfair {took[text]:.3f} s, XGBoost "
            f"{took['theirs']:.3f} s, {took['theirs'] / took[text]:.1f} times as fast"
        )


def one_row(
    model: fedfair.Model, booster: xgboost.Booster, rows: pd.DataFrame, repeats: int
) -> None:
    dicts, matrices, alone = rows.to_dict("records"), model.transform(rows)[:, None], booster.copy()
    alone.set_param("nthread", 1)
    np.testing.assert_array_equal(
        [model.score_one(row)["score"] for row in dicts], booster.inplace_predict(matrices[:, 0])
    )
    took = medians(
        repeats,
        ours=lambda: [model.score_one(row) for row in dicts],
        threaded=lambda: [booster.inplace_predict(matrix) for matrix in matrices],
        alone=lambda: [alone.inplace_predict(matrix) for matrix in matrices],
    )
    ours, *theirs = (1e6 * seconds / len(rows) for seconds in took.values())
    print(
        f"one row: fedfair {ours:.0f} µs, XGBoost {min(theirs):.0f} µs, "
        f"{ours / min(theirs):.2f} of its time"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few rows, once")
    parser.add_argument("--model", default="xgboost", choices=["xgboost", "forest"])
    args = parser.parse_args()
    trained, scored, singly, repeats = (
        (5000, 5000, 10, 0) if args.quick else (10**5, 10**6, 1000, 5)
    )
    study = fedfair.simulate(fedfair.generate(trained), arms="federated", model=args.model)
    with tempfile.TemporaryDirectory() as folder:
        study.model.save(saved := Path(folder, "model"))
        model, booster = fedfair.load(saved), xgboost.Booster(model_file=saved / "xgboost.json")
    print(f"{booster.num_boosted_rounds()} trees on {booster.num_features()} inputs")
    rows = fedfair.generate(scored, seed=1)
    batch(model, booster, rows, repeats)
    one_row(model, booster, rows[:singly], repeats)


if __name__ == "__main__":
    main()
