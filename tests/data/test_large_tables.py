"""A table that is kept on disk, or has identifiers, reads and trains as any other."""

import errno
import tempfile

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair import FedfairError
from fedfair.data import shelf
from fedfair.data.own_columns import OwnColumns
from fedfair.data.pinned import PinnedTable
from fedfair.data.reading import identifiers, keeping, read_table, tables
from fedfair.data.sites import open_site, open_table
from fedfair.data.table import Table
from fedfair.federation.questions import alone
from fedfair.training.setup import check_sites

ROWS = 12_000


@pytest.fixture(scope="module")
def rows():
    rng, number = np.random.default_rng(0), np.arange(ROWS)
    risk = rng.normal(size=ROWS)
    return pd.DataFrame(
        {
            "payment": [f"P{n}é" if n % 50 else "NA" for n in rng.permutation(ROWS)],
            "price": [f"${n}.25" for n in rng.permutation(ROWS)],
            "day": 20240101 + number * 28 // ROWS,
            "risk": risk,
            "grows": (number - 100) ** 2 * rng.choice([-1, 1], ROWS),
            "late_gaps": pd.Series(number % 7, dtype="Int64").mask(number > ROWS - 500),
            "channel": rng.choice(["web", "shop"], ROWS),
            "age": rng.integers(18, 90, ROWS),
            "fraud": (risk + rng.logistic(size=ROWS) > 3).astype(int),
        }
    )


@pytest.fixture(params=["csv", "parquet"])
def folder(request, rows, tmp_path):
    for part in range(6):
        own = rows[part * ROWS // 6 : (part + 1) * ROWS // 6]
        getattr(own, f"to_{request.param}")(tmp_path / f"{part}.{request.param}", index=False)
    return tmp_path


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(keeping, "MOST_IN_MEMORY", 150_000)
    monkeypatch.setattr(identifiers, "FEWEST_ROWS", 1000)


def labels(table, name):
    text = table.text(name)
    return np.array([*text.labels, None])[text.codes].tolist()


def test_every_column_reads_as_from_memory(folder, little_memory):
    large, small = open_table(folder), Table(read_table(folder))
    assert isinstance(large._whole("risk"), shelf.Shelved)
    assert large.identifiers("payment") is not None
    assert large.identifiers("channel") is None
    shuffled = np.random.default_rng(0).integers(0, ROWS, 5000)
    for at in slice(0, ROWS), slice(3000, 9000), np.sort(shuffled), shuffled, shuffled[:0]:
        one, other = large.take(at), small.take(at)
        for name in small.names:
            assert (one.kind(name), one.unit(name)) == (other.kind(name), other.unit(name))
            assert labels(one, name) == labels(other, name)
            if other.kind(name) == "number":
                np.testing.assert_array_equal(one.numbers(name), other.numbers(name), strict=True)
        assert np.array_equal(one.periods("day"), other.periods("day"))


def test_it_trains_the_same_model(folder, rows, request):
    options = {"label": "fraud", "group": "age>=50", "time": "day", "fairness": "reweight"}
    small = fedfair.simulate(folder, arms="federated", clients=1, **options)
    request.getfixturevalue("little_memory")
    large = fedfair.simulate(folder, arms="federated", clients=13, **options)
    assert "payment" in large.data["left_out"]
    assert large.data["left_out"] == small.data["left_out"]
    assert large.model.files() == small.model.files()
    assert large.runs[0].test == small.runs[0].test


def test_a_site_can_rename_and_pin_its_columns(folder, rows, little_memory):
    table = open_table(folder, own=OwnColumns(rename={"age": "years", "payment": "reference"}))
    pinned = PinnedTable(table, {"years": "number", "reference": "text", "new": "number"}, {}, {})
    assert np.array_equal(pinned.numbers("years"), rows.age)
    assert labels(pinned, "reference") == [None if one == "NA" else one for one in rows.payment]
    assert np.isnan(pinned.take(np.arange(3000)).numbers("new")).all()


def test_one_long_cell_among_identifiers_loses_nothing(rows, tmp_path, little_memory):
    words = [*rows.payment[:-1], "x" * 99]
    for part in range(3):
        pd.DataFrame({"payment": words[part * 4000 :][:4000]}).to_parquet(tmp_path / f"{part}.pq")
    assert labels(open_table(tmp_path), "payment") == [None if w == "NA" else w for w in words]


def test_no_file_with_a_name_holds_the_rows(folder, little_memory, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path_factory.mktemp("scratch")))
    table = open_table(folder)
    assert isinstance(table._whole("risk"), shelf.Shelved)
    assert not list(scratch.iterdir())


def test_a_full_disk_is_named(folder, little_memory, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(FedfairError, match=r"No space left.*TMPDIR"):
        open_table(folder)


def test_too_many_rows_are_refused(folder, monkeypatch):
    monkeypatch.setattr("fedfair.data.reading.limits.MAX_ROWS", ROWS - 1)
    with pytest.raises(FedfairError, match="more than 11,999 rows"):
        tables.read_table(folder)


def test_a_part_with_no_dates_leaves_the_others_typed(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "MOST_IN_MEMORY", 10)
    days = pd.date_range("2024-01-01", periods=3)
    for part, own in enumerate([days, [None] * 3, days]):
        pd.DataFrame({"when": own, "amount": 1.5}).to_parquet(tmp_path / f"{part}.parquet")
    seconds = [day.timestamp() for day in days]
    found = open_table(tmp_path).numbers("when")
    np.testing.assert_array_equal(found, [*seconds, *[np.nan] * 3, *seconds])


def test_a_code_is_one_category_in_parts_with_and_without_gaps(tmp_path):
    pd.DataFrame({"mcc": [5411, 7011], "n": 1}).to_csv(tmp_path / "0.csv", index=False)
    pd.DataFrame({"mcc": [5411, None, 7.1], "n": 1}).to_csv(tmp_path / "1.csv", index=False)
    table = open_table(tmp_path, fedfair.Options.of(category="mcc"))
    assert labels(table, "mcc") == ["5411", "7011", "5411", None, "7.1"]


def test_the_month_of_the_parts_folders_is_no_input_unless_kept(rows, tmp_path):
    rows.assign(month=rows.index % 3).to_parquet(tmp_path, partition_cols=["month", "channel"])
    inputs = fedfair.check(tmp_path, label="fraud").data["inputs"]
    assert "channel" in inputs
    assert "month" not in inputs
    assert "month" in fedfair.check(tmp_path, label="fraud", keep="month").data["inputs"]
    assert fedfair.check(tmp_path, label="fraud", time="month").data["time"] == "month"


@pytest.mark.parametrize(("folder", "shared"), [("month", "batch"), ("mois", "month")])
def test_the_month_of_the_parts_folders_is_set_aside_when_renamed(rows, tmp_path, folder, shared):
    rows.assign(**{folder: rows.index % 3}).to_parquet(tmp_path, partition_cols=[folder, "channel"])
    own = OwnColumns(rename={folder: shared, "channel": "route"})
    assert list(open_table(tmp_path, fedfair.Options.of(), own=own).set_aside) == [shared]


@pytest.mark.parametrize("why", ["an identifier", "dropped", "dates", "a running number"])
def test_what_a_site_sets_aside_is_no_input_whatever_its_reason(rows, why):
    options = fedfair.Options.of(label="fraud")
    site = open_site("one", rows[["risk", "age", "fraud"]], options)
    site.set_aside = {"age": why}
    assert alone(check_sites(options), site).data["left_out"] == {"age": why}
