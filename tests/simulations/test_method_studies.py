"""Each script's table and chart hold the figures of the models that it trained."""

from functools import partial
from importlib import import_module

import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame
from sklearn.metrics import accuracy_score

import fedfair
from simulations import sure_by_epoch
from tests.oracles import figures


@pytest.fixture
def quick(tmp_path):
    def run(script):
        main = import_module(f"simulations.{script}").main
        main(["--quick", "--out", str(tmp_path / "out")])
        assert (tmp_path / "out" / f"{script}.png").read_bytes().startswith(b"\x89PNG")
        return pd.read_csv(tmp_path / "out" / f"{script}.csv")

    return run


def assert_oracles_figures(table, runs):
    test = fedfair.generate(5000).query("month >= 6")
    expected = pd.DataFrame(
        figures(run.fitted, test, test.fraud_bool, test.customer_age >= 50) for run in runs
    )
    pd.testing.assert_frame_equal(table[expected.columns], expected, atol=1e-4)


def test_each_resampler_is_measured(quick, trained, is_drawn):
    table = quick("resampling")
    names = ["none", "undersample", "oversample", "smote", "svm-smote", "vae", "gan"]
    assert table["resample"].tolist() == [run.resample for run in trained] == names
    assert_oracles_figures(table, trained)
    assert is_drawn([*table.tpr_at_fpr, *table.fpr_ratio])


def test_each_method_is_timed(quick, trained, is_drawn):
    table = quick("methods_at_scale")
    assert dict(zip(table.method, [(r.fairness, r.resample) for r in trained], strict=True)) == {
        "none": ("none", "none"),
        "smote": ("none", "smote"),
        "sure": ("sure", "none"),
    }
    assert_oracles_figures(table, trained)
    assert is_drawn(table.seconds)


def test_sure_is_measured_by_its_worst_group(quick, trained, is_drawn, monkeypatch):
    test = sure_by_epoch.generated(3000)["data"]
    monkeypatch.setattr(fedfair, "simulate", partial(fedfair.simulate, test=test))
    table = quick("sure_by_epoch")
    assert table.groupby(["fairness", "epochs"]).size().tolist() == [2] * 4
    for row, run in zip(table.itertuples(), trained, strict=True):
        accuracy = MetricFrame(
            metrics=accuracy_score,
            y_true=test.y,
            y_pred=run.fitted.predict_proba(test)[:, 1] >= 0.5,
            sensitive_features=test.subgroup,
        )
        assert (row.fairness, row.epochs) == (run.fairness, len(run.history))
        assert row.worst_group_accuracy == pytest.approx(accuracy.group_min(), abs=1e-4)
    assert is_drawn(table.groupby(["fairness", "epochs"]).worst_group_accuracy.median())


def test_a_linear_probe_is_at_chance_on_the_projected_layer_of_bert(quick):
    pytest.importorskip("transformers")
    linear = quick("bert_nullspace").query("probe == 'linear' and layer == 2").iloc[0]
    assert linear.before > 0.85
    assert linear.after == pytest.approx(0.5, abs=0.15)  # There are 80 held-out tokens.
