import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from fedfair import FedfairError, generate
from fedfair.commands import main
from fedfair.data import generator
from simulations.generator_fidelity import STOCK_XGBOOST, measure

TEXT = ["payment_type", "employment_status", "housing_status", "source", "device_os"]


@pytest.fixture(scope="module")
def base():
    return generate(300_000)


@pytest.fixture(scope="module")
def real(real_data):
    rows = pd.read_csv(real_data / "baf_natural.csv.gz")
    return rows.drop(columns="id").rename(columns={"is_fraud": "fraud_bool"})


def assert_share(marks, expected):
    """Within four standard errors."""
    error = np.sqrt(expected * (1 - expected) / len(marks))
    assert marks.mean() == pytest.approx(expected, abs=4 * error)


def test_columns_and_types(base):
    assert base.shape == (300_000, 32)
    assert base.columns[0] == "fraud_bool"
    assert list(base.select_dtypes("category")) == TEXT
    assert set(base.drop(columns=TEXT).dtypes) == {np.dtype("int32"), np.dtype("float64")}
    assert not base.isna().any(axis=None)
    assert set(base["customer_age"]) == set(range(10, 100, 10))
    assert set(base["device_fraud_count"]) == {0}


def test_missing_value_codes(base):
    for name, share in {"prev_address_months_count": 0.71, "bank_months_count": 0.25}.items():
        assert (base[name] == -1).mean() == pytest.approx(share, abs=0.01)
    assert (base["intended_balcon_amount"] < 0).mean() == pytest.approx(0.74, abs=0.01)
    numbers = base.drop(columns=[*TEXT, "intended_balcon_amount", "credit_risk_score"])
    assert {name: set(cells[cells < 0]) for name, cells in numbers.items() if cells.min() < 0} == {
        "prev_address_months_count": {-1},
        "current_address_months_count": {-1},
        "bank_months_count": {-1},
        "session_length_in_minutes": {-1},
        "device_distinct_emails_8w": {-1},
    }


@pytest.mark.parametrize(
    ("condition", "rows", "frauds"),
    [
        ("month < 6", 794_989, 8151),
        ("month >= 6", 205_011, 2878),
        ("month == 2", 136_979, 1198),
        ("customer_age >= 50", 183_013, 4285),
        ("customer_age == 20", 245_855, 1205),
        ("payment_type == 'AC'", 252_071, 4209),
        ("employment_status == 'CC'", 37_758, 932),
        ("housing_status == 'BA'", 169_675, 6357),
        ("housing_status == 'BE'", 169_135, 582),
        ("source == 'TELEAPP'", 7048, 112),
        ("device_os == 'windows'", 263_506, 6507),
    ],
)
def test_base_has_the_real_counts(base, condition, rows, frauds):
    chosen = base.eval(condition)
    assert_share(chosen, rows / 1_000_000)
    assert_share(base["fraud_bool"][chosen], frauds / rows)


@pytest.mark.parametrize("leave_out", [(), ("customer_age",)])
def test_stock_xgboost_scores_as_on_the_real_set(base, leave_out):
    result = measure(base, leave_out=leave_out)
    assert 0.50 <= result["TPR@5%FPR"] <= 0.56
    assert 0.25 <= result["FPR ratio"] <= 0.40


@pytest.mark.parametrize(
    ("variant", "older_share", "train", "test", "separable"),
    [
        ("I", 0.1, (0.011, 0.011), None, None),
        ("II", 0.5, (0.004, 0.019), None, None),
        ("III", 0.5, (0.011, 0.011), None, (0.9, 0.9)),
        ("IV", 0.5, (0.003, 0.017), (0.015, 0.015), None),
        ("V", 0.5, (0.011, 0.011), None, (0.9, 0.5)),
    ],
)
def test_variants_follow_their_definitions(variant, older_share, train, test, separable):
    rows = generate(200_000, variant)
    older, later = rows["customer_age"] >= 50, rows["month"] >= 6
    assert_share(older, older_share)
    for period, rates in [(~later, train), (later, test)] if test else [(True, train)]:
        assert_share(rows["fraud_bool"][~older & period], rates[0])
        assert_share(rows["fraud_bool"][older & period], rates[1])
    assert list(rows.columns[32:]) == (["x1", "x2"] if separable else [])
    if separable:
        groups = [~older & ~later, ~older & later, older]
        for chosen, auc in zip(groups, [*separable, 0.5], strict=True):
            found = roc_auc_score(rows["fraud_bool"][chosen], rows.eval("x1 + x2")[chosen])
            assert found == pytest.approx(auc, abs=0.05)


def test_columns_have_the_shapes_of_a_real_sample(base, real):
    assert list(base.columns[1:]) == list(real.columns.drop("fraud_bool"))
    early = base[:20_000].query("month < 6")
    for name in real.select_dtypes("number"):
        distance = ks_2samp(early[name], real[name].dropna().round(6), method="asymp").statistic
        assert distance < 0.1, name


def test_other_columns_carry_age_as_in_a_real_sample(base, real):
    def age_auc(rows):
        older = rows["customer_age"] >= 50
        inputs = pd.get_dummies(rows.drop(columns=["customer_age", "fraud_bool"])).to_numpy(float)
        model = xgb.train(STOCK_XGBOOST, xgb.DMatrix(inputs[:5000], older[:5000]), 50)
        return roc_auc_score(older[5000:], model.inplace_predict(inputs[5000:]))

    assert age_auc(base[:20_000]) == pytest.approx(
        age_auc(real.query("customer_age > 0")), abs=0.04
    )


@pytest.mark.parametrize("rows", [1, 2, np.int64(33_001)])
def test_a_shorter_table_is_the_start_of_a_longer_one(base, rows):
    pd.testing.assert_frame_equal(generate(rows), base[:rows], check_exact=True)


def test_seeds_give_unrelated_rows():
    first, second = (generate(5000, seed=seed)["velocity_6h"] for seed in (1, 2**70))
    assert abs(first.corr(second)) < 0.06


def test_little_memory_beyond_the_table():
    tracemalloc.start()
    rows = generate(500_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.4 * rows.memory_usage().sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *[({"rows": rows}, "rows must be") for rows in (0, -1, 1.5, "9", True, None, 10**9 + 1)],
        ({"rows": 10**8 + 1}, "fedfair generate"),
        *[({"rows": 1, "variant": name}, "base, I, II, III, IV, V") for name in ("VI", 2, [])],
        *[({"rows": 1, "seed": seed}, "seed must be") for seed in (-1, 0.5, None)],
        *[({"rows": 1, "sites": sites}, "sites must be") for sites in (0, 1001, 2.5, "3", True)],
        *[({"rows": 1, "rows_per_customer": k}, "per customer") for k in (0, np.nan, 1e9, "2")],
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(FedfairError, match=message):
        generate(**arguments)


@pytest.mark.parametrize(("name", "read"), [("a.csv", pd.read_csv), ("a.parquet", pd.read_parquet)])
def test_the_command_writes_the_same_rows_in_chunks(tmp_path, monkeypatch, capsys, name, read):
    monkeypatch.setattr(generator, "_CHUNK_ROWS", 701)
    options = ["--rows", "2000", "--variant", "V", "--seed", "7", "--out", str(tmp_path / name)]
    assert main(["generate", *options]) == 0
    expected = generate(2000, "V", 7)
    written = read(tmp_path / name).astype(expected.dtypes)
    pd.testing.assert_frame_equal(written, expected, check_exact=True)
    printed = capsys.readouterr()
    assert f"rows: 2,000, frauds: {expected['fraud_bool'].sum()}" in printed.out
    assert not printed.err


def test_the_command_replaces_a_file_only_when_asked(tmp_path, capsys):
    path = tmp_path / "a.csv"
    path.write_text("mine")
    command = ["generate", "--rows", "3", "--out", str(path)]
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert path.read_text() == "mine"
    assert main([*command, "--overwrite"]) == 0
    assert len(pd.read_csv(path)) == 3


def test_a_refused_command_writes_nothing(tmp_path, capsys):
    assert main(["generate", "--rows", "0", "--out", str(tmp_path / "a.csv")]) == 1
    assert "rows must be" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
