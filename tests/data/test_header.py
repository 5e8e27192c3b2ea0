"""No cell passes for a name, and real headers are read however odd they are."""

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fedfair.data.reading import read_table, stream_table
from fedfair.errors import FedfairError

PEOPLE = "Bob Smith,Paris,legit\nCy Jones,Rome,legit\nDi Brown,Oslo,legit\n"
HEADERLESS = {
    "all text": "Ada Lovelace,London,legit\n" + PEOPLE,
    "the label's name as its only such value": "Ada Lovelace,London,fraud\n" + PEOPLE,
    "the label's name as a value": "Ada Lovelace,London,fraud\n" + PEOPLE + "Ed Fox,Bern,fraud\n",
    "the label's name further down": "Ada Lovelace,London,legit\nEd Fox,Bern,fraud\n" + PEOPLE,
    "a customer": "Ada Lovelace,DE89370400440532013000,ada@example.org,12.5,fraud\n"
    + "Bob Smith,GB82WEST12345698765432,bob@example.org,7,legit\n" * 3,
    "an address above nothing": "ada@example.org,x\n,1\n,2\n",
    "one number": "Ada,London,Engineer,1\nBob,Paris,Cook,0\n",
    "numbers that count up": "0,1,Ada\n1,0,Bob\n2,0,Cy\n",
    "small numbers": "1,2,3\n4,5,6\n",
    "no answers": "Ada,unknown,unknown\nBob,1,2\nCy,3,4\n",
    "gaps": "Ada,,\nBob,1,2\nCy,3,4\nDi,5,6\n",
    "dates": "Ada,2024-01-31\nBob,2024-02-01\n",
    "a late row of words": "Ada,1,2\nBob,3,4\nCy,5,6\nDi,fraud,ask\nEd,7,8\n",
    "under a title": "Export\n\nAda,12.5,fraud\nBob,7,legit\n",
    "spaces": "Ada 12.5 fraud\nBob 7 legit\n",
}
HEADED = [
    "name,city,fraud\nAda Lovelace,London,fraud\n" + PEOPLE,
    "Name,City,Class\nAda Lovelace,London,fraud\n" + PEOPLE,
    "Kunde,Ort,Betrug\n" + PEOPLE * 2,
    "V1,V2,V3\n" + PEOPLE,
    "amount,fraud\n1,fraud\n2,legit\n",
    "0,1,2\n5.5,1,0\n7,2,1\n",
    "country,2022,2023\nDE,1.5,2.5\nFR,3,4\n",
    "10,25,50,fraud\n1,2,3,0\n4,5,6,1\n",
    "0.5,amount,age\n1,2,3\n4,5,6\n",
    "2024-01,2024-02\n1,2\n3,4\n",
    "x1,x2,NA,unknown,€,名前\n1,2,3,4,5,太郎\n",
    "precision@5,Q12,IBAN\n1,2,DE89370400440532013000\n",
    "V1,V2,fraud\nA1,B2,0\nA2,B1,1\n",
]


@pytest.mark.parametrize("expect", [[], ["fraud"]])
@pytest.mark.parametrize("case", HEADERLESS)
def test_a_file_without_a_header_is_refused(tmp_path, case, expect):
    (tmp_path / "data").write_text(HEADERLESS[case])
    with pytest.raises(FedfairError, match="not a header") as caught:
        read_table(tmp_path / "data", expect=expect)
    assert "ada" not in caught.value.shareable.lower()


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.data())
def test_no_mix_of_usual_columns_passes_without_a_header(tmp_path_factory, data):
    values = {
        "name": ["Ada King", "Bob Smith", "Cy Jones", "Di de Vries", "Ed O'Neil"],
        "id": ["C1", "C22", "C333"],
        "amount": ["12.5", "7", "", "NA", "1999"],
        "day": ["2024-01-31", "2023-05-06"],
        "label": ["fraud", "legit"],
        "flag": ["0", "1"],
    }
    names = data.draw(st.lists(st.sampled_from(list(values)), min_size=2, unique=True))
    first = [data.draw(st.sampled_from(values[name])) for name in names]
    rows = [[values[name][n % len(values[name])] for name in names] for n in range(10)]
    path = tmp_path_factory.mktemp("header") / "data"
    path.write_text("\n".join(map(",".join, [first, *rows])))
    with pytest.raises(FedfairError, match="not a header"):
        read_table(path, expect=["fraud"])
    path.write_text("\n".join(map(",".join, [names, first, *rows])))
    assert list(read_table(path, expect=["fraud"])) == names


@pytest.mark.parametrize("content", HEADED)
def test_odd_headers_are_read(tmp_path, content):
    (tmp_path / "data").write_text(content, "utf-8")
    names, *rows = content.splitlines()
    frame = read_table(tmp_path / "data", expect=["fraud"])
    assert (list(frame), len(frame)) == (names.split(","), len(rows))


def test_a_sheet_of_notes_does_not_stand_in_for_a_table_without_a_header(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Rows"])
    book.active.append([3])
    sheet = book.create_sheet()
    for row in [["Ada", 12.5, "fraud"], ["Bob", 7, "legit"], ["Cy", 3, "legit"]]:
        sheet.append(row)
    book.save(tmp_path / "data")
    with pytest.raises(FedfairError, match="not a header"):
        read_table(tmp_path / "data", expect=["fraud"])


def test_a_frame_that_took_a_customer_for_its_names_is_refused():
    with pytest.raises(FedfairError, match="not a header"):
        read_table(pd.DataFrame({"Ada": ["Bob"], "ada@example.org": ["bob@example.org"]}))


BODY = "".join(f"A{n},{n}.5,{n}\n" for n in range(1, 30))


@pytest.mark.parametrize(
    "first", ["A0,unknown,unknown", "A0,ask,later", ",unknown,", "Bob,ask,ask"]
)
def test_a_first_row_of_words_is_no_row_of_units(tmp_path, first):
    (tmp_path / "data").write_text(f"id,x,w\n{first}\n{BODY}")
    with pytest.raises(FedfairError, match=r"not like them: .* in line 2"):
        read_table(tmp_path / "data")


@pytest.mark.parametrize("units", [",EUR,EUR", ",,years", "-,(net),[count]"])
def test_units_are_left_out_unless_every_row_must_count(tmp_path, units):
    (tmp_path / "data").write_text(f"id,x,w\n{units}\n{BODY}")
    assert len(read_table(tmp_path / "data")) == 29
    with pytest.raises(FedfairError, match="may hold units and not data in line 2"):
        next(stream_table(tmp_path / "data", every_row=True))
