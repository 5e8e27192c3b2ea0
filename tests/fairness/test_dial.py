"""Several groupings, groups that are estimated, and a sweep from one training."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from fairlearn.metrics import false_positive_rate_ratio

import fedfair
from fedfair import FedfairError
from tests.samples import applicants, federated, scores


def two_attributes(rows, seed):
    """Race has a proxy and a higher rate of its own, whatever the sex."""
    rng, frame = np.random.default_rng([seed, 1]), applicants(rows, seed)
    minority = rng.random(rows) < 0.3
    frame["fraud"] |= minority & (rng.random(rows) < 0.12)
    return frame.assign(
        race=np.where(minority, "b", "w"), area=2 * minority + rng.normal(size=rows)
    )


ROWS, NEW = two_attributes(30_000, 0), two_attributes(100_000, 1)


def fresh_ratio(model, group, rows=NEW):
    return false_positive_rate_ratio(
        rows.fraud, model.predict(rows), sensitive_features=rows[group]
    )


def test_every_group_is_steered_and_a_watched_one_is_only_judged():
    both = federated(ROWS, group=["sex", "race"], fairness="reweight")
    watching = federated(ROWS, test=NEW, watch="race", fairness="reweight")
    assert min(fresh_ratio(both.model, "sex"), fresh_ratio(both.model, "race")) > 0.8
    assert fresh_ratio(watching.model, "race") < 0.75 < 0.8 < fresh_ratio(watching.model, "sex")
    recommended = watching.results()["recommended"]
    assert recommended["groupings"]["race"]["verdict"] == "unfair" != recommended["verdict"]
    assert "race" not in watching.model.features


def test_a_net_is_steered_for_every_group_too():
    model = federated(ROWS, group=["sex", "race"], model="logistic", fairness="reweight").model
    assert min(fresh_ratio(model, "sex"), fresh_ratio(model, "race")) > 0.72


def test_the_verdict_is_on_the_test_rows_and_says_what_would_settle_it():
    def recommended(fairness, test):
        return federated(ROWS, test=test, fairness=fairness).results()["recommended"]

    sure, few = recommended("reweight", NEW), recommended("reweight", NEW[:1500])
    assert (sure["verdict"], sure["fair"]) == ("fair", True)
    assert (few["verdict"], few["fair"]) == ("unsure", False)
    assert few["groupings"]["sex"]["more_rows"] > 0
    assert few["validation_ratio"] == sure["validation_ratio"]
    assert recommended("none", NEW)["verdict"] == "unfair"


def test_a_sweep_gives_the_models_trained_for_each_target():
    shared = {"label": "fraud", "group": "sex", "fairness": "reweight"}
    swept = fedfair.sweep(ROWS, target_ratio=[0.6, 0.9], **shared).runs
    assert [fresh_ratio(run.fitted, "sex") for run in swept] == pytest.approx([0.6, 0.9], abs=0.07)
    assert swept[1].test == federated(ROWS, target_ratio=0.9, **shared).runs[0].test


def test_the_fair_model_is_one_xgboost_file(tmp_path):
    study = federated(ROWS, group=["sex", "race"], fairness="reweight")
    study.model.save(tmp_path / "model")
    booster = xgboost.Booster(model_file=tmp_path / "model" / "xgboost.json")
    assert np.array_equal(booster.inplace_predict(study.model.transform(ROWS)), scores(study, ROWS))


def estimated(rows, seed):
    """The chances are known, and the group is drawn from them."""
    rng = np.random.default_rng(seed)
    chance, risk = rng.beta(0.7, 1.3, rows), rng.normal(size=rows)
    area = 3 * chance + 0.5 * rng.normal(size=rows)
    fraud = rng.random(rows) < 1 / (1 + np.exp(3.5 - 1.5 * risk - 2 * chance))
    frame = pd.DataFrame({"risk": risk, "area": area, "p_a": chance, "p_b": 1 - chance})
    return frame.assign(fraud=fraud * 1), np.where(rng.random(rows) < chance, "a", "b")


def test_the_ratio_of_estimated_groups_is_unbiased_and_hard_groups_are_not():
    rows, truth = estimated(400_000, 0)
    rows = rows.assign(flag=rows.risk + rows.area / 2 > 2.3, hard=rows.p_a > 0.5)
    (found,) = fedfair.audit(rows, label="fraud", flag="flag", group=["race~p_a,p_b", "hard"])[
        "models"
    ].values()
    true = false_positive_rate_ratio(rows.fraud, rows.flag, sensitive_features=truth)
    assert found["groupings"]["race~p_a,p_b"]["fpr_ratio"] == pytest.approx(true, abs=0.015)
    assert found["groupings"]["hard"]["fpr_ratio"] < true - 0.1


def test_estimated_groups_are_steered_and_their_chances_are_no_inputs():
    (rows, _), (new, truth) = estimated(80_000, 1), estimated(150_000, 2)
    plain, fair = federated(rows, group="race~p_a,p_b", fairness="none,reweight").runs
    new = new.assign(race=truth)
    assert (
        fresh_ratio(plain.fitted, "race", new) < 0.6 < 0.8 < fresh_ratio(fair.fitted, "race", new)
    )
    assert fair.fitted.features == ["area", "risk"]


def test_columns_that_are_no_chances_are_refused():
    with pytest.raises(FedfairError, match="chances"):
        federated(estimated(2000, 0)[0], group="race~p_a,area")
