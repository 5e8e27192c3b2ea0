import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair import generate
from fedfair.commands import main
from fedfair.data import generator
from fedfair.data.generator.banks import SPREADS
from simulations.bank_differences import spreads


@pytest.fixture(scope="module")
def banks():
    rows = generate(400_000, "II", sites=4)
    return rows.assign(older=rows.customer_age >= 50)


def log_odds(shares):
    return np.log(shares / (1 - shares))


def test_the_spreads_are_those_of_the_census(real_data):
    measured = spreads(pd.read_csv(real_data / "census_states.csv.gz"))
    assert measured == pytest.approx(SPREADS, abs=0.005)


def test_without_sites_the_rows_are_those_of_earlier_releases():
    rows = generate(3000, "V", seed=3)
    sums = rows[["fraud_bool", "customer_age", "zip_count_4w", "credit_risk_score"]].sum()
    assert [*sums, rows.housing_status.cat.codes.sum()] == [40, 122170, 4693409, 408757, 4642]
    pd.testing.assert_frame_equal(
        generate(3000, "V", seed=3, sites=1), rows.assign(bank=pd.Categorical(["A"] * 3000))
    )


def test_banks_differ_in_size_prevalence_and_age_by_the_spreads(banks):
    by_bank = banks.groupby("bank")
    assert list(by_bank.size().sort_values(ascending=False).index) == list("ABCD")
    assert np.log(by_bank.size()).std() == pytest.approx(SPREADS["size"], abs=0.02)
    assert log_odds(by_bank.older.mean()).std() == pytest.approx(SPREADS["age_mix"], abs=0.02)
    frauds = banks[banks.older].groupby("bank").fraud_bool.mean()
    assert log_odds(frauds).std() == pytest.approx(SPREADS["prevalence"], abs=0.07)


@pytest.mark.parametrize(
    ("spread", "target", "trait"),
    [
        ("proxies", "older", "date_of_birth_distinct_emails_4w < 7"),
        ("proxies", "older", "housing_status == 'BE'"),
        ("kinds_of_fraud", "fraud_bool", "keep_alive_session == 1"),
        ("kinds_of_fraud", "fraud_bool", "device_os == 'windows'"),
    ],
)
def test_banks_differ_in_what_tells_age_and_fraud(banks, spread, target, trait):
    shares = log_odds(banks.eval(trait).groupby([banks.bank, banks[target] == 1]).mean()).unstack()
    links = shares[True] - shares[False]
    assert links.std() / abs(links.mean()) == pytest.approx(SPREADS[spread], abs=0.13)


def test_a_customer_keeps_their_bank_and_traits_and_comes_back_in_other_months():
    rows = generate(40_000, sites=3, rows_per_customer=4)
    values = rows.groupby("customer_id").nunique()
    assert len(rows) / len(values) == pytest.approx(4, rel=0.05)
    assert (values[["bank", "fraud_bool", "customer_age", "housing_status"]] == 1).all(axis=None)
    assert values.month.mean() > 2 and values.velocity_6h.mean() > 3.8
    assert (rows.month >= 6).mean() == pytest.approx(0.205, abs=0.01)


@pytest.mark.parametrize(("rows", "sites", "each"), [(30_000, 2, 1), (3000, 4, 1), (20_000, 8, 3)])
def test_the_banks_raise_no_false_alarm(rows, sites, each):
    table = generate(rows, seed=sites, sites=sites, rows_per_customer=each)
    checkup = fedfair.check(dict(list(table.groupby("bank"))))
    assert [one for one in checkup.warnings if "too few to rank" not in one] == []
    assert checkup.data["left_out"].get("customer_id") == ("the customer" if each > 1 else None)


def test_the_command_writes_the_same_banks_in_chunks(tmp_path, monkeypatch, capsys):
    expected = generate(2500, seed=7, sites=30, rows_per_customer=2.5)[:2000]
    monkeypatch.setattr(generator, "_CHUNK_ROWS", 701)
    options = ["--rows", "2000", "--seed", "7", "--sites", "30", "--rows-per-customer", "2.5"]
    assert main(["generate", *options, "--out", str(tmp_path / "a.csv")]) == 0
    written = pd.read_csv(tmp_path / "a.csv").astype(expected.dtypes)
    pd.testing.assert_frame_equal(written, expected, check_exact=True)
    assert "--partition by:bank" in capsys.readouterr().out
