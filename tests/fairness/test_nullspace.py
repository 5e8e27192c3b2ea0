import json

import numpy as np
import pandas as pd
import pytest
import torch
import xgboost
from concept_erasure import LeaceEraser
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fedfair
from fedfair import FedfairError, NullspaceProjection
from tests.oracles import logistic_auc
from tests.samples import applicants, federated, scores

ROWS, FRESH = applicants(8000), applicants(6000, seed=1)


def embeddings(rows=3000, groups=2, width=12, seed=0):
    """Correlated coordinates of very different sizes, away from 0, and shifted by the group."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    group = rng.integers(groups, size=rows)
    vectors = rng.normal(size=(rows, width)) + fixed.normal(size=(groups, width))[group] / 2
    return (vectors @ fixed.normal(size=(width, width)) + 5) * np.logspace(-1, 1, width), group


def linear_probe(vectors, group):
    half = len(vectors) // 2
    probe = make_pipeline(StandardScaler(), LogisticRegression()).fit(vectors[:half], group[:half])
    return roc_auc_score(group[half:], probe.decision_function(vectors[half:]))


@pytest.fixture(scope="module")
def trees():
    return federated(ROWS, fairness="none,nullspace")


@pytest.mark.parametrize("groups", [2, 4])
def test_federated_leace_equals_concept_erasure_on_the_pooled_rows(groups):
    vectors, group = embeddings(groups=groups)
    oracle = LeaceEraser.fit(torch.tensor(vectors), torch.tensor(np.eye(groups)[group]))
    expected = oracle(torch.tensor(vectors)).numpy()
    shares = np.array_split(np.argsort(group), 5)  # Most sites have one group only.
    fitted = NullspaceProjection().fit_sites((vectors[at], group[at]) for at in shares)
    np.testing.assert_allclose(fitted.transform(vectors), expected, rtol=0, atol=1e-6)
    np.testing.assert_allclose(vectors @ fitted.matrix_ + fitted.offset_, expected, atol=1e-6)
    np.testing.assert_array_equal(fitted.matrix_, NullspaceProjection().fit(vectors, group).matrix_)
    assert fitted.n_removed_ == groups - 1
    one_site = NullspaceProjection().fit(vectors[:600], group[:600])
    assert np.abs(one_site.transform(vectors) - expected).max() > 0.1


@pytest.mark.parametrize("eraser", ["leace", "inlp"])
def test_a_linear_probe_is_at_chance_on_new_vectors(eraser):
    fitted = NullspaceProjection(eraser).fit(*embeddings(20_000, width=30))
    vectors, group = embeddings(6000, width=30, seed=1)
    assert linear_probe(vectors, group) > 0.9
    assert linear_probe(fitted.transform(vectors), group) == pytest.approx(0.5, abs=0.04)


def test_inlp_is_an_orthogonal_projection_and_changes_more_than_leace():
    vectors, group = embeddings()
    inlp, leace = (NullspaceProjection(name).fit(vectors, group) for name in ("inlp", "leace"))
    np.testing.assert_allclose(inlp.matrix_, inlp.matrix_.T @ inlp.matrix_, atol=1e-9)
    moved = [np.square(one.transform(vectors) - vectors).mean() for one in (leace, inlp)]
    assert moved[0] < moved[1]


def test_it_is_a_scikit_learn_transformer():
    check_estimator(NullspaceProjection(), on_skip=None)
    vectors, group = embeddings()
    frame, label = pd.DataFrame(vectors).add_prefix("e"), vectors[:, 0] > vectors[:, 0].mean()
    pipeline = make_pipeline(NullspaceProjection().set_output(transform="pandas"), StandardScaler())
    pipeline.fit(frame, label, nullspaceprojection__sensitive_features=np.array(["F", "M"])[group])
    assert np.ptp(pipeline[0].transform(frame).groupby(group).mean(), axis=0).max() < 1e-6


@pytest.mark.parametrize(
    ("eraser", "group", "message"),
    [
        ("leace", np.zeros(3000), "needs from 2"),
        ("leace", np.arange(3000.0), "cut a number into bands"),
        ("pca", np.arange(3000) % 2, "'leace' or 'inlp'"),
    ],
)
def test_bad_input_is_named(eraser, group, message):
    with pytest.raises(FedfairError, match=message):
        NullspaceProjection(eraser).fit(embeddings()[0], group)


def test_projected_inputs_hide_the_group_from_a_linear_probe_at_little_cost(trees):
    plain, projected = trees.runs
    assert linear_probe(np.nan_to_num(plain.fitted.transform(FRESH)), FRESH.sex) > 0.9
    assert linear_probe(projected.fitted.transform(FRESH), FRESH.sex) < 0.54
    assert projected.test["auc"] > plain.test["auc"] - 0.03
    probes = projected.details["probes"]
    assert min(probes["before"].values()) > 0.9
    assert probes["after"]["linear"] == pytest.approx(0.5, abs=0.05)
    assert projected.notes[0].startswith("LEACE removed 1 of 5 dimensions of the inputs")


def test_the_nonlinear_probe_finds_what_the_linear_one_cannot():
    rows = ROWS.assign(tenure=np.random.default_rng(0).normal(0, np.where(ROWS.sex == "F", 1, 6)))
    after = federated(rows, fairness="nullspace").runs[0].details["probes"]["after"]
    assert after["linear"] < 0.56
    assert after["nonlinear"] > 0.8


def test_a_nearly_constant_input_does_not_spell_out_what_was_removed():
    rows = ROWS.assign(rare=np.isin(ROWS.index, ROWS.index[ROWS.sex == "F"][:14]).astype(int))
    model = federated(rows, fairness="nullspace").model
    assert linear_probe(model.transform(FRESH.assign(rare=0)), FRESH.sex) < 0.54


def test_the_model_does_not_depend_on_the_partition(trees):
    other = federated(ROWS[::-1], fairness="nullspace", clients=2, partition="by:sex").runs[0]
    assert other.details == trees.runs[1].details
    np.testing.assert_array_equal(
        other.fitted.predict_proba(FRESH), trees.runs[1].fitted.predict_proba(FRESH)
    )


def test_the_saved_model_scores_alike_in_stock_xgboost_and_row_by_row(trees, tmp_path):
    model = trees.runs[1].fitted
    model.save(tmp_path / "model")
    loaded, expected = fedfair.load(tmp_path / "model"), model.predict_proba(FRESH)[:, 1]
    stock = xgboost.Booster(model_file=tmp_path / "model" / "xgboost.json")
    np.testing.assert_array_equal(stock.inplace_predict(loaded.transform(FRESH)), expected)
    np.testing.assert_array_equal(loaded.transform(FRESH[7:8])[0], model.transform(FRESH)[7])

    path = tmp_path / "model" / "model.json"
    manifest = json.loads(path.read_text())
    manifest["encoding"]["transform"]["eraser"]["mean"].pop()
    path.write_text(json.dumps(manifest))
    with pytest.raises(FedfairError, match=r"model\.json"):
        fedfair.load(tmp_path / "model")


@pytest.mark.parametrize(("model", "layer"), [("mlp", None), ("logistic", "inputs")])
def test_a_net_gives_the_groups_equal_mean_log_odds(model, layer):
    plain, projected = federated(ROWS, model=model, fairness="none,nullspace", layer=layer).runs

    def gap(run):
        score = run.fitted.predict_proba(FRESH)[:, 1]
        return np.ptp(pd.Series(np.log(score / (1 - score))).groupby(FRESH.sex).mean())

    assert gap(projected) < 0.1 < 0.5 < gap(plain)
    assert projected.details["projection"]["layer"] == (layer or "hidden")
    assert projected.fitted.predict_proba(FRESH)[:, 1].mean() == pytest.approx(
        FRESH.fraud.mean(), abs=0.03
    )


def test_it_follows_resampling_and_leaves_out_a_tiny_group():
    rows = ROWS.assign(sex=ROWS.sex.where(ROWS.index >= 4))
    study = federated(rows, fairness="nullspace", resample="smote", eraser="inlp")
    assert linear_probe(study.model.transform(FRESH), FRESH.sex) < 0.56
    best_without = logistic_auc(ROWS, FRESH, "fraud", ["risk", "amount", "channel"])
    assert roc_auc_score(FRESH.fraud, scores(study, FRESH)) > best_without - 0.02
    assert federated(rows, fairness="nullspace").runs[0].details["projection"]["removed"] == 1


def test_with_one_group_nothing_is_projected():
    rows = ROWS[:2000].assign(sex="F")
    study = federated(rows, fairness="nullspace")
    assert study.runs[0].notes[0].startswith("Nothing was projected")
    np.testing.assert_array_equal(scores(study, FRESH), scores(federated(rows), FRESH))


def test_on_real_data_the_probe_is_at_chance_and_the_trees_lose_little(real_data):
    options = {"label": "SeriousDlqin2yrs", "group": "age>=50", "fairness": "none,nullspace"}
    plain, projected = federated(real_data / "credit.csv.gz", **options).runs
    assert projected.test["auc"] > plain.test["auc"] - 0.03
    assert projected.details["probes"]["after"]["linear"] == pytest.approx(0.5, abs=0.04)
