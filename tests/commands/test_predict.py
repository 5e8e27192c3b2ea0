"""Identifiers and reasons stay on their own rows."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair import FedfairError
from fedfair.commands import main
from fedfair.data.reading import reader
from tests.samples import applicants, federated

IDS = [
    "007",
    "7",
    "1.10",
    "1e5",
    "NA",
    "null",
    " a ",
    "x" * 150,
    "\ufb01",
    "9" * 25,
    "-5",
    'é,"',
    "",
]
ROWS = applicants(2600, seed=1).assign(case=IDS * 200)


@pytest.fixture(scope="module")
def model():
    return federated(applicants(), clients=1).model


@pytest.fixture(autouse=True)
def folder(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reader, "CHUNK_CELLS", 1)  # Several chunks.
    model.save("model")


def predict(data, *words, out="out.csv"):
    return main(["predict", "model", data, "--out", out, *words])


def cells(file):
    with Path(file).open(newline="", encoding="utf-8") as stream:
        return pd.DataFrame(csv.DictReader(stream))


@pytest.mark.parametrize("data", ["rows.csv", "rows.parquet", "rows.xlsx"])
def test_an_id_is_copied_as_it_is_written(model, data):
    rows = ROWS[:130] if data.endswith("xlsx") else ROWS
    write = {"csv": rows.to_csv, "parquet": rows.to_parquet, "xlsx": rows.to_excel}
    write[data.partition(".")[2]](data, index=False)
    assert predict(data, "--id", "CASE", "--id", "age") == 0
    out = cells("out.csv")
    assert out.columns.tolist() == ["case", "age", "score", "flag"]
    assert out.case.tolist() == rows.case.tolist()
    assert out.age.tolist() == rows.age.astype(str).tolist()
    assert np.array_equal(out.score.astype(float), model.score(rows).score)


def test_blank_lines_and_empty_rows_do_not_shift_the_ids(model):
    lines = ROWS.assign(case=ROWS.index).to_csv(index=False).splitlines()
    lines[5:5] = ["", ",,,,,,,"]
    Path("rows.csv").write_text("\n".join([*lines, ",,,,,,,", ""]))
    scored = model.score("rows.csv", id="case")
    assert len(scored) == len(ROWS) + 1 and scored.case.isna().sum() == 1
    assert np.array_equal(scored.dropna().case.astype(int), ROWS.index)
    assert np.array_equal(scored.dropna().score, model.score(ROWS).score)


@pytest.mark.parametrize("gap", [False, True])
def test_typed_ids_keep_their_type(model, gap):
    rows = ROWS.assign(case=pd.array(ROWS.index + 10**15, "Int64"))
    rows.loc[2000, "case"] = None if gap else 1
    rows.to_parquet("rows.parquet")
    assert predict("rows.parquet", "--id", "case", out="out.parquet") == 0
    assert pd.read_parquet("out.parquet", dtype_backend="numpy_nullable").case.equals(rows.case)
    shuffled = rows.sample(frac=1, random_state=0).set_index("sex")
    assert model.score(shuffled, id="case").case.equals(shuffled.case)
    assert model.score(shuffled, id="sex").sex.tolist() == shuffled.index.tolist()


def test_reasons_come_beside_the_scores_and_with_the_id(model):
    rows = ROWS.assign(case=[f"c{row}" for row in ROWS.index])
    rows.to_csv("rows.csv", index=False)
    assert predict("rows.csv", "--id", "case", "--reasons", "2") == 0
    assert main(["explain", "model", "rows.csv", "--id", "case", "--reasons", "why.csv"]) == 0
    out, why = cells("out.csv"), cells("why.csv")
    parts = [f"{part}_{rank}" for rank in (1, 2) for part in ("reason", "value", "weight")]
    assert out.columns.tolist() == ["case", "score", "flag", *parts]
    assert (out.loc[out.flag == "0", parts] == "").all(axis=None)
    shared = ["case", "score", *parts]
    assert out.loc[out.flag == "1", shared].reset_index(drop=True).equals(why[shared])
    assert why.case.tolist() == [f"c{int(row) - 1}" for row in why.row] != []

    twice = rows.set_axis(rows.index // 2)
    frame = fedfair.predict(model, twice, id="case", reasons=2)
    assert frame.index.equals(twice.index)
    assert frame.reason_1.fillna("").tolist() == out.reason_1.tolist()
    assert fedfair.reasons(model, twice, id="case").case.tolist() == why.case.tolist()


def test_text_that_a_spreadsheet_would_run_stays_text():
    rows = ROWS[:300].assign(**{"=id": "=1+1"})
    rows.to_csv("rows.csv", index=False)
    assert predict("rows.csv", "--id", "=id") == 0
    assert set(cells("out.csv")["'=id"]) == {"'=1+1"}


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"id": "cases"}, "no column 'cases'.*'case'"),
        ({"id": "Flag"}, "'flag' of its own"),
        ({"reasons": 0}, "--reasons is how many"),
        ({"reasons": "3"}, "--reasons is how many"),
        ({"background": ROWS}, "--background applies only with --reasons"),
    ],
)
def test_what_cannot_be_done_is_refused(model, given, fault):
    with pytest.raises(FedfairError, match=fault):
        fedfair.predict(model, ROWS.assign(flag=0), **given)
