import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio, false_positive_rate_ratio
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, log_loss, recall_score, roc_auc_score

from fedfair.evaluation.snapshot import LOG_ODDS, Snapshot
from fedfair.metrics.curve import Curve
from tests.oracles import best_point
from tests.samples import applicants, federated, scores


@settings(max_examples=100)
@given(st.integers(0, 10**6), st.integers(1, 30), st.sampled_from([0.01, 0.05, 0.3]))
def test_a_curve_of_counts_equals_scikit_learns_even_with_ties(seed, distinct, target):
    rng = np.random.default_rng(seed)
    labels, score = np.append([0, 1], rng.integers(2, size=198)), rng.integers(distinct, size=200)
    curve = Curve(np.array([np.bincount(score[labels == y], minlength=distinct) for y in (0, 1)]))
    rates = curve.flagged[:, curve.cut(target)] / curve.flagged[:, 0]
    assert tuple(rates) == best_point(labels, score, target)[:2]
    assert curve.auc() == pytest.approx(roc_auc_score(labels, score), abs=1e-12)


@pytest.mark.parametrize("target", [0.05, 0.2])
def test_reported_figures_equal_those_of_the_pooled_scores(target):
    test = applicants(5000, seed=1)
    study = federated(
        applicants(),
        test=test,
        clients=7,
        partition="dirichlet:0.3",
        fpr=target,
        group=["sex", "age:30,50"],
    )
    figures, score = study.runs[0].test, scores(study, test)
    fpr, tpr, threshold = best_point(test.fraud, score, target)
    assert (figures["rows"], figures["fpr"], figures["tpr_at_fpr"]) == (5000, fpr, tpr)
    assert figures["auc"] == pytest.approx(roc_auc_score(test.fraud, score), abs=1e-12)
    bands = pd.cut(test.age, [0, 30, 50, 200], right=False).astype(str)
    for reported, flags in (
        (figures, score >= threshold),
        (figures["frozen"], study.model.predict(test)),
    ):
        for spec, groups in ("sex", test.sex), ("age:30,50", bands):
            ratios, known = reported["groupings"][spec], {"sensitive_features": groups}
            assert ratios["fpr_ratio"] == pytest.approx(
                false_positive_rate_ratio(test.fraud, flags, **known)
            )
            assert ratios["parity_ratio"] == pytest.approx(
                demographic_parity_ratio(test.fraud, flags, **known)
            )
    assert figures["frozen"]["tpr"] == recall_score(test.fraud, study.model.predict(test))
    right = pd.Series((score >= 0.5) == test.fraud)
    assert figures["accuracy"] == accuracy_score(test.fraud, score >= 0.5)
    worst = min(right.groupby(groups).mean().min() for groups in (test.sex, bands))
    assert figures["worst_group_accuracy"] == pytest.approx(worst)
    assert study.runs[0].validation["frozen"]["fpr"] <= target


def test_each_round_reports_the_global_figures():
    run = federated(applicants(30_000), clients=4, partition="by:sex").runs[0]
    kept = run.history[run.details["kept_round"] - 1]
    for name, tolerance in ("auc", 1e-3), ("tpr_at_fpr", 0.02), ("fpr_ratio", 0.08):
        assert kept[name] == pytest.approx(run.validation[name], abs=tolerance)


def test_calibration_recovers_a_known_distortion():
    rng = np.random.default_rng(0)
    cells = rng.normal(900, 80, 200_000).astype(int)
    chances = 1 / (1 + np.exp(-(1.7 * LOG_ODDS[cells] + 0.5)))
    labels = rng.random(len(cells)) < chances
    counts = np.array([[np.bincount(cells[labels == y], minlength=len(LOG_ODDS)) for y in (0, 1)]])
    snapshot = Snapshot(counts)
    assert snapshot.calibration == pytest.approx((1.7, 0.5), abs=0.04)
    assert snapshot.loss(1.7, 0.5) == pytest.approx(log_loss(labels, chances))


def test_equal_scores_flag_nobody_and_give_no_ratio():
    rows = applicants()[["fraud", "sex"]].assign(constant=1)
    figures = federated(rows).runs[0].test
    assert (figures["tpr_at_fpr"], figures["fpr"], figures["auc"]) == (0, 0, 0.5)
    assert (figures["fpr_ratio"], figures["no_ratio_because"]) == (None, "nobody was flagged")
    assert not federated(rows).model.predict(rows).any()


def test_small_and_missing_groups_are_listed_but_stay_out_of_the_ratio():
    rows = applicants(8000)
    rows.loc[:99, "sex"], rows.loc[100:199, "sex"] = "X", None
    figures = federated(rows).runs[0].test
    groups = figures["groupings"]["sex"]["groups"]
    assert {name for name, group in groups.items() if group["fpr"] is None} == {"X", "(missing)"}
    assert figures["fpr_ratio"] == groups["F"]["fpr"] / groups["M"]["fpr"]
    assert sum(group["rows"] for group in groups.values()) == figures["rows"]


def test_the_same_test_rows_ten_times_give_the_same_rates():
    rows, test = applicants(), applicants(2000, seed=1)
    once, tenfold = (federated(rows, test=pd.concat([test] * n)).runs[0].test for n in (1, 10))
    for name in ("auc", "tpr_at_fpr", "fpr_ratio"):
        assert once[name] == pytest.approx(tenfold[name])
