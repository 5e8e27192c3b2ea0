"""A column's kind, unit, numbers and labels, whichever format it came in."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fedfair.data.reading import delimited, read_table, stream_table
from fedfair.data.stacked import Stacked
from fedfair.data.table import Table
from fedfair.errors import FedfairError


@pytest.fixture(params=["csv", "xlsx", "parquet", "frame"])
def table_of(request, tmp_path):
    """A table whose column x was saved with these cells, as text."""

    def read(cells, **options):
        source = pd.DataFrame({"x": pd.array(cells, "str"), "y": range(len(cells))})
        if request.param != "frame":
            writer = {"csv": source.to_csv, "xlsx": source.to_excel, "parquet": source.to_parquet}
            source = tmp_path / f"data.{request.param}"
            writer[request.param](source, index=False)
        return Table(read_table(source, **options))

    return read


def labels(table, name="x"):
    text = table.text(name)
    return [text.labels[code] if code >= 0 else None for code in text.codes]


@pytest.mark.parametrize(
    "cells", [["02139", "10001", None], ["01", "001", "1.1", "1.10"], ["7", "00", "12"]]
)
def test_codes_keep_their_zeros_and_still_give_numbers(table_of, cells):
    table = table_of(cells)
    assert (table.kind("x"), labels(table)) == ("code", cells)
    np.testing.assert_array_equal(table.numbers("x"), np.array(cells, float))
    np.testing.assert_array_equal(table.periods("x"), np.array(cells, float))


@pytest.mark.parametrize(
    "cells",
    [
        ["000123.50", "000007.25"],
        ["000123.50", "000200"],
        ["-0012", "0034"],
        ["0", "0.5", "10"],
        ["05", *(f"{n}.25" for n in range(40))],
    ],
)
def test_padded_amounts_stay_numbers(table_of, cells):
    table = table_of(cells)
    assert (table.kind("x"), table.numbers("x").tolist()) == ("number", list(map(float, cells)))


def test_a_padded_number_among_thousands_is_no_code(tmp_path):
    (tmp_path / "data").write_text("x;y\n05;0,5\n1.000;1\n")
    assert read_table(tmp_path / "data")["x"].tolist() == [5, 1000]


def test_among_codes_a_word_is_a_value_and_a_question_mark_is_missing(table_of):
    for options in ({}, {"text": ["x"]}):
        assert labels(table_of(["02139", "?", "10001"], **options)) == ["02139", None, "10001"]
    mixed = table_of(["02139", "K1A", "10001", "10002"])
    assert (mixed.kind("x"), labels(mixed)[:2]) == ("text", ["02139", "K1A"])


@pytest.mark.parametrize("early", ["10001", "1.10"])
def test_the_first_zero_may_come_late(tmp_path, early):
    (tmp_path / "data").write_text("x,y\n" + f"{early},0\n" * 300 + " 02139,1\n")
    with patch.object(delimited, "_MAX_BLOCK_BYTES", 500):
        frames = [read_table(tmp_path / "data")], list(stream_table(tmp_path / "data"))
    for chunks in frames:
        assert [x for chunk in chunks for x in chunk["x"]] == [early] * 300 + ["02139"]


@pytest.mark.parametrize(
    ("categories", "expected"),
    [
        ([5411, None, 7], ["5411", None, "7"]),
        ([50.0, 0.25], ["50", "0.25"]),
        (np.float32([0.7, 2]), ["0.7", "2"]),
        (["1", "2.50"], ["1", "2.50"]),
    ],
)
def test_a_categorical_of_numbers_is_a_code(tmp_path, categories, expected):
    frame = pd.DataFrame({"x": pd.Categorical(categories)})
    frame.to_parquet(tmp_path / "data")
    for source in (frame, tmp_path / "data"):
        table = Table(read_table(source))
        assert (table.kind("x"), labels(table)) == ("code", expected)


@pytest.mark.parametrize("gap", [[], [None]])
@pytest.mark.parametrize(
    "cards",
    [
        ["4000000000000001", "4000000000000002"],
        ["9500000000000000001", "9500000000000000002"],
        [*(f"400000000000000{n}" for n in range(5)), "6200000000000000001", "6200000000000000002"],
    ],
)
def test_card_numbers_stay_distinct(table_of, cards, gap):
    assert labels(table_of(cards + gap)) == cards + gap


def test_a_gap_in_a_later_row_group_rounds_no_card_number(tmp_path):
    cards = [6200000000000000001, 6200000000000000002, 7, None]
    pq.write_table(pa.table({"x": cards}), tmp_path / "data", row_group_size=2)
    assert labels(Table(read_table(tmp_path / "data"))) == [*map(str, cards[:3]), None]


def test_named_text_keeps_its_spelling(table_of):
    cells = ["1.10", "1e3", "+5", "TRUE"]
    assert labels(table_of(cells, text=["x"])) == cells


@pytest.mark.parametrize(
    ("cells", "unit", "numbers"),
    [
        (["12%", "5 %"], "%", [0.12, 0.05]),
        (["5 kg", "7 KG", "8 Kgs"], "kg", [5, 7, 8]),
        (["1 month", "36 Months", "60 mos"], "months", [1, 36, 60]),
        (["1 Item", "2 items"], "items", [1, 2]),
        (["€5", "7 eur", "EUR 8", "9"], "EUR", [5, 7, 8, 9]),
        (["$5 CAD", "7 CAD"], "CAD", [5, 7]),
        (["5", "7"], None, [5, 7]),
    ],
)
def test_units(table_of, cells, unit, numbers):
    table = table_of(cells)
    assert (table.unit("X"), table.numbers("x").tolist()) == (unit, numbers)
    assert Stacked([table_of(["1", "2"]), table]).unit("x") == unit


def test_a_frame_that_was_read_before_keeps_its_units():
    assert Table(read_table(read_table(pd.DataFrame({"x": ["5 kg"]})))).unit("x") == "kg"


@pytest.mark.parametrize(
    "pair", [("yes", "no"), ("Y", "N"), ("t", "f"), ("TRUE", "no"), ("1", "n")]
)
def test_yes_and_no_are_one_and_zero(table_of, pair):
    np.testing.assert_array_equal(table_of([*pair, None], text=["x"]).numbers("x"), [1, 0, np.nan])


@pytest.mark.parametrize(("cells", "stray"), [(["F", "M"], "M"), (["35", "no"], "no")])
def test_other_words_are_no_numbers(table_of, cells, stray):
    with pytest.raises(FedfairError, match=f"has '{stray}' in it"):
        table_of(cells, text=["x"]).numbers("x")


def test_a_float32_is_spelled_by_its_shortest_decimal():
    frame = pd.DataFrame({"x": np.float32([0.7, 50, np.nan])})
    for options in ({}, {"text": ["x"]}):
        assert labels(Table(read_table(frame, **options))) == ["0.7", "50", None]
