"""Depth, rate, L2, rounds and monotone inputs, read from the saved trees and their scores."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fedfair
from fedfair.data.table import Table
from fedfair.options.controls import Controls
from fedfair.training.trees.ordering import in_order
from tests.oracles import xgboost_auc
from tests.samples import applicants, federated

SIGNS = {"wave": 1, "tenure": 1, "debt": -1}
MONOTONE = ["wave:up", "tenure:up", "debt:down"]


def wavy(rows, seed):
    """The truth runs against each constraint somewhere, and `tenure` gives the group away."""
    rng = np.random.default_rng(seed)
    wave, debt, other, proxy = rng.normal(size=(4, rows))
    sex = rng.integers(2, size=rows)
    log_odds = -2.2 + wave + np.sin(3 * wave) - debt + 1.2 * debt * (other > 0.5) + other + sex
    return pd.DataFrame(
        {
            "fraud": (rng.logistic(size=rows) < log_odds).astype(int),
            "wave": np.where(rng.random(rows) < 0.05, np.nan, wave),
            "debt": np.where(rng.random(rows) < 0.05, np.nan, debt),
            "other": other,
            "proxy": proxy + sex,
            "tenure": rng.normal(size=rows) + 2 * sex,
            "sex": np.array(["F", "M"])[sex],
        }
    )


ROWS, NEW = wavy(9000, 0), wavy(20_000, 1)


def models_of(folder, **controls):
    arms = {"fairness": "reweight", "arms": "federated,private", "epsilon": 8, "clients": 1}
    study = federated(ROWS, rounds=12, **arms, **controls)
    models = {run.arm: run.fitted for run in study.runs}
    models["forest"] = federated(ROWS[:2000], model="forest", depth=4, clients=1, **controls).model
    for name in "federated", "private":
        models[name].save(folder / name)
        own = wavy(2500, 2).assign(own=lambda f: f.fraud + np.sin(np.arange(len(f))) * 2)
        adapted = fedfair.adapt(folder / name, own)
        assert adapted["site"]["kept"] != "shared"
        models[f"adapted {name}"] = adapted.model
    return models


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    return models_of(tmp_path_factory.mktemp("held"), monotone=MONOTONE)


def wrong_moves(model, rows, name, values):
    swept = rows.loc[rows.index.repeat(len(values))].assign(own=0.5)
    swept[name] = np.tile(np.sort(values), len(rows))
    scores = model.score_inputs(model.encoding.encoded_inputs(Table(swept, "")))
    return int((SIGNS[name] * np.diff(scores.reshape(len(rows), -1)) < 0).sum())


@settings(max_examples=8, deadline=None)
@given(
    seed=st.integers(0, 2**32 - 1),
    name=st.sampled_from(list(SIGNS)),
    more=st.lists(st.floats(-1e6, 1e6), max_size=5),
)
def test_no_score_moves_the_wrong_way(held, seed, name, more):
    rng = np.random.default_rng(seed)
    rows = NEW.sample(40, random_state=rng).apply(rng.permutation).infer_objects()
    for kind, model in held.items():
        assert not wrong_moves(model, rows, name, [*rng.normal(0, 2, 60), *more]), kind


def test_without_the_option_scores_do(held):
    study = federated(ROWS[:4000], arms="federated,private", epsilon=16, clients=1, rounds=12)
    forgetful = held["federated"].but(controls=Controls())
    adapted = fedfair.adapt(forgetful, wavy(12_000, 2)).model
    for model in *(run.fitted for run in study.runs), adapted:
        assert wrong_moves(model, NEW[:40], "wave", np.linspace(-3, 3, 60))


def test_monotone_trees_are_steered(held):
    negatives = NEW[NEW.fraud == 0]

    def ratio(model):
        rates = pd.Series(model.predict(negatives)).groupby(negatives.sex.to_numpy()).mean()
        return rates.min() / rates.max()

    plain = federated(ROWS, monotone=MONOTONE, clients=1, rounds=12).model
    assert ratio(held["federated"]) > ratio(plain) + 0.08


def test_they_are_as_accurate_as_xgboosts():
    study = federated(
        ROWS, test=NEW, clients=1, monotone=dict(zip(SIGNS, ["up", "up", "down"], strict=True))
    )
    inputs, fitted = list(ROWS.columns[1:-1]), ROWS.sample(frac=0.8, random_state=0)
    theirs = xgboost_auc(fitted, NEW, "fraud", inputs, monotone_constraints=SIGNS)
    assert study.runs[0].test["auc"] > theirs - 0.003


def test_leaves_that_no_row_moves_between_are_left_alone():
    # The root splits on the monotone input 0, and both its children on input 1 at the same cut.
    splits = np.array([[[0, 5, 0], [1, 3, 0], [1, 3, 0]]], np.int16)
    signs, weights = np.array([1, 0]), np.array([[1.0, 1, 3, 1]])
    assert in_order(splits, np.array([[0.0, 5, 1, 6]]), weights, signs).tolist() == [[0, 5, 1, 6]]
    pooled = in_order(splits, np.array([[4.0, 5, 0, 6]]), weights, signs)
    assert pooled[0] == pytest.approx([1, 5, 1, 6])


def saved_trees(model):
    booster = json.loads(model.files()["xgboost.json"])["learner"]["gradient_booster"]
    return booster["model"]["trees"]


def depth_of(tree, node=0):
    children = tree["left_children"][node], tree["right_children"][node]
    return 0 if children[0] < 0 else 1 + max(depth_of(tree, child) for child in children)


@pytest.mark.parametrize(
    ("depth", "arms"), [(1, "private,xgboost"), (2, "federated,private,adapted")]
)
def test_no_tree_of_any_arm_is_deeper(depth, arms):
    how = {"fairness": "reweight", "epsilon": 16, "clients": 1, "rounds": 8}
    study = federated(ROWS[:4000], depth=depth, arms=arms, **how)
    for run in study.runs:
        assert max(map(depth_of, saved_trees(run.fitted))) == depth, run.arm
        assert run.test["auc"] > 0.75, run.arm


def test_the_rate_and_the_penalty_shrink_the_leaves_and_rounds_bound_the_trees():
    rows = ROWS[:3000]
    for arm in "federated", "private":
        how = {"arms": arm, "clients": 1, "rounds": 4}
        how |= {"epsilon": 50} if arm == "private" else {}
        usual, slow, stiff = (
            federated(rows, **how, **more) for more in ({}, {"learning_rate": 0.001}, {"l2": 1e7})
        )
        spread = [np.std(one.model.predict_proba(rows)[:, 1]) for one in (usual, slow, stiff)]
        assert max(spread[1:]) < spread[0] / 2, arm
        assert usual.runs[0].rounds < 30
        assert len(saved_trees(usual.model)) <= 1 + 4 * 8


def test_a_high_rate_does_not_overshoot():
    usual, fast = (
        federated(ROWS, test=NEW, learning_rate=rate, clients=1).runs[0] for rate in (None, 1)
    )
    assert fast.test["auc"] > usual.test["auc"] - 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": "risk"}, "COL:up or COL:down"),
        ({"monotone": "rsik:up"}, "Did you mean 'risk'"),
        ({"monotone": "channel:up"}, "have no order"),
        ({"monotone": "sex:up"}, "is no input"),
        ({"monotone": ["risk:up", "RISK:down"]}, "both up and down"),
        ({"monotone": "risk:up", "model": "xgboost,mlp"}, "cannot hold for --model mlp"),
        ({"monotone": "risk:up", "fairness": "nullspace"}, "mixes each input"),
        ({"depth": 9}, "less than or equal to 8"),
        ({"depth": 2, "model": "mlp"}, "--depth applies only"),
        ({"l2": 2, "model": "forest"}, "--l2 applies only"),
        ({"rounds": 2, "model": "forest"}, "--rounds applies only"),
    ],
)
def test_what_cannot_hold_is_refused(options, message):
    with pytest.raises(fedfair.FedfairError, match=message):
        federated(applicants(300), clients=1, **options)
