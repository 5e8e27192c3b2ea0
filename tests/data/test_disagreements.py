"""Data that would give a wrong figure if it were taken at face value."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair import FedfairError
from fedfair.errors import FedfairWarning
from tests.samples import applicants, federated, scores

ROWS, TEST = applicants(3000), applicants(1000, seed=1)
DAYS = pd.Series(pd.date_range("2020-01-01", periods=300).repeat(10))


@pytest.mark.parametrize("spelled", [lambda days: days, lambda days: days.dt.strftime("%Y-%m-%d")])
def test_a_date_that_is_kept_scores_alike_in_evaluation_and_in_predict(spelled):
    def dated(rows):
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta((30 * rows.risk).round(), "D")
        return rows.assign(risk=spelled(days))

    study = federated(dated(ROWS), test=dated(TEST), keep="risk")
    assert study.runs[0].test["auc"] > 0.75
    assert study.runs[0].test["auc"] == pytest.approx(
        roc_auc_score(TEST.fraud, scores(study, dated(TEST)))
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": "old"}, "'age' of the test rows holds text"),
        ({"fraud": np.nan}, "No labelled row"),
    ],
)
def test_test_rows_that_are_written_differently_are_refused(change, message):
    with pytest.raises(FedfairError, match=message):
        federated(ROWS, test=TEST.assign(**change))


def test_test_rows_that_also_train_are_pointed_out():
    assert any("also occur in training" in note for note in federated(ROWS, test=ROWS).notes)
    assert not any("of the test rows" in note for note in federated(ROWS, test=TEST).notes)


@pytest.mark.parametrize("change", [{"channel": np.resize([0, 1, 2], 1000)}, {"risk": np.nan}])
def test_a_column_that_the_test_rows_write_differently_is_pointed_out(change):
    notes = federated(ROWS, test=TEST.assign(**change)).notes
    assert any(f"100% of the test rows, {next(iter(change))}" in note for note in notes)


def test_sites_must_write_time_on_one_scale():
    numbered = ROWS.assign(day=DAYS.dt.strftime("%Y%m%d").astype(int))
    with pytest.raises(FedfairError, match="south: Its time column 'day' holds days like 20240131"):
        federated({"north": ROWS.assign(day=DAYS), "south": numbered}, time="day")
    assert federated(numbered, time="day").runs[0].test["rows"] == 600


@pytest.mark.parametrize(
    "days", [DAYS.dt.strftime("%d%m%Y"), np.resize(["2020.9", "2020.11"], 3000)]
)
def test_dates_that_would_sort_wrongly_as_numbers_are_refused(days):
    with pytest.raises(FedfairError, match="do not sort as numbers"):
        federated(ROWS.assign(day=days), time="day")


def test_the_test_periods_are_the_latest_that_have_labels():
    month = np.arange(3000) % 10
    rows = ROWS.assign(month=month, fraud=ROWS.fraud.where(month < 8))
    assert federated(rows, time="month").schema.split.test_from == 6


def test_one_common_row_does_not_let_other_copies_into_the_test_rows():
    noise = applicants(600).assign(fraud=np.random.default_rng(5).integers(2, size=600))
    default = pd.concat([noise[:1]] * 250).assign(fraud=np.resize([0, 1], 250))
    study = federated(pd.concat([noise] * 4 + [default]))
    assert study.schema.split.copies_apart
    assert study.runs[0].test["auc"] < 0.65


def test_a_third_label_is_refused_though_no_site_holds_three():
    north = ROWS.assign(fraud=ROWS.fraud.map({0: "ok", 1: "Fraud"}))
    with pytest.raises(FedfairError, match="more than two values across the sites"):
        federated([north, TEST.assign(fraud="fraudulent")], positive="Fraud")


def test_two_currencies_are_never_mixed():
    euros, yen = (
        ROWS.assign(amount=ROWS.amount.map(form.format)) for form in ("€{:.2f}", "{:.0f} JPY")
    )
    with pytest.raises(FedfairError, match="west: Its column 'amount' is in JPY"):
        federated({"north": euros, "south": euros, "west": yen})
    with pytest.raises(FedfairError, match="'amount' is in JPY, not EUR"):
        federated(euros).model.predict(yen)


def test_a_dropped_column_can_still_make_the_groups_and_the_sites():
    rows = ROWS.assign(month=np.arange(3000) % 12 + 1)
    data = fedfair.simulate(
        rows,
        label="fraud",
        drop=["age", "month"],
        group="age>=50",
        partition="by:month",
        arms="federated",
    ).data
    assert list(data["group_sizes"]) == ["age<50", "age>=50"]


def test_a_cut_is_compared_in_the_columns_own_precision():
    rows = ROWS.assign(share=np.resize(np.float32([0.1, 0.7]), 3000))
    sizes = fedfair.check(rows, label="fraud", group="share>=0.7").data["group_sizes"]
    assert [group["rows"] for group in sizes.values()] == [1500, 1500]


def test_unseen_groups_are_counted_where_the_group_decides():
    with pytest.warns(FedfairWarning, match="1,000 rows have a group unseen in training"):
        federated(ROWS, fairness="thresholds").model.score(TEST.assign(sex="Female"))


@pytest.mark.parametrize(
    "options", [{"clients": "many"}, {"clients": 2.5}, {"group": 3.5}, {"seed": 2**32}]
)
def test_options_of_the_wrong_kind_get_a_message(options):
    with pytest.raises(FedfairError, match=f"--{next(iter(options))}"):
        federated(ROWS, **options)
