"""Every command's figures come from the same counts, by the same rules."""

import json

import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio
from hypothesis import given, settings
from hypothesis import strategies as st

import fedfair
from fedfair.report.summary import Summary
from tests.samples import applicants, federated


@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    rows=st.integers(300, 4000),
    small=st.integers(0, 400),
    fpr=st.sampled_from([0.01, 0.05, 0.3]),
    model=st.sampled_from(["xgboost", "logistic"]),
)
def test_a_study_and_an_audit_of_one_model_give_the_same_figures(seed, rows, small, fpr, model):
    data = applicants(rows + 400, seed)
    data.loc[:small, "sex"] = "X"
    study = federated(data, group=["sex", "age:20,50"], fpr=fpr, model=model, clients=2)
    studied = json.loads(json.dumps(study.runs[0].test))
    for figures, threshold in (studied["frozen"], {}), (studied, {"fpr": fpr}):
        audit = fedfair.audit([data[::2], data[1::2]], model=study, rows="test", **threshold)
        (audited,) = audit["models"].values()
        assert audited["groupings"] == figures["groupings"]
        for key in ("rows", "tpr", "tpr_interval", "fpr", "fpr_interval", "precision"):
            assert audited["overall"][key] == figures[key]


def test_over_seeds_the_parity_ratio_comes_from_the_added_counts():
    test = applicants(600, seed=1, bias=0)
    study = federated(applicants(bias=0), test=test, constraint="parity", seeds=4)
    flags = [run.fitted.predict(test) for run in study.runs]
    every = pd.concat([test.assign(flag=flag) for flag in flags])
    summary = Summary(study.document())
    shown = summary.ratio(summary.best).value
    assert shown == pytest.approx(
        demographic_parity_ratio(every.fraud, every.flag, sensitive_features=every.sex)
    )
    assert shown != pytest.approx(sum(run.test["frozen"]["parity_ratio"] for run in study.runs) / 4)
