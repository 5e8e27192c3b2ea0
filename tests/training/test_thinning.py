"""Where negatives abound, trees learn from a share of them, and every figure counts them all."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair.data.sites import open_site
from fedfair.federation.questions import alone
from fedfair.options import Options
from fedfair.schema import thinning
from fedfair.schema.thinning import Thinning
from fedfair.training.setup import set_up

OPTIONS = {"label": "fraud", "group": "sex", "time": "month"}
INPUTS = ["a", "b", "c", "flag"]


@pytest.fixture(autouse=True)
def few_are_enough(monkeypatch):
    monkeypatch.setattr(thinning, "_LEAST", 5000)


def payments(count, seed=0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(count, 3)), columns=["a", "b", "c"])
    rows["flag"] = (rng.random(count) < 0.0005).astype(int)
    odds = -5.8 + rows.a + rows.b * (rows.c > 0) + 8 * rows.flag
    return rows.assign(
        b=rows.b.mask(rng.random(count) < 0.1),
        sex=rng.choice(["f", "m"], count),
        month=rng.integers(0, 5, count),
        fraud=(odds + rng.logistic(size=count) > 0).astype(int),
    )


def prepared(rows):
    options = Options.of(**OPTIONS)
    return alone(set_up(options), open_site("one", rows, options))[0].prepared


def test_the_model_is_as_good_as_xgboost_on_all_rows_and_its_figures_are_exact():
    rows, new = payments(200_000), payments(200_000, 1)
    assert prepared(rows).thinning.steps[0] >= 8
    one, many = (
        fedfair.simulate(rows, arms="federated", fairness="none", **OPTIONS, **sites)
        for sites in ({"clients": 1}, {"clients": 14, "partition": "dirichlet:0.5"})
    )
    assert one.model.files() == many.model.files()
    assert one.data["missing"]["b"] == pytest.approx(0.1, abs=0.01)
    test, train = rows[rows.month == 4], rows[rows.month < 4]
    assert one.runs[0].test["auc"] == pytest.approx(
        roc_auc_score(test.fraud, one.model.predict_proba(test)[:, 1])
    )
    stock = xgboost.XGBClassifier(n_estimators=60, max_depth=3, learning_rate=0.15)
    theirs = stock.fit(train[INPUTS], train.fraud).predict_proba(new[INPUTS])[:, 1]
    ours = one.model.score(new)
    assert roc_auc_score(new.fraud, ours.score) > roc_auc_score(new.fraud, theirs) - 0.01
    assert ours.score.mean() == pytest.approx(new.fraud.mean(), rel=0.2)
    assert ours.flag[new.fraud == 0].mean() == pytest.approx(0.05, abs=0.007)
    # Too few negatives have this flag to give it a bin, but every positive is kept.
    assert ours.flag[new["flag"] == 1].mean() > 0.9


def test_equal_rows_are_not_thinned_as_if_they_were_many():
    rows = payments(200_000)
    coarse = rows.assign(**{name: (rows[name] * 30).round() for name in "ac"}, b=rows.b > 0)
    assert prepared(coarse).thinning.steps[0] < prepared(rows).thinning.steps[0] / 4


def test_the_rarer_label_is_kept_whichever_it_is():
    assert Thinning.of(np.array([900, 10**6]), 1, None).steps == (1, 111)
    assert not Thinning.of(np.array([10**6, 200_000]), 1, None).thins


@pytest.mark.parametrize("rows_each", [1, 30])
def test_a_rare_telling_flag_is_learnt_though_its_rows_start_with_no_hessian(rows_each):
    rng, count = np.random.default_rng(0), 200_000
    rows = pd.DataFrame({"a": rng.normal(size=count), "stolen": rng.random(count) < 0.003})
    rows["fraud"] = -7.5 + rows.a + 5.5 * rows.stolen + rng.logistic(size=count) > 0
    if rows_each > 1:
        rows["customer_id"] = rng.integers(count // rows_each, size=count)
    with pytest.MonkeyPatch.context() as unthinned:
        unthinned.setattr(thinning, "_LEAST", count)
        model = fedfair.simulate(rows, label="fraud", arms="federated").model
    assert model.predict(rows[rows.stolen], accept_drift=True).mean() > 0.9
