"""A folder of parts reads as the one file of all its rows does."""

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair import FedfairError
from fedfair.commands import main
from fedfair.data.reading import read_table, stream_table
from fedfair.data.reading.parts import sha256_of
from tests.deployment.folders import histograms, new_consortium, run
from tests.samples import applicants, federated

ROWS = applicants(1200).assign(
    zip_code=np.repeat(["12345", "02139"], 600),
    note=[None] * 900 + ["late"] * 300,
    closed=pd.to_datetime([None] * 900 + ["2026-03-04"] * 300),
    children=np.append(np.ones(1199), np.nan),
)


def write(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    (frame.to_parquet if path.suffix == ".parquet" else frame.to_csv)(path, index=False)
    return path


def folder_of(rows, folder, suffix="parquet"):
    for at in range(4):
        part = rows[at * len(rows) // 4 : (at + 1) * len(rows) // 4]
        # As a writer that infers each part's types leaves them.
        part = part.assign(**dict.fromkeys(part.columns[part.isna().all()]))
        write(part[part.columns[:: (-1) ** at]], folder / f"part-{at}.{suffix}")
    write(rows[:0], folder / f"part-4.{suffix}")
    (folder / "_SUCCESS").write_text("done")
    (folder / ".part-0.crc").write_bytes(b"\x01\x02")
    return folder


@pytest.mark.parametrize("suffix", ["parquet", "csv", "csv.gz"])
def test_parts_give_the_values_of_one_file(tmp_path, suffix):
    folder = folder_of(ROWS, tmp_path / "parts", suffix)
    whole = read_table(write(ROWS, tmp_path / f"whole.{suffix}"))
    for found in read_table(folder), pd.concat(stream_table(folder), ignore_index=True):
        for name, values in whole.items():
            assert found[name].isna().equals(values.isna()), name
            assert list(map(str, found[name].dropna())) == list(map(str, values.dropna())) or (
                pd.to_datetime(found[name].astype(object)).astype(values.dtype).equals(values)
            )
    assert whole.zip_code.iloc[-1] == "02139"


def test_a_column_that_is_a_category_in_one_part_is_one_in_all(tmp_path):
    write(pd.DataFrame({"branch": pd.Categorical([7, 8])}), tmp_path / "a.parquet")
    write(pd.DataFrame({"branch": [9]}), tmp_path / "b.parquet")
    assert read_table(tmp_path).branch.tolist() == ["7", "8", "9"]


def test_folders_name_columns_as_they_do_for_pandas(tmp_path):
    rows = ROWS.assign(month=np.arange(1200) % 12, town=np.resize(["Köln/Süd", "a=b"], 1200))
    rows.to_parquet(tmp_path, partition_cols=["month", "town"], index=False)
    found, expected = read_table(tmp_path), pd.read_parquet(tmp_path)
    for name in "month", "town", "tenure":
        assert found[name].tolist() == expected[name].tolist()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("amount,age\n1.5,2\n", r"differ in their columns \('age', 'fraud'\)"),
        ("amount;fraud\n1,5;0\n2,25;1\n", "b.csv has decimal commas"),
        ("amount,fraud\n1.5,0\noops,1\n", r"'oops' in line 3 of .*b\.csv"),
    ],
)
def test_a_part_that_does_not_fit_is_named(tmp_path, other, message):
    (tmp_path / "a.csv").write_text("amount,fraud\n" + "".join(f"{n}.25,0\n" for n in range(50)))
    (tmp_path / "b.csv").write_text(other)
    with pytest.raises(FedfairError, match=message):
        read_table(tmp_path)


def test_a_table_that_keeps_deleted_rows_is_refused(tmp_path):
    (folder_of(ROWS, tmp_path) / "_delta_log").mkdir()
    with pytest.raises(FedfairError, match="Delta"):
        read_table(tmp_path)


def test_a_folder_trains_and_is_scored_as_its_rows_are(tmp_path):
    rows = applicants(2000)
    folder, out = folder_of(rows, tmp_path / "parts"), tmp_path / "scores.csv"
    model = federated(folder).model
    assert model.files() == federated(rows).model.files()
    model.save(tmp_path / "model")
    command = ["predict", str(tmp_path / "model"), str(folder), "--id", "age", "--out", str(out)]
    assert main(command) == 0
    scored = pd.read_csv(out)
    assert scored.age.equals(rows.age)
    assert scored.score.to_numpy() == pytest.approx(model.predict_proba(rows)[:, 1], abs=1e-6)
    assert (
        fedfair.audit(folder, model=model)["models"] == fedfair.audit(rows, model=model)["models"]
    )


def test_a_site_reads_a_folder_and_notices_a_new_part(tmp_path):
    hub, sites = new_consortium(tmp_path)
    (before,), file = run(hub, sites, histograms(1)), sites[0].files[0]
    rows = pd.read_csv(file)
    file.unlink()
    write(rows, file / "a.csv")
    digest = sha256_of(file)
    assert run(hub, sites, histograms(1)) == [before]
    write(rows, file / "b.csv")
    assert run(hub, sites, histograms(1)) == [[before[0] + len(rows)]]
    assert sha256_of(file) != digest
