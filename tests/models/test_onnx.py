"""onnxruntime gives fedfair's scores and flags from raw columns, or the export is refused."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import fedfair
from fedfair import FedfairError
from fedfair.commands import main
from fedfair.data.reading import read_table
from fedfair.data.table import Table, short_label
from fedfair.models.as_onnx.columns import GraphColumns
from fedfair.models.as_onnx.graph import Graph
from fedfair.schema.columns import Column
from fedfair.schema.groups import Factor, Grouping
from fedfair.schema.inputs import Input
from tests.models.served import EVERY_KIND, model_of, odd_rows
from tests.samples import applicants, federated

pytestmark = pytest.mark.filterwarnings("ignore::fedfair.FedfairWarning")
SAVED = Path(__file__).parent.parent / "saved" / "format-1"
ROWS = odd_rows(1000)


def run(file, rows):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(file, options)
    feed = {
        one.name: rows[[one.name]].fillna("").to_numpy(object)
        if one.type == "tensor(string)"
        else rows[[one.name]].to_numpy(np.float32)
        for one in session.get_inputs()
    }
    return session.run(None, feed)


def assert_served(model, file, rows):
    onnx.checker.check_model(file, full_check=True)
    (score, flag), expected = run(file, rows), model.score(rows, accept_drift=True)
    np.testing.assert_allclose(score, expected.score, rtol=3e-7, atol=1e-30)
    assert np.array_equal(flag, expected.flag)


def step(column, cells, build):
    """What one step of the graph makes of one column."""
    graph = Graph()
    columns = GraphColumns(graph, [column])
    output = onnx.ValueInfoProto(name=build(columns))
    constants = [*graph.constants.values()]
    whole = onnx.helper.make_graph(graph.nodes, "step", columns.declared, [output], constants)
    opsets = [onnx.helper.make_opsetid("", 20)]
    file = onnx.helper.make_model_gen_version(whole, opset_imports=opsets).SerializeToString()
    return run(file, pd.DataFrame({"x": cells}))[0].ravel()


def table_of(column, cells):
    return Table(read_table(pd.DataFrame({"x": cells}), text=["x"] * (column.kind == "text")))


def assert_encoded(one, cells):
    served = step(one.column, cells, lambda columns: columns.encoded([one]))
    np.testing.assert_array_equal(served, one.encode(one.column.read(table_of(one.column, cells))))
    return served


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_every_kind_of_model(kind, tmp_path):
    model = model_of(kind)
    file = fedfair.export(model, onnx=tmp_path / "model.onnx")
    assert_served(model, file, ROWS)
    scored = model.score(ROWS, accept_drift=True)
    assert 0 < scored.flag.mean() < 1 and scored.score.nunique() > 200
    assert not np.allclose(run(file, ROWS.assign(town="elsewhere"))[0], scored.score, atol=1e-6)
    assert [len(output) for output in run(file, ROWS[:1])] == [1, 1]


@pytest.mark.parametrize("name", ["study", "mlp", "nullspace", "thresholds", "vote"])
def test_models_of_format_1(name, tmp_path):
    file = fedfair.export(SAVED / name, tmp_path / "model.onnx")
    assert_served(fedfair.load(SAVED / name), file, pd.read_csv(SAVED / "rows.csv"))


LETTERS = st.text("aAeEéÉ\u0301fiﬁtTmM™12²⑫σΣς .-*\\'\t\xa0ßİK\u212a", max_size=4)  # noqa: RUF001


@settings(max_examples=25)
@given(st.lists(LETTERS, min_size=1, max_size=12), st.lists(LETTERS, max_size=20))
def test_text_falls_where_fedfair_puts_it(known, others):
    labels = table_of(Column(name="x", kind="text"), [*known, "word"]).text("x").labels
    categories = (*{label.lower(): label for label in labels if label}.values(), None)
    cells = [*known, *others, *map(str.upper, known), *map(short_label, known), "word"]
    assert_encoded(Input(column=Column(name="x", kind="text"), categories=categories), cells)


@pytest.mark.parametrize(
    ("categories", "missing", "cells"),
    [
        (("01", "1", None, "2"), None, ["1", "01", "001", "1.0", "02", "?", "None", "-"]),
        (("0", "0.25", "-30", None), None, ["-0", ".0", ".250", "2.5e-1", "-3E+01", "30", "no"]),
        (("yes", None, "no"), None, ["y", "No", "?", "nil"]),
        (("-2", "1", None), "-1", ["-1", "-1.0", "-2", "1", "?"]),
        (("0", "1", None), "negative", ["-1", "-0.5", "-0", "1"]),
        ((None,), None, ["a", ""]),
        ((*(f"m{n}" for n in range(300)), None), None, [f"M{n}" for n in range(310)]),
    ],
)
def test_codes_and_their_gaps(categories, missing, cells):
    column = Column(name="x", kind="text", missing=missing)
    assert_encoded(Input(column=column, categories=categories), cells)


MOMENTS = pd.Series(pd.to_datetime(np.random.default_rng(0).integers(-2e9, 4e9, 3000), unit="s"))
MOMENTS = MOMENTS[~MOMENTS.dt.year.between(1968, 1971)]  # There a float32 holds parts of a second.


@pytest.mark.parametrize(
    ("order", "layout"),
    [
        (None, "%Y-%m-%d"),
        (None, "%Y-%m"),
        (None, " %Y/%m/%d %H:%M"),
        ("dmy", "%Y-%m-%dT%H:%M:%S.25Z"),
        ("dmy", "%d.%m.%Y %H:%M:%S+05:30"),
        ("mdy", "%m/%d/%Y %H:%M:%S.000-0800"),
    ],
)
def test_dates(order, layout):
    column = Column(name="x", kind="number", dates=True, date_order=order)
    served = assert_encoded(Input(column=column), [*MOMENTS.dt.strftime(layout), "", "NaT"])
    assert np.isnan(served).sum() == 2


@pytest.mark.parametrize("cell", ["2023-02-29", "2024-13-01", "31/01/2024", "31 Jan 2024", "soon"])
def test_a_date_that_cannot_be_read_stops_the_run(cell):
    one = Input(column=Column(name="x", kind="number", dates=True))
    with pytest.raises(Exception, match="x holds a date that cannot be read"):
        step(one.column, ["2024-02-29", cell], lambda columns: columns.encoded([one]))


NUMBER, DAY = Column(name="x", kind="number"), Column(name="x", kind="number", dates=True)


@pytest.mark.parametrize(
    "factor",
    [
        *(Factor(column=NUMBER, rule=rule, cuts=[0.1]) for rule in (">", ">=", "<", "<=")),
        Factor(column=NUMBER, rule="values", values=["0.1", "2"]),
        Factor(column=NUMBER.but(missing="-1"), rule="=", values=["2"]),
        Factor(column=DAY, rule=">", cuts=[662_687_999.999], values=["1990"]),
    ],
    ids=lambda factor: factor.names[1],
)
def test_groups(factor):
    cells = np.array([-1, 0, 0.1, 2, 3, np.nan], np.float32)
    cells = ["1990-12-31 23:59:59", "1991-01-01 00:00:00", ""] if factor.column.dates else cells
    grouping = Grouping(spec="x", factors=[factor])
    served = step(factor.column, cells, lambda columns: columns.groups(grouping))
    assert np.array_equal(served, grouping.codes(table_of(factor.column, cells)))


def test_what_could_not_be_exact_is_refused(tmp_path):
    rows = applicants(1500)
    quick = {"model": "logistic", "rounds": 1, "clients": 1}
    refused = {
        "own torch module": federated(rows, **quick | {"model": lambda n: nn.Linear(n, 1)}),
        "'channel' has values of over": federated(rows.replace("web", "w" * 101), **quick),
        "too many spellings": federated(rows.replace("web", "i" * 99), **quick),
    }
    for cause, study in refused.items():
        with pytest.raises(FedfairError, match=f"{cause}.*score_one"):
            fedfair.export(study.model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_column_may_be_called_score(tmp_path):
    rows = applicants(1500).rename(columns={"risk": "score"})
    model = federated(rows, model="logistic", rounds=1, clients=1).model
    file = fedfair.export(model, tmp_path / "model.onnx")
    assert_served(model, file, rows.assign(score_input=rows.score))


def test_without_the_extra_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(FedfairError, match=r"fedfair\[onnx\]"):
        fedfair.export(SAVED / "study", tmp_path / "model.onnx")


SERVE = """
import json, sys
sys.modules["fedfair"] = None
import numpy, onnxruntime
session, rows = onnxruntime.InferenceSession(sys.argv[1]), json.load(sys.stdin)
kinds = {"tensor(string)": object, "tensor(float)": numpy.float32}
feed = {i.name: numpy.array(rows[i.name], kinds[i.type])[:, None] for i in session.get_inputs()}
print(json.dumps([output.tolist() for output in session.run(["score", "flag"], feed)]))
"""


def test_the_command_writes_a_file_that_needs_neither_fedfair_nor_a_locale(tmp_path, capsys):
    model_of("trees").save(tmp_path / "model")
    file = tmp_path / "model.onnx"
    command = ["export", str(tmp_path / "model"), "--onnx", str(file)]
    file.write_text("mine")
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err
    assert file.read_text() == "mine"
    assert main([*command, "--overwrite"]) == 0
    assert "StringNormalizer" not in {node.op_type for node in onnx.load(file).graph.node}

    rows = ROWS.fillna(dict.fromkeys(ROWS.select_dtypes(exclude="number"), ""))
    output = subprocess.check_output(
        [sys.executable, "-c", SERVE, file],
        input=json.dumps(rows.to_dict("list")).encode(),
        env={"LC_ALL": "C"},
    )
    (score, flag), expected = json.loads(output), model_of("trees").score(ROWS, accept_drift=True)
    assert score == pytest.approx(expected.score.tolist(), abs=1e-6)
    assert flag == expected.flag.tolist()
