import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from fairlearn.metrics import MetricFrame, false_positive_rate
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn

from fedfair import FairClassifier, FedfairError
from tests.fairness.test_net_methods import NEW, ROWS

INPUTS = ["a", "b", "proxy"]
FEW = ROWS[:2000]


@parametrize_with_checks(
    [FairClassifier(), FairClassifier("logistic", clients=1)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "floors and priors count real rows"
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def fprs(flags):
    frame = MetricFrame(
        metrics=false_positive_rate, y_true=NEW.y, y_pred=flags, sensitive_features=NEW.g
    )
    return frame.overall, frame.ratio()


def test_it_is_fair_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), FairClassifier("logistic"))
    pipeline.fit(ROWS[INPUTS], ROWS.y, fairclassifier__sensitive_features=ROWS.g)
    overall, ratio = fprs(pipeline.predict(NEW[INPUTS]))
    assert overall == pytest.approx(0.05, abs=0.012) and ratio > 0.75
    plain = FairClassifier("logistic", fpr=0.1).fit(ROWS[INPUTS], ROWS.y)
    overall, ratio = fprs(plain.predict(NEW[INPUTS]))
    assert overall == pytest.approx(0.1, abs=0.015) and ratio < 0.5


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_it_in_cross_validation(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        results = cross_validate(
            FairClassifier(),
            FEW[INPUTS],
            FEW.y,
            params={"sensitive_features": FEW.g},
            cv=2,
            scoring="roc_auc",
            return_estimator=True,
            error_score="raise",
        )
    blind = cross_val_score(LogisticRegression(), FEW[["a", "b"]], FEW.y, cv=2, scoring="roc_auc")
    assert results["test_score"].mean() == pytest.approx(blind.mean(), abs=0.03)
    assert {fitted.model_.recipe.fairness for fitted in results["estimator"]} == {"reweight"}


def test_frames_with_categories_gaps_and_any_names():
    rng = np.random.default_rng(0)
    kind = pd.Series(rng.choice(["x", "y", None], 600), dtype="category")
    amount = pd.array(np.where(rng.random(600) < 0.3, None, rng.integers(9, size=600)), "Int64")
    rows = pd.DataFrame({"kind": kind, "id": amount, "KIND": rng.choice(["p", "q"], 600)})
    labels = np.where((kind == "x") | pd.isna(amount), "fraud", "clean")
    assert cross_val_score(FairClassifier("mlp"), rows, labels, cv=2).min() > 0.98
    rows = rows.drop(columns="KIND")
    assert FairClassifier().fit(rows, labels).model_.features == ["id", "kind"]


def test_thresholds_take_several_group_columns_at_decision_time():
    def groups(rows):
        return pd.DataFrame({"g": rows.g, "side": rows.b > 0})

    fitted = FairClassifier("logistic", fairness="thresholds")
    fitted.fit(ROWS[INPUTS], ROWS.y, sensitive_features=groups(ROWS))
    assert fprs(fitted.predict(NEW[INPUTS], sensitive_features=groups(NEW)))[1] > 0.7
    with pytest.raises(FedfairError, match="sensitive_features"):
        fitted.predict(NEW[INPUTS])


def test_an_own_module_survives_cloning_and_pickling(monkeypatch):
    estimator = clone(FairClassifier(nn.Linear(3, 1), options={"rounds": 3}))
    expected = estimator.fit(FEW[INPUTS], FEW.y).predict_proba(FEW[INPUTS])
    stored = pickle.dumps(estimator)
    monkeypatch.setattr("fedfair.models.nets.own._KEPT", {})  # As in a new process.
    assert (pickle.loads(stored).predict_proba(FEW[INPUTS]) == expected).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"fairness": "adversarial", "model": "mlp"}, "sensitive_features"),
        ({"model": "mlp,logistic"}, "one model"),
        ({"model": "svm"}, "Choose among"),
        ({"options": {"seed": 1}}, "cannot set seed"),
    ],
)
def test_bad_parameters_are_explained(parameters, message):
    with pytest.raises(FedfairError, match=message):
        FairClassifier(**parameters).fit(FEW[INPUTS], FEW.y)


@pytest.mark.parametrize("model", ["xgboost", "logistic"])
def test_feature_importances_are_those_of_shuffling_each_column(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(6000, 3)), columns=["noise", "strong", "weak"])
    X = X.assign(kind=rng.choice(["a", "b"], len(X)), note=[f"n{row}" for row in X.index])
    y = 2 * X.strong + 0.5 * X.weak + 2 * (X.kind == "a") + rng.logistic(size=len(X)) > 2
    classifier = FairClassifier(model, clients=1)
    assert not hasattr(classifier, "feature_importances_")
    shares = classifier.fit(X, y).feature_importances_
    own = classifier.decision_function(X)
    shuffled = (X.assign(**{name: np.roll(X[name], 1)}) for name in X)
    moved = np.array([np.abs(classifier.decision_function(one) - own).mean() for one in shuffled])
    assert shares == pytest.approx(moved / moved.sum(), abs=0.03)
    assert X.columns[np.argsort(-shares)].tolist() == ["strong", "kind", "weak", "noise", "note"]
