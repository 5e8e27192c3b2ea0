import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import fedfair
from fedfair.data.sites import open_site
from fedfair.federation.in_process import InProcessGrid
from fedfair.federation.wire import decode, encode
from fedfair.models.nets.dense import Dense
from fedfair.models.nets.modules import sequential
from fedfair.models.scorer import MARGIN_UNIT, SCORES, grid_steps
from fedfair.training.nets import aggregation
from fedfair.training.nets.local import TakeSteps
from tests.oracles import logistic_auc

FAMILIES = ["logistic", "mlp", "resnet", "ft-transformer"]


def make_rows(count, seed=0):
    """The label has a linear part, a product, a category and a telling gap."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, count))
    kind, gap = rng.choice(["x", "y", "z"], count), rng.random(count) < 0.2
    log_odds = a + 2 * b * c + (kind == "y") + gap - 2.5
    label = (rng.logistic(size=count) < log_odds).astype(int)
    d = np.where(gap, np.nan, rng.normal(size=count))
    return pd.DataFrame({"a": np.exp(2 * a), "b": b, "c": c, "d": d, "kind": kind, "y": label})


ROWS, NEW = make_rows(4000), make_rows(3000, seed=1)


def trained(rows=ROWS, **options):
    options = {"model": "mlp", "fairness": "none", "arms": "federated"} | options
    return fedfair.simulate(rows, label="y", **options).runs[0]


def scores(run, rows=NEW):
    return run.fitted.predict_proba(rows)[:, 1]


def pooled_auc(estimator):
    def inputs(rows):
        rows = rows.assign(a=np.log(rows.a) / 2, d=rows.d.fillna(0), gap=rows.d.isna())
        return pd.get_dummies(rows.drop(columns="y"))

    return roc_auc_score(
        NEW.y, estimator.fit(inputs(ROWS), ROWS.y).predict_proba(inputs(NEW))[:, 1]
    )


@pytest.fixture(scope="module")
def runs():
    return {
        family: trained(model=family, clients=4, partition="dirichlet:0.5", rounds=40)
        for family in FAMILIES
    }


@pytest.fixture(scope="module")
def mlp_auc():
    return pooled_auc(MLPClassifier((64, 32), tol=1e-3, random_state=0))


def test_logistic_matches_scikit_learn(runs):
    auc = roc_auc_score(NEW.y, scores(runs["logistic"]))
    assert auc == pytest.approx(pooled_auc(LogisticRegression()), abs=0.01)


@pytest.mark.parametrize("family", FAMILIES[1:])
def test_deep_nets_near_scikit_learns_mlp_in_few_rounds(runs, mlp_auc, family):
    assert mlp_auc > pooled_auc(LogisticRegression()) + 0.05
    assert roc_auc_score(NEW.y, scores(runs[family])) > mlp_auc - 0.03


@pytest.mark.parametrize("name", ["fedavg", "fedprox"])
def test_averaging_learns(mlp_auc, name):
    assert roc_auc_score(NEW.y, scores(trained(aggregation=name))) > mlp_auc - 0.02


def test_defaults_work_at_one_percent_and_stop_early():
    rows = fedfair.generate(60_000)
    run = fedfair.simulate(rows, model="mlp", fairness="none", arms="federated").runs[0]
    train, test = rows[rows.month < 6], rows[rows.month >= 6]
    assert run.test["auc"] > logistic_auc(train, test, "fraud_bool", run.fitted.features) - 0.02
    assert run.details["kept_round"] < len(run.history) < 100
    kept = run.history[run.details["kept_round"] - 1]
    for name, tolerance in ("auc", 1e-3), ("tpr_at_fpr", 0.02), ("fpr_ratio", 0.03):
        assert kept[name] == pytest.approx(run.validation[name], abs=tolerance)
    assert kept["auc"] > run.history[0]["auc"] + 0.05
    assert scores(run, rows).mean() == pytest.approx(rows.fraud_bool.mean(), rel=0.3)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_score_is_the_same_saved_alone_and_in_evaluation(runs, family, tmp_path):
    model = runs[family].fitted
    model.save(tmp_path / "model")
    assert {path.suffix for path in (tmp_path / "model").iterdir()} - {".html"} == {
        ".json",
        ".safetensors",
    }
    loaded, together = fedfair.load(tmp_path / "model"), scores(runs[family])
    assert (loaded.predict_proba(NEW)[:, 1] == together).all()
    assert [loaded.predict_proba(NEW[i : i + 1])[0, 1] for i in range(5)] == list(together[:5])
    part = model.dataset.part(open_site("one", ROWS), "test")
    evaluated = SCORES[grid_steps(model.scorer.margins(part))]
    assert (evaluated == loaded.scorer.scores(part.matrix, model.encoding)).all()
    assert roc_auc_score(part.labels, evaluated) == pytest.approx(runs[family].test["auc"])


def test_stock_torch_gives_the_saved_mlps_scores(runs, tmp_path):
    model = runs["mlp"].fitted
    model.save(tmp_path / "model")
    tensors = load_file(tmp_path / "model" / "net.safetensors")
    settings = json.loads((tmp_path / "model" / "net.json").read_text())
    scaling = model.scorer.scaling
    inputs = scaling.inputs(scaling.scaled(model.transform(NEW)), np.arange(len(NEW)), np.float32)
    module = sequential((inputs.shape[1], 64, 32, 1))
    module.load_state_dict({k: torch.tensor(v) for k, v in tensors.items() if "/" not in k})
    log_odds = settings["slope"] * module(torch.tensor(inputs))[:, 0] + settings["offset"]
    assert log_odds.sigmoid().detach().numpy() == pytest.approx(scores(runs["mlp"]), abs=1e-4)


def test_the_numpy_gradient_is_autograds():
    rng, dense = np.random.default_rng(0), Dense(7, 9, 5, 2)
    weights, inputs = (rng.normal(size=size).astype("f4") for size in (dense.size, (20, 7)))
    with dense.training(0, "cpu") as ours, dense.training(0, "cpu:0") as torchs:
        expected = torchs(weights, inputs, np.tanh)
        assert ours(weights, inputs, np.tanh) == pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    "options",
    [{"model": "mlp", "aggregation": "fedprox"}, {"model": "resnet", "scaling": "standard"}],
)
def test_order_names_threads_and_restarts_change_nothing(options, monkeypatch):
    sites = {"a": ROWS[:500], "b": ROWS[500:3000], "c": ROWS[3000:]}
    first = trained(sites, rounds=3, **options).fitted.scorer
    assert trained(sites, rounds=3, seed=1, **options).fitted.scorer.digest != first.digest

    pull, answer = InProcessGrid.pull_messages, TakeSteps.answer
    monkeypatch.setattr(InProcessGrid, "pull_messages", lambda *a: list(pull(*a))[::-1])
    monkeypatch.setattr(TakeSteps, "answer", lambda self, site: site.forget() or answer(self, site))
    shuffled = {name * 2: sites[name].sample(frac=1, random_state=0) for name in "cab"}
    with threadpool_limits(2):
        assert trained(shuffled, rounds=3, **options).fitted.scorer.digest == first.digest


def test_one_step_of_fedadam_is_the_pooled_step():
    def gap(**options):
        one = trained(clients=1, rounds=5, **options)
        many = trained(clients=8, partition="dirichlet:0.2", rounds=5, **options)
        return np.abs(scores(one) - scores(many)).max()

    assert gap() < 1e-3 < 0.02 < gap(aggregation="fedavg")


@pytest.fixture
def question(runs):
    model = runs["mlp"].fitted
    fields = {"chances": (1, 1), "label_weights": (1e-4, 1e-3), "prior": 0, "rate": 0.2}
    return TakeSteps(dataset=model.dataset, net=model.scorer, salt=0, steps=16, **fields)


def test_fedprox_keeps_a_site_near_the_shared_weights(question):
    site = open_site("one", ROWS)
    free, held = (question.but(proximal=mu).answer(site)["change"] for mu in (0, 2))
    assert np.linalg.norm(held) < 0.8 * np.linalg.norm(free)


def test_a_site_with_no_training_row_changes_nothing(question):
    reply = question.but(chances=(0, 0)).answer(open_site("one", ROWS))
    assert not reply["change"].any() and not reply["share"].any()


def test_malformed_questions_are_refused(question):
    scaling = question.net.scaling
    for value, field, bad in [
        (question, "steps", 10**9),
        (question, "rate", np.nan),
        (question.net, "weights", np.zeros(3, np.float32)),
        (scaling, "categories", scaling.categories + 10**12),
        (scaling, "levels", scaling.levels[:, :3]),
    ]:
        assert decode(encode(value)).digest == value.digest
        with pytest.raises(fedfair.FedfairError, match="malformed"):
            decode(encode(value.model_copy(update={field: bad})))


@pytest.mark.parametrize(("rate", "cause"), [(1e10, "fixed-point range"), (1e30, "NaN")])
def test_a_diverging_run_stops_and_saves_nothing(rate, cause, monkeypatch, tmp_path):
    monkeypatch.setattr(aggregation, "_AVERAGED_RATE", rate)
    with pytest.raises(fedfair.FedfairError, match=cause):
        trained(aggregation="fedavg", local_steps=3, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("family", FAMILIES[:3])
def test_a_map_of_the_hidden_layer_folds_into_the_net(runs, family):
    model, rng = runs[family].fitted, np.random.default_rng(0)
    net, part = model.scorer, model.dataset.part(open_site("one", ROWS), "test")
    hidden = net.hidden(part)
    size = hidden.shape[1]
    matrix, shift = rng.normal(size=(size, size)) / size, rng.normal(size=size) / size
    moved = (net.with_hidden_map(matrix, shift).margins(part) - net.margins(part)) / MARGIN_UNIT
    assert moved == pytest.approx((hidden @ matrix + shift - hidden) @ net.head, abs=1e-3)


@pytest.mark.parametrize("device", ["cuda:63", "abacus"])
@pytest.mark.parametrize("family", ["mlp", "resnet"])
def test_an_absent_device_is_named(family, device):
    with pytest.raises(fedfair.FedfairError, match=f"--device '{device}'.*Choose among cpu"):
        trained(model=family, device=device)


def test_a_damaged_or_newer_file_is_named(runs, tmp_path):
    model = runs["logistic"].fitted
    files = model.scorer.files(model.encoding)
    newer = files["net.json"].replace(b'"format": 1', b'"format": 99')
    with pytest.raises(fedfair.FedfairError, match=r"net\.json has format 99"):
        model.scorer.from_files(files | {"net.json": newer}, tmp_path, None)
    model.save(tmp_path / "model")
    shutil.copy(tmp_path / "model" / "net.json", tmp_path / "model" / "net.safetensors")
    with pytest.raises(fedfair.FedfairError, match=r"damaged.*net\.safetensors"):
        fedfair.load(tmp_path / "model")


def test_an_mlp_is_served_without_torch(runs, tmp_path):
    runs["mlp"].fitted.save(tmp_path / "model")
    NEW[:5].to_csv(tmp_path / "rows.csv", index=False)
    code = "import fedfair, sys; fedfair.load('model').predict('rows.csv'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert "fedfair.models.nets.net" in modules and "torch" not in modules
