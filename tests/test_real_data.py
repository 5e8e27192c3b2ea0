"""The README's claims of accuracy and fairness, on real data."""

import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

import fedfair
from tests.oracles import figures, xgboost_auc


def credit(folder):
    rows = pd.read_csv(folder / "credit.csv.gz", index_col=0)
    rows = rows.rename(columns={"SeriousDlqin2yrs": "label"})
    train, test = train_test_split(rows, test_size=0.3, random_state=0)
    return train, test, "age>=50", test.age >= 50


def adult(folder):
    parts = (pd.read_csv(folder / f"adult_{part}.csv.gz") for part in ("train", "test"))
    train, test = (rows.assign(label=(rows.pop("income") == ">50K") * 1) for rows in parts)
    return train, test, "sex", test.sex


@pytest.mark.parametrize("data", [credit, adult])
def test_the_trees_match_pooled_xgboost_and_reweight_lifts_the_ratio(real_data, data):
    train, test, spec, groups = data(real_data)
    study = fedfair.simulate(train, test=test, label="label", group=spec, arms="federated")
    plain, fair = (figures(run.fitted, test, test.label, groups) for run in study.runs)
    inputs = train.columns.drop(["label", groups.name])
    assert plain["auc"] == pytest.approx(xgboost_auc(train, test, "label", inputs), abs=0.003)
    assert plain["fpr_ratio"] < 0.6 < 0.8 < fair["fpr_ratio"]
    assert fair["tpr_at_fpr"] > plain["tpr_at_fpr"] - 0.07
    for run, expected in zip(study.runs, (plain, fair), strict=True):
        assert {name: run.test[name] for name in expected} == pytest.approx(expected)
