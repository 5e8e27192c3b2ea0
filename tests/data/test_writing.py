import csv

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from fedfair.data.reading import read_table
from fedfair.data.writing import write_table
from fedfair.errors import FedfairError

FIRST = pd.DataFrame({"x": [1, 2], "=t": pd.Categorical(["=1+1", 'a,"b"']), "s": np.float32(0.1)})
LATER = pd.DataFrame({"=t": pd.Categorical([None, "-x"]), "x": [0.1, np.nan], "s": np.float32(2)})


@pytest.mark.parametrize("name", ["a.csv", "a.CSV.GZ", "a.tsv", "a.parquet"])
def test_chunks_come_back_as_they_were(tmp_path, name):
    assert write_table(iter([FIRST, LATER]), tmp_path / name) == 4
    expected = pd.concat([FIRST, LATER], ignore_index=True).astype({"=t": "category", "s": float})
    assert_frame_equal(read_table(tmp_path / name).astype({"s": float}), expected, check_exact=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "+a", "-a", "@a", "\ta", " =a", "-5", "a=b"]
    write_table(pd.DataFrame({"=1+1": cells, "plain": -1.5}), tmp_path / "a.csv")
    lines = (tmp_path / "a.csv").read_text().splitlines()
    assert lines[0] == "'=1+1,plain"
    guarded = [f"'{cell}" for cell in cells[:6]] + cells[6:]
    assert list(csv.reader(lines[1:])) == [[cell, "-1.5"] for cell in guarded]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_nothing_is_replaced_unasked_or_by_half_a_file(tmp_path, name):
    def interrupted():
        yield LATER
        raise KeyboardInterrupt

    path = tmp_path / name
    write_table(FIRST, path)
    before = path.read_bytes()
    with pytest.raises(FedfairError, match="already exists"):
        write_table(LATER, path)
    with pytest.raises(KeyboardInterrupt):
        write_table(interrupted(), path, overwrite=True)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]
    write_table(LATER, path, overwrite=True)
    assert path.read_bytes() != before


def test_refusals(tmp_path):
    with pytest.raises(FedfairError, match=r"End the name in \.csv"):
        write_table(FIRST, tmp_path / "a.xlsx")
    with pytest.raises(FedfairError, match="same columns"):
        write_table([FIRST, LATER[["x"]]], tmp_path / "a.csv")
