"""Each site finishes the shared model on its own rows."""

import json

import numpy as np
import pytest
import xgboost
from fairlearn.metrics import false_positive_rate, false_positive_rate_ratio
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair import Options
from fedfair.commands import main
from fedfair.data.sites import open_site
from fedfair.deployment.handover import Deliver, Receipt
from fedfair.evaluation.difference import tpr_difference
from fedfair.federation.questions import alone
from fedfair.training import federated_study
from tests.deployment.folders import edit, gathered, new_consortium
from tests.samples import applicants, federated


def bank(name, rows, seed):
    """At the odd bank the proxy runs the other way, and a column of its own tells much."""
    frame = applicants(rows, seed)
    if name == "odd":
        noise = np.random.default_rng(seed + 1).normal(size=rows)
        frame = frame.assign(tenure=2.5 - frame.tenure, bureau=frame.fraud + noise)
    return frame


SIZES = {"a": 20_000, "b": 20_000, "odd": 20_000, "tiny": 150}
BANKS = {name: bank(name, rows, seed) for seed, (name, rows) in enumerate(SIZES.items())}
NEW = bank("odd", 80_000, 9)
ROLES = {"label": "fraud", "group": "sex"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("own") / "out"


@pytest.fixture(scope="module")
def study(folder):
    return fedfair.simulate(BANKS, arms="adapted", out=folder, report=False, **ROLES)


def judged(model):
    flags = model.predict(NEW)
    return (
        roc_auc_score(NEW.fraud, model.predict_proba(NEW)[:, 1]),
        false_positive_rate_ratio(NEW.fraud, flags, sensitive_features=NEW.sex),
        false_positive_rate(NEW.fraud, flags),
    )


def test_a_sites_own_model_is_better_and_fair_to_its_own_customers(study):
    auc, ratio, fpr = judged(study.site_models["odd"])
    shared_auc, shared_ratio, _ = judged(study.model)
    assert auc > shared_auc + 0.03
    assert shared_ratio < 0.7 < 0.8 < ratio
    assert fpr == pytest.approx(0.05, abs=0.012)
    assert "bureau" in set(study.site_models["odd"].features) - set(study.model.features)


def test_a_tiny_site_keeps_the_consortiums_model_and_threshold(study):
    own, rows = study.site_models["tiny"], BANKS["a"]
    assert own.score(rows).equals(study.model.score(rows))


def test_the_results_give_each_sites_figures_and_model(study, folder):
    sites = {one["name"]: one for one in json.loads((folder / "results.json").read_text())["sites"]}
    odd = sites["odd"]
    assert odd["gain"] == pytest.approx(odd["adapted"]["tpr_at_fpr"] - odd["alone"]["tpr_at_fpr"])
    assert odd["gain_interval"][0] < odd["gain"] < odd["gain_interval"][1]
    assert odd["shared_verdict"] == "unfair" != odd["verdict"]
    model = fedfair.load(folder / odd["path"])
    booster = xgboost.Booster(model_file=folder / odd["path"] / "xgboost.json")
    expected = study.site_models["odd"].predict_proba(NEW)[:, 1]
    assert np.array_equal(booster.inplace_predict(model.transform(NEW)), expected)


def test_the_command_adapts_a_saved_model(study, folder, tmp_path):
    BANKS["odd"].to_csv(data := tmp_path / "odd.csv", index=False)
    for name, more in ("all", []), ("moved", ["--threshold-only", "--fpr", "0.1"]):
        assert main(["adapt", str(folder), str(data), "--out", str(tmp_path / name), *more]) == 0
    adapted, moved = (fedfair.load(tmp_path / name / "model") for name in ("all", "moved"))
    assert adapted.predict_proba(NEW) == pytest.approx(
        study.site_models["odd"].predict_proba(NEW), abs=0.01
    )
    assert np.array_equal(moved.predict_proba(NEW), study.model.predict_proba(NEW))
    assert judged(moved)[2] == pytest.approx(0.1, abs=0.015)


def test_a_site_without_the_group_keeps_the_consortiums_steering():
    banks = {name: applicants(15_000, seed) for seed, name in enumerate("abc")}
    banks["c"], new = banks["c"].drop(columns="sex"), applicants(80_000, 9)
    flags = fedfair.simulate(banks, arms="adapted", **ROLES).site_models["c"].predict(new)
    assert false_positive_rate_ratio(new.fraud, flags, sensitive_features=new.sex) > 0.75


def test_a_net_is_adapted_and_saved(tmp_path):
    study = fedfair.simulate(BANKS, arms="adapted", model="logistic", fairness="reweight", **ROLES)
    study.site_models["odd"].save(tmp_path / "own")
    auc, ratio, _ = judged(fedfair.load(tmp_path / "own"))
    assert auc > judged(study.model)[0] + 0.03
    assert ratio > 0.75


def test_a_few_rows_do_not_undo_what_the_consortium_learnt():
    shared, new = federated(applicants(40_000), fairness="reweight").model, applicants(60_000, 9)

    def figures(model):
        ratio = false_positive_rate_ratio(new.fraud, model.predict(new), sensitive_features=new.sex)
        return roc_auc_score(new.fraud, model.predict_proba(new)[:, 1]), ratio

    own = [figures(fedfair.adapt(shared, applicants(1700, seed)).model) for seed in range(20, 26)]
    auc, ratio = np.mean(own, axis=0)
    assert auc > figures(shared)[0] - 0.005
    assert ratio > 0.8


def test_a_site_without_the_group_adds_nothing_that_it_cannot_check():
    shared = federated(BANKS["a"], model="logistic", fairness="reweight").model
    rows = BANKS["b"].assign(area=BANKS["b"].sex == "M").drop(columns="sex")
    result = fedfair.adapt(shared, rows)
    assert np.array_equal(result.model.predict_proba(rows), shared.predict_proba(rows))
    assert any("area is no input" in note for note in result["site"]["notes"])


def test_doubtful_columns_of_a_sites_own_stay_out(study):
    rows = BANKS["odd"][:8000].assign(gender=lambda f: f.sex, refund=lambda f: 5 * f.fraud)
    result = fedfair.adapt(study.model, rows)
    assert result["site"]["extra_inputs"] == ["bureau"]
    assert study.model.for_sharing and not result.model.for_sharing


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (BANKS["a"].assign(fraud=1 - BANKS["a"].fraud), {}, "runs the other way"),
        (BANKS["a"].assign(amount=100 * BANKS["a"].amount), {}, "broken feed"),
        (BANKS["a"][:1500], {"fpr": 0.01}, "takes 1,000 negatives"),
        (BANKS["a"], {"keep": "sex"}, "settled that column"),
    ],
    ids=["label", "cents", "few rows", "idle option"],
)
def test_adapting_refuses_what_would_make_a_wrong_model(study, rows, options, message):
    with pytest.raises(fedfair.FedfairError, match=message):
        fedfair.adapt(study.model, rows, **options)


def test_adapting_takes_one_model(study):
    with pytest.raises(fedfair.FedfairError, match="one model to adapt, not 2"):
        fedfair.adapt([study.model, study.model], BANKS["a"])


def test_paired_intervals_cover_the_true_gain_and_are_narrower_than_unpaired_ones():
    rows, population = applicants(6000), applicants(400_000, 1)
    models = [federated(part, clients=1).model for part in (rows, rows[:1500])]
    models[1] = models[1].but(schema=models[0].schema)

    def gain(sample):
        site = open_site("site", rows[:10], test=sample)
        return alone(tpr_difference(*models), site)

    truth = gain(population).value
    intervals = [gain(population[at : at + 2500]).interval for at in range(0, 400_000, 2500)]
    assert 0.92 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.99
    own = federated(rows, test=population[:2500]).runs[0].test["tpr_interval"]
    assert np.ptp(intervals, axis=1).mean() < 0.8 * np.sqrt(2) * np.ptp(own)


def test_a_deployed_site_keeps_its_model_and_figures_to_itself(tmp_path, study, caplog):
    hub, sites = new_consortium(tmp_path, [BANKS[name] for name in ("a", "b", "odd")])
    edit(sites[0].path / "policy.toml", "release_figures = false", "release_figures = true")
    options = Options.of(**ROLES)
    with gathered(hub, sites, options) as consortium:
        shared = consortium.run(federated_study(options, report=False)).model
        receipts, _ = consortium.collect(Deliver(model=shared), Receipt)
    (kept,) = sites[2].path.glob("runs/*")
    assert judged(fedfair.load(kept / "site-model"))[1] > 0.8
    assert "Report for west" in (kept / "report.html").read_text("utf-8")
    assert "The shared model is unfair to this site's customers" in caplog.text
    assert [name for name, receipt in receipts.items() if receipt.comparison] == ["north"]


@pytest.mark.parametrize("model", ["xgboost", "logistic"])
def test_a_site_with_nobody_to_join_gains_nothing(model):
    rows = applicants(9000)
    rows["fraud"] |= (rows.age.between(40, 44) & (rows.risk > 0)).astype(int)  # Trees find this.
    study = federated(rows, model=model, fairness="reweight", arms="adapted", clients=1)
    (site,) = study.sites
    assert site["gain"] == 0 and site["alone"]["auc"] == site["adapted"]["auc"]
    assert (site["adapted"]["auc"] > site["shared"]["auc"]) == (model == "logistic")
