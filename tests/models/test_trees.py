import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair.data.sites import open_site
from fedfair.models.scorer import SCORES, grid_steps
from fedfair.training.trees import histograms
from tests.oracles import xgboost_auc
from tests.samples import applicants, federated, scores

NEW = applicants(3000, seed=99)


@settings(max_examples=8)
@given(
    seed=st.integers(0, 1000),
    partition=st.sampled_from(["dirichlet:0.1", "dirichlet:1", "by:age"]),
    model=st.sampled_from(["xgboost", "xgboost", "forest"]),
    fairness=st.sampled_from(["none", "reweight"]),
)
def test_twenty_skewed_sites_give_the_scores_of_one(seed, partition, model, fairness):
    rows = applicants(2500, seed)
    options = {"seed": seed, "model": model, "fairness": fairness, "keep": "age"}
    one = federated(rows, clients=1, **options)
    shuffled = rows.sample(frac=1, random_state=seed).iloc[:, ::-1]
    twenty = federated(shuffled, clients=20, partition=partition, **options)
    assert np.array_equal(scores(one, NEW), scores(twenty, NEW))
    assert one.runs[0].test == twenty.runs[0].test
    assert twenty.runs[0].rounds <= 73


def test_exactness_holds_when_rows_are_sampled_and_threaded_but_not_for_other_rows():
    rows = applicants(90_000)
    one, five = federated(rows, clients=1), federated(rows[::-1], clients=5)
    assert np.array_equal(scores(one, NEW), scores(five, NEW))
    assert not np.array_equal(scores(one, NEW), scores(federated(rows[100:], clients=1), NEW))


@pytest.mark.parametrize(
    ("arm", "model"), [("federated", "xgboost"), ("federated", "forest"), ("xgboost", "xgboost")]
)
def test_stock_xgboost_gives_the_scores_that_the_sites_counted(tmp_path, arm, model):
    rows = applicants()
    study = federated(rows, test=NEW, arms=arm, model=model, fairness="reweight")
    study.model.save(tmp_path / "model")
    loaded = fedfair.load(tmp_path / "model")
    booster = xgboost.Booster(model_file=tmp_path / "model" / "xgboost.json")
    served = booster.predict(xgboost.DMatrix(loaded.transform(NEW)))
    assert np.array_equal(served, loaded.predict_proba(NEW)[:, 1])

    part = study.model.dataset.part(open_site("site", rows, test=NEW), "test")
    counted = SCORES[grid_steps(study.model.scorer.margins(part))]
    np.testing.assert_allclose(served, counted, rtol=3e-7)
    assert served.mean() == pytest.approx(NEW.fraud.mean(), abs=0.03)


def test_the_export_holds_no_gains_and_no_tiny_leaves(tmp_path):
    federated(applicants()).model.save(tmp_path / "model")
    learner = json.loads((tmp_path / "model" / "xgboost.json").read_text())["learner"]
    trees = learner["gradient_booster"]["model"]["trees"]
    assert max(len(tree["parents"]) for tree in trees) > 7
    assert not any(any(tree["loss_changes"]) for tree in trees)
    assert min(min(tree["sum_hessian"]) for tree in trees) >= 2.5


def test_accuracy_matches_pooled_xgboost_and_a_pooled_forest():
    rows = applicants(40_000).astype({"channel": "category"})
    train, test, inputs = (
        rows[:20_000],
        rows[20_000:],
        ["risk", "tenure", "amount", "channel", "age"],
    )
    study = federated(train, test=test, model="xgboost,forest", partition="dirichlet:0.5")
    boosted, forest = (run.test["auc"] for run in study.runs)
    assert boosted > xgboost_auc(train, test, "fraud", inputs) - 0.003
    peer = RandomForestClassifier(50, min_samples_leaf=10, random_state=0)
    peer.fit(study.model.transform(train), train.fraud)
    assert (
        forest
        > roc_auc_score(test.fraud, peer.predict_proba(study.model.transform(test))[:, 1]) - 0.01
    )


def test_trees_find_an_interaction_of_two_columns():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(6000, 6)), columns=list("abcdef"))
    rows["fraud"] = (rows.a > 0) ^ (rows.b > 0)
    assert federated(rows, group=[]).runs[0].test["auc"] > 0.97


def test_training_stops_on_the_validation_rows():
    noise = applicants().assign(fraud=np.random.default_rng(1).integers(2, size=4000))
    assert len(federated(noise).runs[0].history) < 20


def test_sums_that_overflow_their_half_are_asked_for_again(monkeypatch):
    rows = applicants()
    usual = federated(rows).runs[0]
    start = histograms.Gradients.__init__

    def underestimate(self, *given):
        start(self, *given)
        self._mass /= 1000

    monkeypatch.setattr(histograms.Gradients, "__init__", underestimate)
    again = federated(rows).runs[0]
    assert again.rounds == usual.rounds + 1
    assert again.test["auc"] == pytest.approx(usual.test["auc"], abs=1e-3)


def test_trees_that_point_outside_the_features_are_refused():
    rows = applicants()
    model = federated(rows).model
    splits = model.scorer.splits.copy()
    splits[0, 0, 0] = 500
    part = model.dataset.part(open_site("site", rows), "test")
    with pytest.raises(ValueError, match="does not exist"):
        model.scorer.but(splits=splits).margins(part)
