"""What cannot be read gets a message that says where, and shares no cell."""

import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fedfair.data.reading import limits, read_table, text
from fedfair.errors import FedfairError

ROWS = "".join(f"{n}.5,a,{n % 2}\n" for n in range(40))
HEAD = "amount,kind,fraud\n"


def packed(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.csv", content)
    return data.getvalue()


def workbook(*sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for cells in sheets:
        sheet = book.create_sheet()
        for name, value in cells.items():
            sheet[name] = value
    book.save(data)
    return data.getvalue()


SHEET = {"A2": "x", "A3": 1, "A4": 2, "A5": 3}
REFUSED = {
    "stray word": (HEAD + ROWS + "secret,a,0\n" + ROWS, "'amount'.*'secret' in line 42.*--drop"),
    "stray word first": (HEAD + "secret,a,0\n" + ROWS, "'secret' in line 2"),
    "one word often": (HEAD + ROWS + "secret,a,0\n" * 20, "'secret' in line 42"),
    "after odd lines": (f'Title\n\n{HEAD}1,"a\nb",0\n\n,,\n{ROWS}secret,a,0\n', "line 48"),
    "inf": (HEAD + ROWS + "-inf,a,0\n", "'amount'.*'-inf' in line 42"),
    "overflow": (HEAD + ROWS + "1e999,a,0\n", "'1e999' in line 42"),
    "two marks": (HEAD + ROWS + '"2,5",a,0\n', "'2,5' in line 42"),
    "two currencies": ("x,y\n$1,0\n€2,1\n$3,0\n€4,1\n", "'€2' in line 3"),
    "ambiguous comma": ('x,y\n"1,234",0\n5,1\n', "ambiguous.*'1,234' in line 2"),
    "ambiguous point": ("x;y\n5;1\n1.234;0\n", "ambiguous.*'1.234' in line 3"),
    "truncated": (HEAD + ROWS + "1.5,secret", "line 42 has 2 cells, but the header has 3"),
    "extra cell": (HEAD + "1,secret,0,0\n" + ROWS, "line 2 has 4 cells"),
    "truncated in a quote": ('x,y\n1,a\n2,"secret', "line 3 opens a quote"),
    "open quote": (HEAD + ROWS + '1,a,"0\n' + ROWS, "line 42 opens a quote"),
    "two open quotes": (HEAD + ROWS * 9 + f'1,"a,0\n{ROWS}1,"b,0\n', "line 362 opens a quote"),
    "repeated name": ("Age,x, age\n1,2,3\n", r"two columns named 'age' \(columns 1 and 3\)"),
    "no header": ("1.5,secret,0\n" + ROWS, "not a header"),
    "no rows": (HEAD, "no rows"),
    "empty": ("", "is empty"),
    "json": ('[{"x": 1, "y": 2}]', "not a table"),
    "image": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table"),
    "cut gzip": (gzip.compress((HEAD + ROWS).encode())[:-12], "cut short"),
    "cut zip": (packed(a=HEAD + ROWS)[:-30], "cut short"),
    "cut parquet": (pd.DataFrame({"x": [1]}).to_parquet()[:-9], "cut short"),
    "cut workbook": (workbook(SHEET)[:-99], "cut short"),
    "two tables": (packed(a=HEAD + ROWS, b=HEAD + ROWS), "a.csv, b.csv"),
    "two sheets": (workbook(SHEET, SHEET), "same columns in the sheets"),
    "stray cell": (workbook({**SHEET, "A6": "secret"}), "'secret' in row 6 of sheet 'Sheet1'"),
    "far cell": (workbook({**SHEET, "XFD1048576": 1}), "reaches to XFD1048576"),
    "inf in parquet": (pd.DataFrame({"x": [1, np.inf]}).to_parquet(), "'inf' in row 2"),
    "columns": (",".join(f"c{n}" for n in range(10_001)) + "\n", "10,001 columns"),
    "long cell": (f"{HEAD}1,{'secret' * 20_000},0\n", "'kind'.*100,000 characters.*line 2"),
    "bytes": ((HEAD + "1,Köln,0\n" * 30_000).encode() + b"1,\xff,0\n", "not text.*line 30002"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusal(tmp_path, case):
    content, message = REFUSED[case]
    path = tmp_path / "export.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(FedfairError, match=message) as caught:
        read_table(path)
    assert "export.csv" in str(caught.value) and len(str(caught.value)) < 600
    assert "secret" not in caught.value.shareable and "export.csv" not in caught.value.shareable


def test_no_such_file(tmp_path):
    with pytest.raises(FedfairError, match=r"absent\.csv cannot be read: No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(FedfairError, match="is a folder with no table"):
        read_table(tmp_path)


def test_a_dataframe_names_the_row_by_its_index():
    frame = pd.DataFrame({"x": [1, "oops", 2]}, index=[10, 20, 30])
    with pytest.raises(FedfairError, match="'oops' in the row with index 20"):
        read_table(frame)
    assert read_table(frame, skip=["x"])["x"].tolist() == ["1", "oops", "2"]


@pytest.mark.parametrize(
    "content",
    [
        lambda: gzip.compress(b"x,y\n" + b"0,0\n" * 300_000),
        lambda: packed(a="x,y\n" + "0,0\n" * 300_000),
        lambda: pd.DataFrame({"x": np.zeros(1_200_000)}).to_parquet(),
    ],
)
def test_unpacked_size(tmp_path, monkeypatch, content):
    (tmp_path / "data").write_bytes(content())
    assert len(read_table(tmp_path / "data")) >= 300_000
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(FedfairError, match="200 times its size"):
        read_table(tmp_path / "data")


def test_a_row_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_ROW_BYTES", 1 << 20)
    (tmp_path / "data").write_text(HEAD + ROWS * 9 + "x" * (9 << 20))
    with pytest.raises(FedfairError, match="has a row past the limit"):
        read_table(tmp_path / "data")
