"""Files as people save them read as the clean file does."""

import gzip
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from fedfair.data.reading import read_table, stream_table

CLEAN = "amount,age,city,fraud\n1234.5,30,Köln,0\n-7.25,41,São Paulo,1\n0.1,55,Köln,0\n"
BODY = CLEAN.split("\n", 1)[1]
EXPECTED = pd.DataFrame(
    {
        "amount": [1234.5, -7.25, 0.1],
        "age": [30, 41, 55],
        "city": pd.Categorical(["Köln", "São Paulo", "Köln"]),
        "fraud": [0, 1, 0],
    }
)
LONG = ["9007199254740993", "9007199254740995"]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands apostrophes": CLEAN.replace("1234", "1’234"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "all quoted": "".join('"' + row.replace(",", '","') + '"\n' for row in CLEAN.splitlines()),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before quotes": CLEAN.replace("Köln", '"Köln"').replace(",", ", "),
    "spaces around names": " amount , age,city ,fraud \n" + BODY,
    "title": "Fraud export\n\n" + CLEAN,
    "title that is the label": "fraud,,,\n" + CLEAN,
    "title over semicolons": "Export, all branches, 2024\n" + GERMAN,
    "export details": "Exported,2024-01-31\nRows,3\n\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "second header": "Payment,,Customer,Outcome\n" + CLEAN,
    "units": "amount,age,city,fraud\nEUR,years,,\n" + BODY,
    "empty rows": CLEAN.replace("1\n", "1\n\n   \n,,,\n") + ",,,\n\n",
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "separator ends the rows": "amount,age,city,fraud\n" + BODY.replace("\n", ",\n"),
    "separator ends the header": "amount,age,city,fraud,\n" + BODY,
    "totals": CLEAN + "Total,126,,1\n",
    "decimal zeros": CLEAN.replace(",0\n", ",0.0\n").replace(",1\n", ",1.0\n"),
    "true and false": CLEAN.replace(",0\n", ",False\n").replace(",1\n", ",TRUE\n"),
    "exponent": CLEAN.replace("1234.5", "1.2345E+03"),
    "currency": CLEAN.replace("1234.5", "$1234.50").replace("-7.25", "($7.25)"),
    "unit": CLEAN.replace("30", "30 years").replace("41", "41 years").replace("55", "55 years"),
    "percent": CLEAN.replace("1234.5", "123450%").replace("-7.25", "-725%").replace("0.1", "10%"),
    "typographic minus": CLEAN.replace("-", "−"),
    "trailing minus": CLEAN.replace("-7.25", "7.25-"),
    "separate accents": CLEAN.replace("ö", "o\u0308", 1),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("form", SAME)
def test_reads_as_the_clean_file(saved, form):
    path = saved(SAME[form])
    assert_frame_equal(read_table(path), EXPECTED, check_exact=True)
    (chunk,) = stream_table(path, expect=[" FRAUD"])
    assert_frame_equal(chunk, EXPECTED, check_exact=True)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_encodings(saved, encoding):
    assert_frame_equal(read_table(saved(CLEAN.encode(encoding))), EXPECTED)


def test_the_expected_name_tells_two_full_headers_apart(saved):
    path = saved("Sum paid,Years,Town,Outcome\n" + CLEAN)
    assert_frame_equal(read_table(path, expect=["Fraud", "absent"]), EXPECTED)
    assert list(read_table(path)) == ["Sum paid", "Years", "Town", "Outcome"]


def test_a_label_value_is_not_taken_for_the_header(saved):
    assert list(read_table(saved("x,class\n1,ok\n2,fraud\n3,ok\n"), expect=["fraud"])) == [
        "x",
        "class",
    ]


@pytest.mark.parametrize("packing", ["plain", "gz", "zip"])
@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx"])
def test_formats_are_known_by_their_content(tmp_path, saved, kind, packing):
    path = saved(CLEAN)
    if kind == "parquet":
        EXPECTED.set_axis([7, 3, 5]).to_parquet(path)
    elif kind == "xlsx":
        rows = [["Export"], [], list(EXPECTED), *EXPECTED.to_numpy().tolist()]
        workbook(path, notes=[["Read me"], ["first"]], data=rows)
    if packing == "gz":
        path = saved(gzip.compress(path.read_bytes()), "packed")
    elif packing == "zip":
        with zipfile.ZipFile(tmp_path / "packed", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(path, f"export/data.{kind}")
            archive.writestr("__MACOSX/._data.csv", "x")
            archive.writestr("README.txt", "x")
        path = tmp_path / "packed"
    assert_frame_equal(read_table(path), EXPECTED, check_exact=True)
    assert_frame_equal(next(stream_table(path)), EXPECTED, check_exact=True)


@pytest.mark.parametrize("word", ["", "NA", "?", " ? ", "null", "N/A", "NaN", "#N/A", "None"])
def test_missing_numbers(saved, word):
    age = read_table(saved(CLEAN.replace("41", word)))["age"]
    assert age.dtype == np.float64
    np.testing.assert_array_equal(age, [30, np.nan, 55])


def test_missing_text(saved):
    frame = read_table(
        saved("n,land,ok,no\n1,NA,yes,\n2,None,no,NA\n3,?,?,\n4,NULL,no,\n5,DE,no,\n")
    )
    assert frame["land"].dropna().tolist() == ["None", "?", "DE"]
    assert frame["ok"].isna().tolist() == [False, False, True, False, False]
    assert frame["no"].dtype == np.float64 and frame["no"].isna().all()


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("x;y\n1.234;0,5\n12.000;1\n", [1234, 12000]),
        ("x;y\n1.234;0.5\n12.000;1\n", [1.234, 12]),
        ('x,y\n"1,234",0.5\n950,1\n', [1234, 950]),
        ("x,y\n1.234,0\n950,1\n", [1.234, 950]),
        ("x;y\n1,234;0\n0,5;1\n", [1.234, 0.5]),
        ("x\n1.5\n2\n", [1.5, 2]),
        ("x,y\n9007199254740993,0\n-1,1\n", [9007199254740993, -1]),
        ("x,y\n9007199254740993,0\n?,1\n9007199254740995,1\n", LONG),
        ('x,y\n"a, b",0\n5" disk,1\n"two\nlines",1\n', ["a, b", '5" disk', "two\nlines"]),
        ('y, x\n0, "a, b"\n1, "c"\n', ["a, b", "c"]),
        ('x,y\n"say \\"hi\\", go",0\n"b",1\n', ['say "hi", go', "b"]),
        ("x,y\na;b;c,0\nd;e;f,1\ng|h,0\n", ["a;b;c", "d;e;f", "g|h"]),
        ("x;y;z\n1,5;2,5;3,5\n4,5;5,5;6,5\n", [1.5, 4.5]),
        ("x,y\n31.01.2024,0\n01.02.2024,1\n", ["31.01.2024", "01.02.2024"]),
        ("x,y\nTotal,0\npart,1\nTotal,1\n", ["Total", "part", "Total"]),
    ],
)
def test_values(saved, content, values):
    x = read_table(saved(content))["x"]
    assert x.dropna().tolist() == values


def test_categories_that_are_mostly_numbers_stay_text(saved):
    frame = read_table(saved("children,y\n" + "0,1\n1,0\n2,0\n3+,1\n" * 10))
    assert list(frame["children"].cat.categories) == ["0", "1", "2", "3+"]


def test_identifiers_that_repeat_late_are_one_category(saved):
    ids = [f"TX{n}" for n in range(400)] + [" TX7", "", "TX0"]
    path = saved("id,y\n" + "".join(f"{id_},0\n" for id_ in ids))
    for source in (path, pd.read_csv(path)):
        column = read_table(source)["id"]
        assert len(column.cat.categories) == 400
        assert column.astype("str").fillna("").tolist() == [id_.strip() for id_ in ids]


def test_names_stay_as_written(saved):
    frame = read_table(saved(",a<b[0],<script>,=1+1\n0,1,2,=2+2\n1,3,4,<b>\n"))
    assert list(frame) == ["Unnamed: 0", "a<b[0]", "<script>", "=1+1"]
    assert frame["=1+1"].tolist() == ["=2+2", "<b>"]


def test_text_and_skipped_columns_keep_their_spelling(saved):
    path = saved(b"zip,mess,y\n01234,1,0\n99999,inf,1\n00001,%s,1\n" % (b"x" * 200_000))
    frame = read_table(path, text=["ZIP"], skip=["mess"])
    assert frame["zip"].tolist() == ["01234", "99999", "00001"]
    assert frame["mess"].tolist()[:2] == ["1", "inf"]
    (chunk,) = stream_table(path, columns=["Y", "zip", "absent"])
    assert chunk.to_dict("list") == {"zip": ["01234", "99999", "00001"], "y": [0, 1, 1]}


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_row_is_empty_only_if_its_unused_columns_are_too(tmp_path, kind):
    frame = pd.DataFrame({"a": [1, None, None, 4], "b": ["x", "y", None, "z"]})
    getattr(frame, f"to_{kind}")(tmp_path / "data", index=False)
    (chunk,) = stream_table(tmp_path / "data", columns=["a"])
    blank = [np.nan] * (kind == "parquet")  # Nobody pads a Parquet file with blank rows.
    np.testing.assert_array_equal(chunk["a"], [1, np.nan, *blank, 4])
    assert sum(map(len, stream_table(tmp_path / "data", columns=["absent"]))) == 3 + len(blank)


def test_a_dataframe_is_shared_and_never_changed():
    given = pd.DataFrame(
        {" x ": np.arange(3.0, dtype="f4"), "t": [" a", "a", None]}, index=[9, 8, 7]
    )
    before = given.copy()
    frame = read_table(given)
    assert np.shares_memory(frame["x"].to_numpy(), given[" x "].to_numpy())
    assert list(frame["t"].cat.categories) == ["a"]
    frame.loc[0, "x"] = 5
    assert_frame_equal(given, before)
    assert isinstance(frame.index, pd.RangeIndex)


def test_a_slice_of_a_frame_keeps_its_categories():
    frame = read_table(pd.DataFrame({"size": ["1", "2", "big", "big", "big"], "y": range(5)}))
    assert_frame_equal(read_table(frame.iloc[:2]), frame.iloc[:2])


def test_pandas_types():
    frame = read_table(
        pd.DataFrame(
            {
                "nullable": pd.array([1, None], "Int64"),
                "flag": pd.array([True, None], "boolean"),
                "mixed": [1, "2.5"],
                "decimal": [Decimal("0.10"), Decimal("2.675")],
                "sparse": pd.arrays.SparseArray([0, 2]),
                "wait": pd.to_timedelta([60, None], unit="s"),
                "zoned": pd.to_datetime(["2024-01-31 01:00+01:00", None]),
                "day": [date(2024, 1, 31), None],
                "month": pd.period_range("2024-01", periods=2, freq="M"),
                "lists": [[1, 2], None],
            }
        )
    )
    numbers = frame.iloc[:, :6].to_numpy().T
    nan = np.nan
    expected = [[1, nan], [1, nan], [1, 2.5], [0.1, 2.675], [0, 2], [60, nan]]
    np.testing.assert_array_equal(numbers, expected)
    assert all(isinstance(dtype, np.dtype) for dtype in frame.dtypes.iloc[:8])
    assert frame["zoned"][0] == frame["day"][0] == pd.Timestamp("2024-01-31")
    assert frame["month"].tolist() == ["2024-01", "2024-02"]
    assert frame["lists"][0] == "[1, 2]"


def test_typed_cells_in_parquet_and_workbooks(tmp_path):
    rows = [[date(2024, 1, 31), True, 7], [datetime(2024, 2, 1, 12), False, 8]]
    book = workbook(tmp_path / "a.xlsx", data=[["day", "flag", "code"], *rows])
    columns = {"day": [datetime(2024, 1, 31), rows[1][0]], "flag": [True, False], "code": [7, 8]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    expected = pd.DataFrame({**columns, "flag": [1, 0], "code": pd.Categorical(["7", "8"])})
    for path in (book, tmp_path / "a.parquet"):
        assert_frame_equal(read_table(path, text=["code"]), expected)
