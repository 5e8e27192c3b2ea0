import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair import os
from fedfair.commands import main
from tests.samples import applicants, federated

ROWS = applicants(6000).rename(columns={"amount": "a<b[0]"})
ROWS["channel"] = ROWS.channel.replace("app", "=1+1")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    ROWS.to_csv(folder / "rows.csv", index=False)
    assert main(simulate(folder / "rows.csv", out=folder / "out")) == 0
    return folder


def simulate(*given, out):
    options = ["--label", "fraud", "--group", "sex", "--no-report"]
    return ["simulate", *options, *map(str, given), "--out", str(out)]


def predict(folder, rows, scratch):
    rows.to_csv(scratch / "new.csv", index=False)
    paths = [folder / "out" / "model", scratch / "new.csv", "--out", scratch / "scores.csv"]
    status = main(["predict", *map(str, paths), "--overwrite"])
    return status or pd.read_csv(scratch / "scores.csv")


def test_results_hold_every_arm_on_the_same_test_rows(folder):
    results = json.loads((folder / "out" / "results.json").read_text())
    runs = {(run["arm"], run["fairness"], run["site"]): run for run in results["runs"]}
    assert results["format"] == 2
    assert len(runs) == 16
    noisy = runs.pop(("private", "reweight", None))["test"]["rows"]
    (rows,) = {run["test"]["rows"] for run in runs.values() if run["arm"] != "adapted"}
    assert noisy == pytest.approx(rows, rel=0.15)
    assert sum(run["test"]["rows"] for run in runs.values() if run["arm"] == "adapted") == rows
    assert (
        runs["federated", "reweight", None]["test"] == runs["centralized", "reweight", None]["test"]
    )
    assert runs["federated", "reweight", None]["path"] == "runs/federated-xgboost-reweight"
    for run in runs.values():
        assert fedfair.load(folder / "out" / run["path"]).recipe.fairness == run["fairness"]
    assert not (folder / "out" / "report.html").exists()


def test_a_file_and_a_frame_give_the_same_model(folder, tmp_path):
    written = predict(folder, ROWS, tmp_path)
    expected = federated(ROWS, fairness="none,reweight").model.score(ROWS)
    assert list(written.columns) == ["score", "flag"]
    assert np.array_equal(written.score.astype(np.float32), expected.score)
    assert np.array_equal(written.flag, expected.flag)


def test_a_row_scores_the_same_alone_and_with_columns_moved(folder, tmp_path):
    together = predict(folder, ROWS[:50], tmp_path)
    moved = ROWS[7:8].drop(columns=["fraud", "sex"]).iloc[:, ::-1].assign(extra="x")
    assert predict(folder, moved, tmp_path).iloc[0].equals(together.iloc[7])


def test_unseen_categories_are_scored_and_counted(folder, tmp_path, capsys):
    assert len(predict(folder, ROWS[:5].assign(channel="drone"), tmp_path)) == 5
    assert "channel: 5 rows" in capsys.readouterr().out


def test_a_missing_input_is_named_and_nothing_is_written(folder, tmp_path, capsys):
    assert predict(folder, ROWS.drop(columns="tenure"), tmp_path) == 1
    assert "'tenure'" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]


def test_an_earlier_result_is_not_replaced_unasked(folder, capsys):
    before = (folder / "out" / "results.json").read_bytes()
    assert main(simulate(folder / "rows.csv", out=folder / "out")) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (folder / "out" / "results.json").read_bytes() == before


def test_an_unreadable_file_gets_a_message_and_no_output(tmp_path, capsys):
    assert main(simulate(tmp_path / "absent.csv", out=tmp_path / "out")) == 1
    assert "absent.csv" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_files_of_one_name_are_a_site_each_and_weak_sites_take_part(tmp_path):
    parts = [
        ROWS[:3000],
        ROWS[3000:5000].query("fraud == 0"),
        ROWS[5000:5020],
        ROWS[5020:].query("sex == 'F'"),
    ]
    files = [tmp_path / str(index) / "rows.csv" for index in range(4)]
    for part, file in zip(parts, files, strict=True):
        file.parent.mkdir()
        part.to_csv(file, index=False)
    assert main(simulate(*files, "--arms", "federated,local", out=tmp_path / "out")) == 0
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert sum(part["rows"] for part in results["data"]["parts"].values()) == sum(map(len, parts))
    skipped = [bool(run["skipped"]) for run in results["runs"] if run["arm"] == "local"]
    assert skipped == [False, False, True, True, True, True, False, True]
    assert "not enough data" in fedfair.write_report(tmp_path / "out").read_text("utf-8")


def test_seeds_give_a_mean_and_a_spread(folder, tmp_path, capsys):
    given = folder / "rows.csv", "--seeds", "3", "--arms", "federated", "--fairness", "none"
    assert main(simulate(*given, out=tmp_path / "out")) == 0
    runs = json.loads((tmp_path / "out" / "results.json").read_text())["runs"]
    aucs = [run["test"]["auc"] for run in runs]
    assert len({run["path"] for run in runs}) == len(set(aucs)) == 3
    assert f"{np.mean(aucs):.3f} ± {np.std(aucs, ddof=1):.3f}" in capsys.readouterr().out


def test_a_method_that_needs_a_group_is_skipped_by_name_without_one():
    study = federated(ROWS, group=[], fairness="none,reweight")
    assert list(study.table().fairness) == ["none"]
    assert any(note.startswith("Skipped reweight") for note in study.notes)


def test_help_imports_nothing_heavy():
    script = (
        "import sys, contextlib, fedfair.commands as commands\n"
        "with contextlib.suppress(SystemExit): commands.main(['--help'])\n"
        "print({'numpy', 'pandas', 'numba', 'flwr', 'torch', 'pydantic'} & set(sys.modules))"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "example:" in output
    assert output.endswith("set()\n")


def test_overwriting_leaves_no_model_of_the_earlier_run(tmp_path):
    federated(ROWS, out=tmp_path / "out", report=False)
    federated(ROWS, out=tmp_path / "out", report=False, overwrite=True, arms="local")
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {"results.json", "runs"}


def test_overwriting_keeps_a_file_of_the_users_inside_the_models_folder(tmp_path):
    federated(ROWS, out=tmp_path, report=False)
    (tmp_path / "model" / "scores.csv").write_text("mine")
    federated(ROWS, out=tmp_path, report=False, overwrite=True, model="logistic", rounds=2)
    names = {path.name for path in (tmp_path / "model").iterdir()}
    assert names == {"model.json", "net.json", "net.safetensors", "scores.csv"}


def test_every_row_is_scored_whatever_it_holds(folder, tmp_path):
    rows = ROWS[:4][["channel", "risk", "tenure", "a<b[0]", "age"]].astype({"age": float})
    rows.loc[1], rows.loc[3, "channel"] = None, "Total"
    rows.to_csv(tmp_path / "rows.csv", index=False, na_rep="NA")
    rows.to_parquet(tmp_path / "rows.parquet")
    model = fedfair.load(folder / "out")
    alone = [model.score(rows[row : row + 1]).score[row] for row in range(4)]
    for source in rows, tmp_path / "rows.csv", tmp_path / "rows.parquet":
        assert model.score(source).score.tolist() == alone


def test_a_study_with_nothing_to_run_is_refused():
    with pytest.raises(fedfair.FedfairError, match="Nothing is left to run"):
        federated(ROWS, arms="xgboost", model="logistic", fairness="adversarial")


@pytest.mark.parametrize("encoding", ["cp1252", "cp932"])
def test_any_pipes_encoding_will_do(tmp_path, encoding):
    ROWS.rename(columns={"sex": "λ 性"}).to_csv(tmp_path / "rows.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "fedfair",
        "audit",
        "rows.csv",
        "--label",
        "fraud",
        "--score",
        "risk",
        "--group",
        "λ 性",
    ]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, env=os.environ | {"PYTHONIOENCODING": encoding}
    )
    assert done.returncode == 0 and "The FPR ratio is" in done.stdout.decode(encoding)


def test_escape_codes_in_a_name_stay_text_in_a_message(tmp_path, capsys):
    ROWS.rename(columns={"age": "a\x1b[2Jge"}).to_csv(tmp_path / "rows.csv", index=False)
    assert main(["check", str(tmp_path / "rows.csv")]) == 1
    assert "a\\x1b[2Jge" in capsys.readouterr().err
