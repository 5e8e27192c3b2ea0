"""`score_one` gives what `score` gives for a table of that one row."""

import pickle
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from fedfair import FedfairError
from fedfair.data import row as row_module
from tests.models.served import EVERY_KIND, ODD_CELLS, mixed, model_of, odd_rows

pytestmark = pytest.mark.filterwarnings("ignore::fedfair.FedfairWarning")
ROW = mixed(100, seed=2).iloc[0].to_dict()
TYPED = {
    "risk": [None, pd.NA, True, np.float32(0.1), Decimal("0.1"), "1.5", " -2e-1", "1,5", "?", ""],
    "amount": [2**53 + 1, 10**30, 1e300, "$5", "12%", "yes", np.uint8(7), "007"],
    "months": ["-1", -1.00000001, Decimal(-1)],
    "tenure": [-1e-60, -0.5],
    "age": ["60", 59.9999999, np.float32(30)],
    "zip": [2139, 2139.0, np.int32(7), 1.5, np.nan, Decimal("1.50"), "-"],
    "verified": [True, np.False_, 1, 0.0],
    "opened": [
        *("2021-03-01", "2021-03-01T10:20:30.5+02:00", "2021-03-01 10:20", "1 Mar 2021", pd.NaT),
        *(date(2021, 3, 1), datetime(2021, 3, 1, 5), pd.Timestamp("2021-03-01", tz="Asia/Tokyo")),
        *(datetime(2021, 3, 1, tzinfo=timezone(timedelta(hours=-8))), np.datetime64("2021-03-01")),
    ],
}


def in_a_table(model, row):
    return model.score(pd.DataFrame([row])).to_dict("records")[0]


@pytest.mark.parametrize("kind", [kind for kind in EVERY_KIND if kind != "ft-transformer"])
def test_every_kind_of_model(kind):
    model, rows = model_of(kind), odd_rows(150)
    scored = [model.score_one(row) for row in rows.to_dict("records")]
    assert scored == model.score(rows, accept_drift=True).to_dict("records")
    assert {row["flag"] for row in scored} == {0, 1}
    assert [type(value) for value in scored[0].values()] == [float, int]


@pytest.mark.parametrize("name", sorted({*TYPED, *ODD_CELLS}))
def test_a_cell_of_any_type_is_read_as_in_a_table(name):
    model = model_of("thresholds")
    for cell in [*TYPED.get(name, ()), *ODD_CELLS.get(name, ())]:
        row = ROW | {name: cell}
        ((table, expected),) = model.batches(pd.DataFrame([row]), with_group=True)
        one, inputs = model._row_encoder.encoded(row)
        np.testing.assert_array_equal(inputs, expected, repr(cell))
        assert model.schema.groupings[0].codes(one) == model.schema.groupings[0].codes(table)


def test_plain_cells_never_reach_the_slow_reader(monkeypatch):
    monkeypatch.setattr(row_module, "_table_of", None)
    plain = ROW | {"opened": "2021-03-01", "town": "Zürich", "risk": None, "amount": "12.5"}
    assert model_of("thresholds").score_one(plain)
    with pytest.raises(TypeError):
        model_of("thresholds").score_one(plain | {"amount": "12,5"})


def test_names_are_matched_loosely_and_other_keys_are_ignored():
    model = model_of("trees")
    loose = {f" {name.upper()}": cell for name, cell in ROW.items()} | {"x": [], "X": {}}
    assert model.score_one(loose) == model.score_one(ROW) == in_a_table(model, ROW)


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ({k: v for k, v in ROW.items() if k != "sex"}, "the row lacks: 'sex'"),
        (ROW | {"risk": "high"}, "'risk' should hold numbers.*'high'"),
        (ROW | {"risk": np.inf}, "'risk'.*inf"),
        (ROW | {"opened": "2021-02-30"}, "'opened' should hold dates"),
        (ROW | {"town": ["a"]}, "'town' is a list"),
        (ROW | {"Risk": 99}, "two values for 'risk'"),
        ([1, 2], "list is not a row"),
    ],
)
def test_a_bad_row_is_refused_by_name(row, fault):
    with pytest.raises(FedfairError, match=fault):
        model_of("thresholds").score_one(row)


def test_another_unit_is_refused():
    model = model_of("trees")
    inputs = [
        one.but(column=one.column.but(unit="months")) if one.column.name == "months" else one
        for one in model.encoding.inputs
    ]
    model = model.but(encoding=model.encoding.but(inputs=inputs))
    assert model.score_one(ROW | {"months": "5 months"}) == model.score_one(ROW | {"months": 5})
    with pytest.raises(FedfairError, match="'months' is in years"):
        model.score_one(ROW | {"months": "5 years"})


def test_a_pickle_holds_no_value_that_was_scored():
    model, row = model_of("trees"), ROW | {"town": "Secretville"}
    scored, stored = model.score_one(row), pickle.dumps(model)
    assert b"Secretville" not in stored and pickle.loads(stored).score_one(row) == scored
