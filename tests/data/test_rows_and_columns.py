"""Which rows and which columns of a file are read."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from fedfair.data.reading import delimited, read_table, stream_table
from fedfair.errors import FedfairError

nan = np.nan


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "data"

    return save


@pytest.mark.parametrize(
    "content",
    [
        'x "home town" y\n1.5 "New York" 0\n-20 Rome,IT 1\n3 Oslo 0\n',
        'x "home town" y\r\n1,5 "New York" 0\r\n-20 "Rome,IT" 1\r\n3,0 Oslo 0\r\n',
        '  x "home town"  y\n1.5 "New York"   0\n-20 Rome,IT      1\n  3 Oslo         0\n',
        'Export\n\nx "home town" y \n1.5 "New York" 0 \n-20 Rome,IT 1 \n3 Oslo 0 \n',
    ],
)
def test_spaces_separate_as_commas_do(saved, content):
    expected = {"x": [1.5, -20, 3], "home town": ["New York", "Rome,IT", "Oslo"], "y": [0, 1, 0]}
    assert read_table(saved(content)).to_dict("list") == expected


def test_two_spaces_hold_an_empty_cell(saved):
    frame = pd.DataFrame({"a": [nan, 1.5, 2, 3], "b": [4, nan, 5.5, 6], "c": [7, 8.5, nan, 9]})
    assert_frame_equal(read_table(saved(frame.to_csv(sep=" ", index=False))), frame)


def test_spaces_within_cells_separate_nothing(saved):
    assert list(read_table(saved("My export\nfull name,y\nAda King,1\nBo Li,0\n"))) == [
        "full name",
        "y",
    ]
    alone = read_table(saved("full name\nAda King\nBo Li\n"), expect=["full name"])
    assert alone.to_dict("list") == {"full name": ["Ada King", "Bo Li"]}


@pytest.mark.parametrize("kind", ["csv", "parquet", "frame"])
def test_a_column_that_stands_twice(tmp_path, kind):
    def source(last):
        names, columns = ["n", "t", "n", "T"], [[1.5, None], ["a", "b"], last, ["a", "b"]]
        table = pa.table(list(map(pa.array, columns)), names=names)
        if kind == "parquet":
            pq.write_table(table, tmp_path / "data")
        elif kind == "csv":
            table.to_pandas().to_csv(tmp_path / "data", index=False)
        return table.to_pandas() if kind == "frame" else tmp_path / "data"

    expected = pd.DataFrame({"n": [1.5, nan], "t": pd.Categorical(["a", "b"])})
    assert_frame_equal(read_table(source([1.5, None])), expected)
    assert_frame_equal(next(stream_table(source([1.5, None]))), expected)
    with pytest.raises(FedfairError, match=r"named 'n' \(columns 1 and 3\), whose values differ"):
        read_table(source([1.5, 2]))
    assert list(read_table(source([1.5, 2]), skip=["n"])) == ["n", "t"]


MESSY = b"secret,city,Secret,y\n" + "1,Köln,2,0\n".encode() * 9
MESSY = MESSY.replace(b"1,", b"\x01\xff\xfe,", 1) + "inf,Köln,ask,1\n".encode()


@pytest.mark.parametrize("skip", [["secret"], lambda name: name.lower() == "secret"])
def test_skipped_columns_stop_nothing(saved, skip):
    frame = read_table(saved(MESSY), skip=skip).drop(columns="secret")
    assert frame.to_dict("list") == {"city": ["Köln"] * 10, "y": [0] * 9 + [1]}


def test_a_skipped_column_is_named_in_no_refusal(saved):
    with pytest.raises(FedfairError, match="Column 'y'") as caught:
        read_table(saved(MESSY + b"1,a,1,ask\n"), skip=lambda name: name.lower() == "secret")
    assert "secret" not in f"{caught.value} {caught.value.shareable}".lower()


@pytest.mark.parametrize("block", [4, 9, 1 << 20])
@pytest.mark.parametrize(
    ("content", "x"),
    [
        ("t,x\n,\na,1\n\n  \n,\n , \nNA,NA\nb,2\n,\n\n,\n", [nan, 1, nan, nan, nan, 2]),
        ("t,x\na,1\n" + ",\n" * 20 + "b,2\n" + ",\n" * 20, [1, *[nan] * 20, 2]),
        ("t\tx\na\t1\n\t\nb\t2\n", [1, nan, 2]),
        ("t,w,x\na,1,1\n,\nb,1,2\n", [1, nan, 2]),
        ('x\n1\n""\n\n \n2\n""\n', [1, nan, 2]),
        ("t,x\na,1\nb,\n", [1, nan]),
        ("t,x\na,1\nb,2\nTotal,3\n", [1, 2, 3]),
    ],
)
def test_every_row_gives_one_row(saved, block, content, x):
    with patch.object(delimited, "_MAX_BLOCK_BYTES", block):
        for columns in (["x"], None):
            chunks = list(stream_table(saved(content), columns=columns, every_row=True))
            np.testing.assert_array_equal(np.concatenate([chunk["x"] for chunk in chunks]), x)


def test_every_row_of_a_sheet(tmp_path):
    frame = pd.DataFrame({"t": ["a", None, "b", " "], "x": [1, nan, 2, nan]})
    frame.to_excel(tmp_path / "data.xlsx", index=False)
    (chunk,) = stream_table(tmp_path / "data.xlsx", every_row=True)
    np.testing.assert_array_equal(chunk["x"], [1, nan, 2])


def test_a_total_among_numbers_is_refused_with_its_line_where_every_row_counts(saved):
    with pytest.raises(FedfairError, match="'Total' in line 6"):
        next(stream_table(saved("x,w\n1,1\n,\n2,2\n3,3\nTotal,6\n"), every_row=True))
