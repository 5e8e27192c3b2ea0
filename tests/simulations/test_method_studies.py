from importlib import import_module

import pandas as pd
import pytest


@pytest.fixture
def quick(monkeypatch, tmp_path):
    monkeypatch.delenv("FEDFAIR_DATA", raising=False)

    def run(script):
        main = import_module(f"simulations.{script}").main
        main(["--quick", "--out", str(tmp_path / "out")])
        assert (tmp_path / "out" / f"{script}.png").read_bytes().startswith(b"\x89PNG")
        return pd.read_csv(tmp_path / "out" / f"{script}.csv")

    return run


@pytest.mark.parametrize(
    ("script", "runs"), [("resampling", 7), ("sure_by_epoch", 8), ("methods_at_scale", 3)]
)
def test_a_script_writes_a_row_for_each_run_and_a_figure(quick, script, runs):
    table = quick(script)
    assert len(table) == runs
    assert table.auc.between(0.5, 1).all()


def test_a_linear_probe_is_at_chance_on_the_projected_layer_of_bert(quick):
    pytest.importorskip("transformers")
    linear = quick("bert_nullspace").query("probe == 'linear' and layer == 2").iloc[0]
    assert linear.before > 0.85
    assert linear.after == pytest.approx(0.5, abs=0.15)  # There are 80 held-out tokens.
