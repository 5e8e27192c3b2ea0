"""Weights and amounts, against copies of rows, unsampled rows and scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair.data.sites import open_site
from fedfair.metrics.confusion import RATES
from fedfair.options import Options
from fedfair.schema.rows import rows_at
from tests.deployment.folders import edit
from tests.privacy.consortium import Consortium
from tests.samples import applicants, federated

NEW = applicants(30_000, 1)
QUICK = {"rounds": 10, "clients": 1}


def sampled(rows, seed=0):
    """One negative in ten."""
    kept = rows[(rows.fraud == 1) | (np.random.default_rng(seed).random(len(rows)) < 0.1)]
    return kept.assign(w=np.where(kept.fraud == 1, 1, 10))


@pytest.fixture(scope="module")
def judged():
    """A study whose test rows weigh 1 or 3, and those rows."""
    test = NEW[:4000].assign(w=np.where(NEW.age[:4000] > 60, 3, 1))
    train = applicants(3000).assign(w=1.5)
    return federated(train, test=test, weight="w", amount="amount", **QUICK), test


def test_a_weight_of_three_gives_the_rates_of_three_copies(judged):
    study, test = judged
    (run,), copies = study.runs, test.loc[test.index.repeat(test.w)].drop(columns="w")
    for figures, how in (run.test["frozen"], {}), (run.test, {"fpr": 0.05}):
        (copied,) = fedfair.audit(copies, model=study.model, **how)["models"].values()
        (audited,) = fedfair.audit(test, model=study.model, **how)["models"].values()
        (plain,) = fedfair.audit(test, model=study.model, weight="none", **how)["models"].values()
        for name, group in copied["groupings"]["sex"]["groups"].items():
            for key in *RATES, "rows", "false_positives":
                for ours in figures, audited:
                    assert ours["groupings"]["sex"]["groups"][name][key] == pytest.approx(
                        group[key]
                    )
        assert plain["overall"]["tpr"] != pytest.approx(figures["tpr"])
    scores = study.model.predict_proba(test)[:, 1]
    assert run.test["auc"] == pytest.approx(roc_auc_score(test.fraud, scores, sample_weight=test.w))
    assert "w" not in study.model.features and "amount" in study.model.features


@pytest.mark.parametrize("weight", [1e-5, 3, 1e6])
def test_intervals_and_floors_count_real_customers(judged, weight):
    rows = NEW[:3000].assign(sex=lambda f: f.sex.where(f.index >= 8, "X"), w=weight)
    weighted, plain = (
        next(
            iter(
                fedfair.audit(rows, model=judged[0].model, group="sex", weight=name)[
                    "models"
                ].values()
            )
        )
        for name in ("w", "none")
    )
    for key in "tpr_interval", "fpr_interval":
        assert weighted["overall"][key] == pytest.approx(plain["overall"][key], abs=1e-4)
    ours, theirs = (one["groupings"]["sex"] for one in (weighted, plain))
    assert ours["fpr_ratio_interval"] == pytest.approx(theirs["fpr_ratio_interval"], abs=1e-3)
    assert ours["groups"]["X"]["fpr"] is None and weighted["overall"]["customers"] == 3000


def test_the_amount_caught_and_its_interval_are_those_of_a_bootstrap(judged):
    study, test = judged
    frauds = test[test.fraud == 1]
    stake = (frauds.amount * frauds.w).to_numpy()
    caught = stake * study.model.predict(frauds, accept_drift=True)
    frozen = study.runs[0].test["frozen"]
    assert frozen["amount_caught"] == pytest.approx(caught.sum() / stake.sum(), abs=1e-3)
    draws = np.random.default_rng(0).integers(len(frauds), size=(1000, len(frauds)))
    spread = np.std(caught[draws].sum(axis=1) / stake[draws].sum(axis=1))
    assert np.ptp(frozen["amount_caught_interval"]) == pytest.approx(4 * spread, rel=0.35)


def fpr_and_mean(model):
    scored = model.score(NEW, accept_drift=True)
    return scored.flag[NEW.fraud == 0].mean(), scored.score.mean()


def test_sampled_negatives_give_the_fpr_and_the_scores_of_unsampled_rows():
    rows = sampled(applicants(50_000))
    arms = {"arms": "federated,private,adapted", "epsilon": 8, "clients": 1}
    study = federated(rows, weight="w", model="xgboost,logistic", rounds=15, **arms)
    for run in study.runs:
        fpr, mean = fpr_and_mean(run.fitted)
        assert fpr == pytest.approx(0.05, abs=0.025), run.arm  # On 650 negatives.
        assert mean == pytest.approx(NEW.fraud.mean(), abs=0.03), run.arm
        assert run.test["precision"] == pytest.approx(study.runs[0].test["precision"], abs=0.12)
    assert fpr_and_mean(federated(rows, drop="w", **QUICK).model)[1] > 2 * NEW.fraud.mean()


@pytest.mark.parametrize(
    "how",
    [
        {"rounds": 10},
        {"model": "forest", "depth": 3},
        {"model": "logistic", "rounds": 20},
        {"arms": "private", "epsilon": 30, "rounds": 20},
        {"arms": "private", "epsilon": 30, "rounds": 20, "model": "logistic"},
        {"rounds": 10, "resample": "undersample"},
    ],
    ids=str,
)
def test_heavy_rows_decide_what_is_learnt(how):
    """Most rows say that a high `x` is safe, and the few heavy ones that it is risky."""
    rng = np.random.default_rng(0)
    x, heavy = rng.normal(size=5000), rng.random(5000) < 0.3
    fraud = rng.logistic(size=5000) < np.where(heavy, 2 * x, -2 * x) - 1
    rows = pd.DataFrame({"fraud": fraud, "x": x, "w": np.where(heavy, 20, 1)})
    for role, risky in ("weight", True), ("drop", False):
        model = federated(rows, group=None, clients=1, **{role: "w"}, **how).model
        low, high = (model.score_one({"x": at})["score"] for at in (-1.5, 1.5))
        assert (high > low) == risky


def test_weighted_trees_do_not_depend_on_the_sites_and_no_leaf_is_a_few_heavy_rows():
    rows = applicants(2500).assign(w=lambda f: np.where(f.index % 50, 1.3, 400.7))
    one, three = (federated(rows, weight="w", clients=n, rounds=6).model for n in (1, 3))
    assert one.files() == three.files()
    train = rows_at(open_site("", rows, Options(label="fraud")), one.schema).positions["train"]
    booster = xgboost.Booster(model_file=bytearray(one.files()["xgboost.json"]))
    leaves = booster.predict(xgboost.DMatrix(one.transform(rows.iloc[train])), pred_leaf=True)
    assert min(np.unique(tree, return_counts=True)[1].min() for tree in leaves.T) >= 10


def test_groups_are_steered_by_their_weighted_rates():
    """Among men, the negatives with a high `risk` are sampled 1 in 4."""
    rows = applicants(30_000, 2)
    thinned = (rows.sex == "M") & (rows.fraud == 0) & (rows.risk > 0.3)
    rows = rows.assign(w=np.where(thinned, 4, 1))[~thinned | (rows.index % 4 == 0)]
    model = federated(rows, weight="w", fairness="reweight", **QUICK).model
    negatives = NEW[NEW.fraud == 0]
    rates = pd.Series(model.predict(negatives), negatives.index).groupby(negatives.sex).mean()
    assert rates.min() / rates.max() > 0.65
    assert rates.mean() == pytest.approx(0.05, abs=0.015)


def test_the_estimator_takes_sample_weights():
    rows, inputs = sampled(applicants(15_000)), ["risk", "tenure"]
    fitted = fedfair.FairClassifier(clients=1, options={"rounds": 10})
    fitted.fit(rows[inputs], rows.fraud, sample_weight=rows.w)
    assert fitted.predict_proba(NEW[inputs])[:, 1].mean() == pytest.approx(
        NEW.fraud.mean(), abs=0.04
    )


def test_a_deployed_site_caps_weights_and_amounts_and_keeps_the_controls(tmp_path):
    frames = [
        applicants(2500, seed).assign(w=8, amount=lambda f: np.where(f.risk > 1, 900, 90))
        for seed in range(3)
    ]
    consortium = Consortium(tmp_path, frames)
    for site in consortium.sites:
        edit(site.path / "policy.toml", "max_weight = 1000", "max_weight = 2")
        edit(site.path / "policy.toml", "max_amount = 1000000", "max_amount = 90")
    flags = "--weight w --amount amount --monotone age:down --rounds 6 --epsilon 8 --fairness none"
    results = consortium.train(*flags.split(), "--alert-rate", "0.2")
    frozen = results["runs"][0]["test"]["frozen"]
    assert frozen["rows"] == pytest.approx(2 * 0.2 * 7500, rel=0.2)
    assert frozen["amount_caught"] == pytest.approx(frozen["tpr"], abs=0.12)
    assert frozen["selection_rate"] == pytest.approx(0.2, abs=0.06)
    (own,) = consortium.sites[0].path.glob("runs/*/site-model/model.json")
    assert json.loads(own.read_text())["controls"] == {"monotone": ["age:down"], "rounds": 6}


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, -1], {"weight": "w"}, "is negative in some rows"),
        ([1, None], {"weight": "w"}, "is empty in some rows"),
        ([0, 0], {"weight": "w"}, "Not enough data"),
        ([1, np.inf], {"weight": "w"}, "'w'"),
        (["a", "b"], {"weight": "w"}, "plain numbers"),
        ([1, 2], {"weight": "w", "keep": "w"}, "can be no input"),
        ([1, 2], {"weight": "fraud"}, "is the label"),
        ([1, 2], {"amount": "ww"}, "Did you mean"),
        ([1, -2], {"amount": "w"}, "is negative in some rows"),
    ],
)
def test_bad_weights_and_amounts_are_refused(values, options, message):
    with pytest.raises(fedfair.FedfairError, match=message):
        federated(applicants(400).assign(w=values * 200), clients=1, **options)
