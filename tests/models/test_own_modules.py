import copy

import numpy as np
import pytest
import torch
from torch import nn

import fedfair
from tests.models.test_nets import NEW, ROWS, scores, trained

INPUTS = 5


def layers(inputs=INPUTS, outputs=1):
    middle = nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.1)
    return nn.Sequential(nn.Linear(inputs, 32), *middle, nn.Linear(32, outputs))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "make",
    [
        layers,
        lambda: layers,
        lambda: layers(outputs=2).append(nn.Softmax(1)),
        lambda: nn.Sequential(nn.LazyLinear(32), nn.ReLU(), nn.Linear(32, 1), nn.Sigmoid()),
    ],
    ids=["module", "function", "two outputs", "lazy"],
)
def test_it_is_trained_saved_and_loaded(make, tmp_path):
    run = trained(model=make(), rounds=30)
    assert run.model == "own" and run.test["auc"] > 0.8
    run.fitted.save(tmp_path / "model")
    loaded = fedfair.load(tmp_path / "model", module=make())
    assert (loaded.predict_proba(NEW)[:, 1] == scores(run)).all()


def test_the_users_module_and_generator_are_untouched_and_the_seed_decides():
    module = layers()
    before, generator = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    first = trained(model=module, rounds=3)
    assert all((module.state_dict()[name] == tensor).all() for name, tensor in before.items())
    assert (torch.get_rng_state() == generator).all()
    torch.manual_seed(1)
    assert (scores(trained(model=module, rounds=3)) == scores(first)).all()


def test_frozen_layers_and_batch_statistics_stay_as_they_came():
    module = layers()
    module[0].requires_grad_(False)
    net = trained(model=module, rounds=5).fitted.scorer
    tensors, given = net.network.tensors(net.weights), module.state_dict()
    moved = {name for name, tensor in tensors.items() if (tensor != given[name].numpy()).any()}
    assert moved == {"1.weight", "1.bias", "4.weight", "4.bias"}


def test_a_pretrained_module_starts_where_it_was():
    net, module = trained(model=layers(), rounds=30).fitted.scorer, layers()
    tensors = net.network.tensors(net.weights)
    module.load_state_dict({name: torch.tensor(t) for name, t in tensors.items()}, strict=False)
    assert trained(model=module, rounds=1).test["auc"] > 0.8
    assert trained(model=layers(), rounds=1).test["auc"] < 0.75


def test_it_runs_beside_other_families_and_in_every_arm():
    module = layers()
    study = fedfair.simulate(
        ROWS, label="y", model=["logistic", module], fairness="none", rounds=2, clients=2
    )
    done = [(run.arm, run.model) for run in study.runs]
    assert not any(run.skipped for run in study.runs if run.arm != "xgboost")
    assert done.count(("local", "own")) == 2 and ("centralized", "logistic") in done
    for name, model in ("logistic", "logistic"), ("own", module):
        beside = study.runs[done.index(("federated", name))]
        assert (scores(beside) == scores(trained(model=model, rounds=2, clients=2))).all()


class Broken(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs) * np.nan


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (layers(inputs=3), "by 5 inputs"),
        (layers(outputs=3), "gives 3 outputs"),
        (lambda inputs: "a net", "not str"),
        (layers().requires_grad_(False), "no parameter"),
        (Broken(INPUTS, 1), "NaN"),
        ("own", "from Python"),
    ],
)
def test_a_module_that_cannot_work_is_refused(model, message):
    with pytest.raises(fedfair.FedfairError, match=message):
        trained(model=model)


def test_loading_needs_the_same_module(tmp_path):
    trained(model=layers(), rounds=1).fitted.save(tmp_path / "model")
    with pytest.raises(fedfair.FedfairError, match="module=your_module"):
        fedfair.load(tmp_path / "model")
    with pytest.raises(fedfair.FedfairError, match="do not fit"):
        fedfair.load(tmp_path / "model", module=nn.Linear(INPUTS, 1))
