import numpy as np
import pytest

import fedfair
from fedfair.evaluation.snapshot import LOG_ODDS, Snapshot
from fedfair.fairness.loop import RatioLoop
from fedfair.metrics.constraint import constraints_of
from tests.samples import applicants, federated, scores


@pytest.mark.parametrize(
    ("options", "groups"),
    [
        ({}, "FM"),
        ({}, "ABC"),
        ({"partition": "by:sex", "clients": 2}, "FM"),
        ({"model": "forest"}, "FM"),
        ({"arms": "xgboost"}, "FM"),
        ({"constraint": "parity"}, "FM"),
    ],
)
def test_reweighting_closes_a_gap_that_stays_without_it(options, groups):
    rows, test = (applicants(50_000, seed, groups=tuple(groups)) for seed in (0, 1))
    study = federated(rows, test=test, fairness="none,reweight", **options)
    plain, fair = study.runs
    ratio = f"{options.get('constraint', 'fpr')}_ratio"
    assert plain.test[ratio] < 0.5
    assert fair.test[ratio] >= 0.75
    assert fair.test["tpr_at_fpr"] > plain.test["tpr_at_fpr"] - 0.1
    assert study.recommended is fair
    assert len(scores(study, test.drop(columns=["sex", "fraud"]))) == len(test)


def test_the_loop_lands_near_a_lower_target():
    run = federated(applicants(60_000), fairness="reweight", target_ratio=0.6).runs[0]
    assert 0.52 < run.validation["fpr_ratio"] < 0.72


def test_a_fair_model_is_left_alone():
    plain, fair = federated(
        applicants(40_000, bias=0), fairness="none,reweight", target_ratio=0.8
    ).runs
    assert plain.test == fair.test


def test_a_target_that_is_out_of_reach_is_said_plainly():
    rows = applicants(20_000)
    rows["rank"] = rows.risk.fillna(0) + 2 * (rows.sex == "M")
    study = federated(rows[["fraud", "sex"]].assign(sign=rows["rank"] > 3.6), fairness="reweight")
    assert any("not reached" in note for note in study.runs[0].notes)
    assert study.results()["recommended"]["fair"] is False


def snapshot(*groups):
    """Each group is its negatives, and the share of them that score high."""
    counts = np.zeros((len(groups), 2, len(LOG_ODDS)), np.int64)
    for own, (negatives, share) in zip(counts, groups, strict=True):
        own[0, 900], own[0, 500] = negatives * share, negatives * (1 - share)
        own[1, 1200] = 10
    return Snapshot(counts)


def test_the_loop_comes_back_after_an_overshoot():
    loop = RatioLoop(*constraints_of(fedfair.Options(), ["g"]), 2)
    for _ in range(5):
        loop.update(snapshot((20_000, 0.02), (20_000, 0.08)))
    pushed = loop.multipliers[1]
    loop.update(snapshot((20_000, 0.07), (20_000, 0.03)))
    assert 0 < loop.multipliers[1] < pushed


@pytest.mark.parametrize(("negatives", "moves"), [(60, False), (150, False), (20_000, True)])
def test_the_loop_does_not_chase_a_small_group(negatives, moves):
    loop = RatioLoop(*constraints_of(fedfair.Options(), ["g"]), 3)
    loop.update(snapshot((20_000, 0.05), (20_000, 0.05), (negatives, 0.075)))
    assert loop.multipliers.any() == moves
