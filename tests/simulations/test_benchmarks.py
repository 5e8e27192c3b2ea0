"""The benchmarks run and report every figure. No time is asserted."""

import re
import sys

import pytest

from simulations import audit_vs_fairlearn, defaults, speed


def printed(benchmark, arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["benchmark", "--quick", *arguments])
    benchmark.main()
    return capsys.readouterr().out


def test_training_is_timed_beside_xgboost_at_a_like_auc(monkeypatch, capsys):
    output = printed(speed, ["--only", "training", "reading"], monkeypatch, capsys)
    ours, theirs = (
        float(re.search(f"{name} .*AUC ([.0-9]+)", output)[1]) for name in ("none", "XGBoost")
    )
    assert ours == pytest.approx(theirs, abs=0.08)
    assert "pandas with pyarrow" in output


def test_the_audit_is_timed_beside_fairlearn(monkeypatch, capsys):
    assert "Fairlearn" in printed(audit_vs_fairlearn, [], monkeypatch, capsys)


def test_the_defaults_are_measured_beside_xgboost(monkeypatch, capsys, tmp_path):
    monkeypatch.delenv("FEDFAIR_DATA", raising=False)
    output = printed(defaults, ["--data", "base", "--out", str(tmp_path)], monkeypatch, capsys)
    assert "xgboost_auc" in output
    assert (tmp_path / "defaults.csv").read_text().count("\n") == 3
