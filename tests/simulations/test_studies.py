import sys

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import false_positive_rate_ratio
from sklearn.metrics import recall_score, roc_auc_score

import fedfair
from fedfair.fairness import METHODS
from simulations import (
    defaults,
    fairness_methods,
    many_sites,
    own_models,
    peers,
    reliability,
    three_companies,
)
from simulations.peer_methods.frontier import rates, tpr_when_fair
from simulations.peer_methods.rows import Rows
from simulations.studies import Split, parser_for, records, splits, summary
from tests.oracles import figures, xgboost_auc
from tests.samples import applicants


@pytest.fixture
def quick(tmp_path, is_drawn):
    def run(study, *arguments):
        name = study.__name__.removeprefix("simulations.")
        study.main(["--quick", "--out", str(tmp_path), *arguments])
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        table = pd.read_csv(tmp_path / f"{name}.csv")
        assert is_drawn(table.tpr)
        return table

    return run


def quick_splits(*arguments):
    return list(splits(parser_for("", ["base"]).parse_args(["--quick", *arguments])))


def assert_oracles_figures(table, runs, data="base"):
    """Each row of the table has the figures of its run's model on the study's test rows."""
    (split,) = quick_splits("--data", data)
    test = split.test
    for row, run in zip(table.itertuples(), runs, strict=True):
        expected = figures(run.fitted, test, test.label, test.customer_age >= 50)
        assert (row.tpr, row.fpr_ratio, row.auc) == pytest.approx([*expected.values()], abs=1e-4)


def test_three_companies_gain_by_federating(quick, trained):
    table = quick(three_companies, "--seeds", "2").set_index(["model", "arm"])
    assert table.runs.tolist() == [6, 2, 2] * 2
    tests = [split.test for split in quick_splits("--seeds", "2")]
    for model in "xgboost", "logistic":
        auc = table.auc[model]
        assert auc.federated > auc.alone
        assert auc.federated == pytest.approx(auc.pooled, abs=0.02)
        runs = [run for run in trained if (run.model, run.arm) == (model, "federated")]
        by_seed = [
            roc_auc_score(test.label, run.fitted.predict_proba(test)[:, 1])
            for run, test in zip(runs, tests, strict=True)
        ]
        assert auc.federated == pytest.approx(np.mean(by_seed), abs=1e-4)


def test_every_fairness_method_is_measured(quick, trained):
    table = quick(fairness_methods, "--data", "II")
    assert set(table.fairness) == set(METHODS)
    ratio = table[table.model == "xgboost"].set_index("fairness").fpr_ratio
    assert ratio.thresholds > ratio.none + 0.2
    one_threshold = [run for run in trained if run.fairness != "thresholds"]
    assert_oracles_figures(table[table.fairness != "thresholds"], one_threshold, "II")


def test_trees_do_not_depend_on_the_sites(quick, trained):
    table = quick(many_sites)
    assert len(table[["sites", "partition"]].drop_duplicates()) == 4
    assert_oracles_figures(table, trained[:1] * 4)


def test_the_defaults_are_measured_beside_xgboost(quick, trained):
    table = quick(defaults, "--data", "base")
    assert table.fairness.tolist() == ["none", "reweight"]
    assert_oracles_figures(table, trained)
    (split,) = quick_splits()
    expected = xgboost_auc(split.train, split.test, "label", trained[0].fitted.features)
    assert table.xgboost_auc.tolist() == pytest.approx([expected] * 2, abs=1e-4)


def test_peers_run_or_are_named_with_the_cause(quick, trained, tmp_path, monkeypatch):
    for package in "lightgbm", "fairgbm", "nvflare", "oxonfair":
        monkeypatch.setitem(sys.modules, package, None)
    table = quick(peers)
    absent = pd.read_csv(tmp_path / "peers_not_run.csv").set_index("method").cause
    assert set(absent.index) == {
        "LightGBM, pooled",
        "FairGBM",
        "FLARE histogram XGBoost",
        "OxonFair",
    }
    assert "fairgbm" in absent["FairGBM"]
    assert set(table.method) >= {peer.title for peer in peers.PEERS.values()} - set(absent.index)
    nets = [run for run in trained if run.model == "mlp"]
    assert_oracles_figures(table[table.method == "fedfair mlp"], nets)
    (split,) = quick_splits()
    reference = xgboost_auc(split.train, split.test, "label", nets[0].fitted.features)
    auc = table.groupby("method").auc.first().dropna()
    assert auc["XGBoost, pooled"] == pytest.approx(reference, abs=0.02)
    assert auc.min() > reference - 0.13  # Flower's strategies get only a few rounds here.
    assert table.fpr[table.auc.notna()].between(0.04, 0.05).all()
    prices = pd.read_csv(tmp_path / "peers_price.csv")
    assert prices.method.tolist() == ["fedfair reweight", "ExponentiatedGradient"]


def test_each_sites_figures_are_those_of_its_own_model(quick, trained, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "oxonfair", None)
    table = quick(own_models, "--data", "base", "--peers", "pooled_xgboost", "oxon_fair")
    table = table.set_index(["method", "site"])
    (split,) = quick_splits()
    models = {run.site: run.fitted for run in trained if run.arm == "adapted"}
    saved = table.loc["fedfair adapted, saved threshold"]
    assert len(saved) >= 2
    for site, row in saved.iterrows():
        test = split.test[split.test.device_os == site]
        flags = models[f"device_os={site}"].predict(test)
        assert row.tpr == pytest.approx(recall_score(test.label, flags), abs=1e-4)
        assert row.fpr == pytest.approx(flags[test.label == 0].mean(), abs=1e-4)
        older = test.customer_age[test.label == 0] >= 50
        assert row.negatives_in_smaller_group == older.value_counts().min()
    for arm in "alone", "pooled":
        peer = table.loc[f"XGBoost tuned, {arm}"]
        assert set(peer.index) == set(saved.index)
        assert peer.fpr.between(0.04, 0.05).all()
    assert pd.read_csv(tmp_path / "own_models_not_run.csv").method.tolist() == ["OxonFair"]


def test_reliability_is_judged_on_fresh_rows(quick, trained, tmp_path):
    table = quick(reliability, "--cases", "mortgages", "adult").set_index("model")
    assert table.fpr_ratio["default"] > table.fpr_ratio["plain"] + 0.1
    models = [run.fitted for run in trained if run.fairness == "reweight"]
    ratios = [
        false_positive_rate_ratio(
            one.test.label, model.predict(one.test), sensitive_features=one.test.race
        )
        for model, one in zip(models, reliability.splits_of("mortgages", quick=True), strict=True)
    ]
    (runs,) = pd.read_csv(tmp_path / "reliability_runs.csv").itertuples()
    assert runs.lowest_ratio == pytest.approx(min(ratios), abs=1e-4)
    assert runs.reached == sum(ratio >= 0.8 for ratio in ratios)


def test_the_yardstick_pays_for_a_higher_ratio():
    rows = applicants(20_000).rename(columns={"fraud": "label"})
    rows, study = Rows.together(Split("", rows[:8000], rows[8000:], "sex", 0), quick=True)
    free, fair = (reliability.frontier(rows, 0.05, ratio) for ratio in (0, 0.95))
    assert free == pytest.approx(study.runs[0].test["tpr_at_fpr"], abs=0.04)
    assert free - 0.05 < fair < free


def test_peers_get_the_rows_that_fedfair_used():
    (split,) = quick_splits()
    study = fedfair.simulate(split.train, **split.options(), fairness="none", arms="federated")
    rows = Rows.of(split, study, peers.SITES, quick=True)
    for name, sizes in study.data["parts"].items():
        labels = getattr(rows, name).labels
        assert {"rows": len(labels), "positives": labels.sum()} == sizes
    assert sum(map(len, rows.sites)) == len(rows.train)
    np.testing.assert_array_equal(rows.test.matrix, study.model.transform(split.test))


def test_counts_are_added_up_before_a_ratio_is_taken():
    (split,) = quick_splits()
    study = fedfair.simulate(split.train, **split.options(), fairness="none", arms="federated")
    (run,) = records(split, study)
    runs = []
    for flagged in (40, 60), (60, 40):
        groups = {n: {"false_positives": k, "negatives": 1000} for n, k in enumerate(flagged)}
        runs.append(run | {"test": run["test"] | {"groupings": {"age": {"groups": groups}}}})
    assert summary(runs, ["data"]).fpr_ratio[0] == 1


def test_rates_match_scikit_learn_and_fairlearn():
    labels, groups, noise = np.random.default_rng(0).integers(2, size=(3, 500))
    flags = noise | (groups & labels) | (groups & np.roll(noise, 1))
    (tpr,), _, (quotient,) = rates(flags[None], labels, groups)
    assert tpr == pytest.approx(recall_score(labels, flags))
    ratio = false_positive_rate_ratio(labels, flags, sensitive_features=groups)
    assert quotient == pytest.approx(ratio)


@pytest.mark.parametrize(
    ("quotients", "expected"),
    [
        ([0.4, 0.7, 0.9], 0.45),
        ([1 / 0.4, 1 / 0.7, 1 / 0.9], 0.45),
        ([0.4, 0.6, 1.6], 0.48),
        ([0.9, 0.7, 0.9], 0.6),
        ([0.4, 0.6, 0.7], np.nan),
    ],
)
def test_the_frontier_is_read_where_it_first_reaches_the_ratio(quotients, expected):
    found = tpr_when_fair(np.array([0.6, 0.5, 0.4]), np.array(quotients))
    assert found == pytest.approx(expected, nan_ok=True)


def test_a_real_file_takes_the_place_of_generated_rows(tmp_path, monkeypatch, capsys):
    rows = fedfair.generate(500)
    rows.to_csv(tmp_path / "Variant I.csv", index=False)
    monkeypatch.setenv("FEDFAIR_DATA", str(tmp_path))
    real, generated = quick_splits("--data", "I", "II", "credit")
    assert (real.data, generated.data) == ("BAF I", "generated II")
    assert (len(real.train), len(real.test)) == ((rows.month < 6).sum(), (rows.month >= 6).sum())
    assert "Skipped credit" in capsys.readouterr().out


def test_earlier_output_is_kept(tmp_path):
    (tmp_path / "many_sites.csv").write_text("mine")
    with pytest.raises(SystemExit, match="--overwrite"):
        many_sites.main(["--quick", "--out", str(tmp_path)])
    assert (tmp_path / "many_sites.csv").read_text() == "mine"
