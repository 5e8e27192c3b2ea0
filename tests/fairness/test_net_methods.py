"""`adversarial`, `fairfed` and `reweight` on nets, judged by Fairlearn on new rows."""

import numpy as np
import pandas as pd
import pytest
import torch
from fairlearn.metrics import demographic_parity_ratio
from sklearn.metrics import roc_auc_score
from torch import nn

import fedfair
from fedfair.data.sites import open_site
from fedfair.fairness.adversarial import Adversary
from fedfair.fairness.fairfed import GapWeight, LocalWeights
from fedfair.models.nets.modules import sequential


def make_rows(count, seed=0, groups=2):
    """A group raises the risk, and `proxy` gives it away."""
    rng = np.random.default_rng(seed)
    group, (a, b, noise) = rng.integers(groups, size=count), rng.normal(size=(3, count))
    lift = group / (groups - 1)
    label = rng.logistic(size=count) < 1.5 * a + b + 2.5 * lift - 3
    columns = {"a": a, "b": b, "proxy": lift + 0.3 * noise, "g": group, "y": label.astype(int)}
    return pd.DataFrame(columns)


ROWS, NEW = make_rows(40_000), make_rows(40_000, seed=1)


def trained(rows=ROWS, **options):
    defaults = {"model": "mlp", "fairness": "adversarial", "arms": "federated", "clients": 2}
    return fedfair.simulate(rows, label="y", group="g", **defaults | options).runs[0]


def ratio(run, rows=NEW, constraint="fpr"):
    assert roc_auc_score(rows.y, run.fitted.predict_proba(rows)[:, 1]) > 0.8
    rows = rows[rows.y == 0] if constraint == "fpr" else rows
    flags = run.fitted.predict(rows.drop(columns="g"))
    return demographic_parity_ratio(rows.y, flags, sensitive_features=rows.g)


def test_without_the_adversary_the_bias_is_back():
    off = trained(adversary_weight=0, rounds=20)
    assert ratio(off) < 0.4
    assert off.fitted.scorer.digest == trained(fairness="none", rounds=20).fitted.scorer.digest
    assert off.history[-1]["adversary_accuracy"] > 0.57


@pytest.mark.parametrize("partition", ["iid", "by:g"])
def test_the_adversary_evens_the_false_positive_rates(partition):
    run = trained(partition=partition)
    assert ratio(run) > 0.75
    series = pd.DataFrame(run.history)
    monitors = ["parity_ratio", "adversary_loss", "adversary_accuracy", "classifier_accuracy"]
    assert series[monitors].notna().all(axis=None)
    assert not series["lambda"][:4].any() and series["lambda"].max() > 0.5
    assert series.adversary_accuracy.iloc[-1] < 0.54 < series.adversary_accuracy.max()


def test_parity_is_another_goal():
    run = trained(constraint="parity", model="logistic")
    assert ratio(run, constraint="parity") > 0.8 > ratio(run)


def test_three_groups():
    rows, new = make_rows(60_000, groups=3), make_rows(60_000, seed=1, groups=3)
    assert ratio(trained(rows, model="logistic"), new) > 0.7
    assert ratio(trained(rows, model="logistic", adversary_weight=0, rounds=10), new) < 0.4


def test_a_fixed_weight_and_the_users_own_networks():
    torch.manual_seed(0)
    adversary = nn.Sequential(nn.Linear(1, 16), nn.ReLU(), nn.Linear(16, 1))
    options = {"model": nn.Linear(3, 1), "adversary": adversary, "rounds": 40}
    run, off = (trained(adversary_weight=weight, **options) for weight in (5, 0))
    assert {entry["lambda"] for entry in run.history} == {0, 5}
    assert ratio(run) > ratio(off) + 0.2
    with pytest.raises(fedfair.FedfairError, match="gives 7 outputs"):
        trained(adversary=nn.Linear(1, 7))


def test_counts_give_the_adversary_the_gradient_of_the_rows():
    rng, adversary = np.random.default_rng(0), Adversary(3, seed=0)
    adversary.weights = rng.normal(size=adversary.network.size).astype("f4") / 4
    groups, points = rng.integers(3, size=500), rng.integers(129, size=500)
    module = sequential((1, 32, 32, 32, 3))
    nn.utils.vector_to_parameters(torch.tensor(adversary.weights), module.parameters())
    scores = torch.linspace(-10, 10, 129).sigmoid()[points, None]
    nn.functional.cross_entropy(module(scores), torch.tensor(groups)).backward()
    expected = torch.cat([parameter.grad.ravel() for parameter in module.parameters()]).numpy()

    shares, seen = np.zeros((3, 129)), []
    np.add.at(shares, (groups, points), 1 / 500)
    adversary._adam.step = lambda gradient: seen.append(gradient) or 0
    adversary.learn(shares, steps=1, rate=0)
    assert seen[0] == pytest.approx(expected, abs=1e-5)


def test_reweight_steers_a_net():
    assert ratio(trained(fairness="reweight")) > 0.75


def test_fairfed_lessens_the_bias():
    run = trained(fairness="fairfed", model="logistic", clients=5)
    assert ratio(run) > 0.6 > 0.4 > ratio(trained(fairness="none", model="logistic", clients=5))
    assert run.history[-1]["mean_gap"] > 0


def test_a_site_weighs_itself_by_its_gap():
    model = trained(fairness="none", model="logistic", rounds=10).fitted
    site, net = open_site("all", ROWS), model.scorer
    part = model.dataset.part(site, "train")
    flags = pd.Series(net.margins(part) >= 0)[part.labels == 0]
    bias = flags.groupby(part.group(0)[part.labels == 0]).mean().diff().iloc[1]
    fields = {
        "part": "train",
        "groups": (1, 0),
        "grouping": 0,
        "labels": (True, False),
        "threshold": 0,
    }
    site_weight = GapWeight(bias=bias, mean_gap=0.02, beta=10, **fields)
    assert site_weight.factor(site, model.dataset, net)[0] == pytest.approx(1.2)
    assert site_weight.but(bias=bias + 0.05).factor(site, model.dataset, net)[0] == pytest.approx(
        0.7
    )
    assert site_weight.factor(open_site("one group", ROWS[ROWS.g == 0]), model.dataset, net)[0] == 1

    weights = LocalWeights(grouping=0).weights(part)
    rates = [np.average(part.labels, weights=weights * (part.group(0) == g)) for g in (0, 1)]
    assert rates == pytest.approx([part.labels.mean()] * 2, rel=1e-4)
