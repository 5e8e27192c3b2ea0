"""The benchmarks compare like with like, and report what they measure. No real time is asserted."""

import re
import sys

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fedfair
from simulations import audit_vs_fairlearn, expert, scoring, speed, volume
from tests.oracles import xgboost_auc


@pytest.fixture
def printed(monkeypatch, capsys):
    def run(benchmark, *arguments):
        monkeypatch.setattr(sys, "argv", ["benchmark", "--quick", *arguments])
        benchmark.main()
        return capsys.readouterr().out

    return run


def test_training_is_timed_beside_xgboost_on_the_same_test_rows(printed, trained):
    output, rows = printed(speed, "--only", "training"), fedfair.generate(10_000, seed=7)
    shown = {
        name: float(re.search(f"{name} .*AUC ([.0-9]+)", output)[1])
        for name in ("none", "reweight", "XGBoost")
    }
    late = rows.month >= 6
    expected = {
        run.fairness: roc_auc_score(
            rows.fraud_bool[late], run.fitted.predict_proba(rows[late])[:, 1]
        )
        for run in trained
    }
    coded = rows.assign(**{name: rows[name].cat.codes for name in rows.select_dtypes("category")})
    inputs = rows.columns.drop(["fraud_bool", "month", "customer_age"])
    expected["XGBoost"] = xgboost_auc(coded[~late], coded[late], "fraud_bool", inputs)
    assert shown == pytest.approx(expected, abs=1e-4)


def test_the_experts_script_is_judged_on_the_same_test_rows(printed, trained, monkeypatch):
    monkeypatch.delitem(volume.SHAPES, "generated")
    output, rows = printed(volume, "--only", "frame"), volume.clusters(10_000)
    test, (model, _) = rows[rows.month >= 6], expert.trained_and_scored(rows)
    scorers = {"script": model, "none": trained[0].fitted}
    for name, scorer in scorers.items():
        auc = roc_auc_score(test.fraud_bool, scorer.predict_proba(test.filter(regex="^x"))[:, 1])
        assert re.search(f"{name} .*AUC ([.0-9]+)", output)[1] == f"{auc:.4f}"


def test_reading_is_timed_beside_pandas_on_the_same_file(printed, monkeypatch):
    def scripted(repeats, ours, pandas):
        theirs = pandas()
        pd.testing.assert_frame_equal(ours().astype(theirs.dtypes), theirs)
        return {"ours": 1, "pandas": 4}

    monkeypatch.setattr(speed, "medians", scripted)
    assert "1.00 s / 4.00 s = 0.25" in printed(speed, "--only", "reading")


def test_the_audit_is_timed_beside_fairlearn_only_if_they_agree(printed, monkeypatch):
    def scripted(work):
        return 6 if work.func is audit_vs_fairlearn.theirs else 2

    monkeypatch.setattr(audit_vs_fairlearn, "seconds", scripted)
    assert "fedfair 2.000 s, Fairlearn 6.000 s, 3×" in printed(audit_vs_fairlearn)

    ours = audit_vs_fairlearn.ours
    monkeypatch.setattr(audit_vs_fairlearn, "ours", lambda frame: ours(frame[1:]))
    with pytest.raises(AssertionError, match="Not equal"):
        printed(audit_vs_fairlearn)


def test_scoring_is_timed_beside_xgboost(printed, monkeypatch):
    def scripted(repeats, **actions):
        seconds = {"theirs": 6, "categories": 1, "strings": 2, "ours": 1, "threaded": 8, "alone": 4}
        return {name: seconds[name] for name, action in actions.items() if len(action())}

    monkeypatch.setattr(scoring, "medians", scripted)
    output = printed(scoring)
    assert re.findall(r"([.\d]+) (?:times|of its)", output) == ["6.0", "3.0", "0.25"]
