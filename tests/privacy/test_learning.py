"""The arm `private` of a simulation."""

import numpy as np
import onnxruntime
import pytest
import xgboost
from fairlearn.metrics import false_positive_rate, false_positive_rate_ratio, true_positive_rate
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair import FedfairError
from fedfair.data.sites import open_site
from fedfair.evaluation.noisy.assessment import assess_noisily
from fedfair.federation.questions import alone
from fedfair.privacy.budget import Budget
from tests.samples import applicants, federated, transactions

ROWS, NEW = applicants(30_000), applicants(100_000, 1)


def private(rows=ROWS, **options):
    return federated(rows, **{"arms": "private"} | options)


def auc(model, rows=NEW):
    return roc_auc_score(rows.fraud, model.predict_proba(rows)[:, 1])


@pytest.fixture(scope="module")
def study():
    return fedfair.simulate(ROWS, label="fraud", group="sex", arms="federated,private")


def test_it_is_nearly_as_accurate_as_exact_trees_and_worse_with_more_noise():
    exact, near, far = (
        run.fitted
        for run in (*federated(ROWS, arms="federated,private").runs, *private(epsilon=0.2).runs)
    )
    assert auc(far) < auc(near) > auc(exact) - 0.004


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"constraint": "parity"},
        {"model": "logistic"},
        {"model": "mlp", "fairness": "adversarial"},
    ],
    ids=str,
)
def test_it_is_fair_at_its_threshold(options):
    model = private(**{"fairness": "reweight"} | options).model
    flags, counted = model.predict(NEW), NEW.fraud * (model.constraint == "fpr")
    assert false_positive_rate_ratio(counted, flags, sensitive_features=NEW.sex) > 0.7
    assert false_positive_rate(NEW.fraud, flags) == pytest.approx(0.05, abs=0.01)
    assert auc(model) > 0.78


def test_it_learns_from_customers_with_many_rows():
    model = private(transactions(6000, 6)).model
    assert auc(model, transactions(20_000, 1, seed=1)) > 0.8


def test_it_stands_beside_the_exact_model_with_its_price(study):
    exact, noisy = study.recommended, study.runs[-1]
    assert (exact.arm, noisy.arm, exact.epsilon, noisy.epsilon) == ("federated", "private", None, 2)
    low, high = study.results()["privacy_price"]["cost_interval"]
    assert low < 0.01 and high < 0.06


def test_it_is_one_xgboost_file_and_an_onnx_one(study, tmp_path):
    model, rows = study.runs[-1].fitted, NEW[:2000]
    model.save(tmp_path / "model")
    booster = xgboost.Booster(model_file=tmp_path / "model" / "xgboost.json")
    assert np.array_equal(
        booster.inplace_predict(model.transform(rows)), model.predict_proba(rows)[:, 1]
    )
    assert onnxruntime.InferenceSession(fedfair.export(model, tmp_path / "model.onnx"))


def test_its_intervals_cover_with_the_noise_in_them(study):
    model, population = study.runs[-1].fitted, applicants(400_000, 2)
    flags, scores = model.predict(population), model.predict_proba(population)[:, 1]
    truth = {
        "tpr": true_positive_rate(population.fraud, flags),
        "fpr": false_positive_rate(population.fraud, flags),
        "fpr_ratio": false_positive_rate_ratio(
            population.fraud, flags, sensitive_features=population.sex
        ),
        "auc": roc_auc_score(population.fraud, scores),
    }
    covered, widths = [], []
    for seed in range(80):
        site = open_site("site", ROWS[:10], test=population[5000 * seed :][:5000])
        figures = alone(
            assess_noisily(
                model, "test", np.arange(-5, 3, 0.5).tolist(), Budget.of(1.2, 1.5, seed)
            ),
            site,
        )
        found = figures | figures["frozen"]
        ends = [found[f"{name}_interval"] or (0, 1) for name in truth]
        covered.append(
            [low <= one <= high for one, (low, high) in zip(truth.values(), ends, strict=True)]
        )
        widths.append(np.ptp(ends[1]))
    assert np.mean(covered, axis=0).min() >= 0.9 and np.mean(covered) >= 0.93
    assert np.mean(widths) < 0.035


@pytest.mark.parametrize(
    ("rows", "options", "why"),
    [
        (ROWS[:1500], {}, "Not enough data for the noise"),
        (ROWS[:6000], {"resample": "smote"}, "synthetic"),
    ],
    ids=["small", "smote"],
)
def test_it_is_skipped_with_a_note_unless_it_was_named(rows, options, why, monkeypatch):
    with pytest.raises(FedfairError, match=why):
        private(rows, **options)
    monkeypatch.setattr("fedfair.api.arms.SimulatedArms._pooled", lambda *_: [])
    study = federated(rows, arms=None, clients=1, **options)
    assert any(note.startswith("Skipped the arm private") and why in note for note in study.notes)
