import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from fedfair.data.sure_format import read_sure
from fedfair.fairness.sure.search import Search, z_scores
from fedfair.models.nets.dense import Dense
from fedfair.training.nets.trainer import TUNINGS
from tests.samples import applicants, federated, scores


def with_a_pocket(rows=12_000):
    """The label follows `risk`, except for large amounts on the web, where it is a coin toss."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "risk": rng.normal(size=rows),
            "amount": rng.integers(0, 6000, rows) * 1.0,
            "channel": rng.choice(["app", "branch", "web"], rows),
            "sex": rng.choice(["F", "M"], rows),
        }
    )
    pocket = (frame.amount >= 4000) & (frame.channel == "web")
    return frame.assign(fraud=np.where(pocket, rng.random(rows) < 0.5, frame.risk > 1)), pocket


def matching(rows, conditions):
    inside = pd.Series(True, rows.index)
    for one in conditions:
        values = rows[one["column"]]
        if "missing" in one:
            inside &= values.isna()
        elif "among" in one:
            inside &= values.isin([name for name in one["among"] if name])
        else:
            low = -np.inf if one["at_least"] is None else one["at_least"]
            inside &= (values >= low) & (
                values < (np.inf if one["below"] is None else one["below"])
            )
    return inside


@pytest.mark.parametrize("model", ["xgboost", "mlp"])
def test_the_rules_find_a_planted_pocket_in_the_datas_own_units(model):
    rows, pocket = with_a_pocket()
    study = federated(
        rows,
        group=None,
        drop="sex",
        model=model,
        fairness="sure",
        rounds=None if model == "xgboost" else 60,
    )
    (run,) = study.runs
    rule = next(r for r in run.details["rules"] if "channel in ('web'" in r["rule"])
    inside = matching(rows, rule["conditions"])
    assert "amount >= " in rule["rule"]
    assert pocket[inside].mean() > 0.9
    training_share = study.data["parts"]["train"]["rows"] / len(rows)
    assert rule["rows"] == pytest.approx(training_share * inside.sum(), rel=0.1)
    assert rule["error_rate"] > 0.3 > 0.1 > rule["overall_error_rate"]
    assert run.details["rules"][0]["rule"] in run.notes[0]
    json.dumps(run.details)


def test_missing_values_can_be_a_rule():
    rows, pocket = with_a_pocket(6000)
    rows = rows.assign(amount=rows.amount.mask(pocket))
    rules = federated(rows, fairness="sure").runs[0].details["rules"]
    assert any("amount is missing" in rule["rule"] for rule in rules)


@pytest.mark.parametrize("model", ["xgboost", "mlp"])
def test_the_group_column_changes_nothing_but_the_report(model):
    rows, options = applicants(4000), {"model": model, "rounds": None if model == "xgboost" else 30}
    grouped = federated(rows, fairness="sure", **options)
    blind = federated(rows.drop(columns="sex"), group=None, fairness="sure", **options)
    np.testing.assert_array_equal(scores(grouped, rows), scores(blind, rows))
    assert grouped.runs[0].details["rules"] == blind.runs[0].details["rules"] != []
    assert (scores(grouped, rows) != scores(federated(rows, **options), rows)).any()


def test_trees_and_rules_do_not_depend_on_the_partition():
    rows = applicants(4000)
    one, five = (federated(rows, fairness="sure", clients=clients) for clients in (1, 5))
    np.testing.assert_array_equal(scores(one, rows), scores(five, rows))
    assert one.runs[0].details == five.runs[0].details


def test_a_net_counts_a_sample_of_large_data_and_scales_the_rows_up(monkeypatch):
    monkeypatch.setattr("fedfair.fairness.sure.method._ROWS_FOR_NETS", 4000)
    rows, _ = with_a_pocket()
    study = federated(rows, model="logistic", fairness="sure", rounds=20)
    rule, share = study.runs[0].details["rules"][0], study.data["parts"]["train"]["rows"] / 12_000
    assert rule["rows"] == pytest.approx(share * matching(rows, rule["conditions"]).sum(), rel=0.2)


def test_z_is_that_of_the_test_for_two_proportions():
    cell, total = np.array([40, 25]), np.array([900, 200])
    expected = chi2_contingency([cell, total - cell], correction=False).statistic
    assert z_scores(cell, total) == pytest.approx(np.sqrt(expected))


@pytest.mark.parametrize(("rows", "errors", "boxes"), [(30, 30, 1), (29, 29, 0), (100, 10, 0)])
def test_a_box_needs_thirty_rows_and_more_than_its_share_of_errors(rows, errors, boxes):
    counts = np.zeros((1, 1, 65, 2), np.int64)
    counts[0, 0, 1:11], counts[0, 0, 0] = (90, 10), (rows - errors, errors)
    search = Search()
    search.advance(counts)
    assert [one.box for one in search.found] == [((0, 0, 0),)] * boxes


def test_with_no_errors_nothing_is_weighted():
    rows = applicants(3000)[["sex", "age"]].assign(fraud=lambda rows: rows.age >= 53)
    (run,) = federated(rows.assign(age=rows.age // 53), fairness="sure").runs
    assert run.details["rules"] == []
    assert run.notes[0].startswith("No region")


def with_stripes(rows, seed):
    """A noisy linear rule, and two small groups, far out, whose labels run in slanted stripes."""
    rng = np.random.default_rng(seed)
    group = rng.choice(3, rows, p=[0.84, 0.08, 0.08])
    points = rng.normal(size=(rows, 2)) * np.array([0.7, 0.5, 0.5])[group, None]
    points += np.array([[0, 0], [-2, 1.6], [1.5, -2]])[group]
    linear = (points.sum(axis=1) > 0) ^ (rng.random(rows) < 0.1)
    labels = np.where(group == 0, linear, np.floor(points @ [1.5, 1.1]) % 2).astype(int)
    return pd.DataFrame(points, columns=["a", "b"]).assign(fraud=labels, sex=group)


def worst_groups(data, **options):
    study = federated(data, model="mlp", fairness="sure", **options)
    return np.array([run.test["worst_group_accuracy"] for run in study.runs])


def test_the_mlp_learns_small_striped_groups_by_its_start_steps_and_decay(monkeypatch):
    rows, options = with_stripes(3000, 0), {"test": with_stripes(6000, 1), "seeds": 3}
    assert worst_groups(rows, **options).mean() > 0.8
    monkeypatch.setattr(Dense, "initial_for_rows", Dense.initial)
    monkeypatch.setattr(Dense, "later_layers", lambda _: [])
    monkeypatch.setitem(TUNINGS, "mlp", TUNINGS["mlp"]._replace(inputs=1))
    assert worst_groups(rows, **options).mean() < 0.76


@pytest.mark.parametrize("rounds", [None, 200])
def test_but_for_its_boxes_sure_trains_as_the_plain_net_does(rounds, monkeypatch):
    monkeypatch.setattr("fedfair.fairness.sure.search.MIN_Z", np.inf)
    study = federated(with_stripes(3000, 0), model="mlp", fairness="none,sure", rounds=rounds)
    plain, sure = study.runs
    assert sure.history == plain.history
    assert sure.fitted.scorer.digest == plain.fitted.scorer.digest


@pytest.mark.parametrize(("form", "clients"), [("npz", 3), ("csv", 3), ("frames", 1)])
def test_the_mlp_learns_the_small_groups_of_the_published_example(
    real_data, tmp_path, form, clients
):
    path = real_data / "sure_example.npz"
    example = read_sure(path)
    example.train.to_csv(tmp_path / "train.csv", index=False)
    example.test.to_csv(tmp_path / "test.csv", index=False)
    data, test = {
        "npz": (path, None),
        "csv": (tmp_path / "train.csv", tmp_path / "test.csv"),
        "frames": (example.train, example.test),
    }[form]
    worst = worst_groups(data, test=test, label="y", group=example.groups, clients=clients, seeds=5)
    # The aim is a mean of 0.78. A processor's rounding reshuffles a net's runs as another seed
    # would, so the mean of five is allowed two standard errors, at a spread of 0.02.
    assert worst.mean() >= 0.78 - 2 * 0.02 / np.sqrt(len(worst))
    assert worst.std(ddof=1) <= 0.03
