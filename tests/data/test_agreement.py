import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair import FedfairError
from fedfair.data.sites import open_site
from fedfair.schema.rows import rows_at
from tests.samples import applicants, federated, scores

ROWS = applicants(2000)
NEW = applicants(300, seed=9)


@pytest.fixture(scope="module")
def clean():
    return scores(federated(ROWS), NEW)


@pytest.mark.parametrize(
    ("values", "positive"),
    [
        ((0.0, 1.0), None),
        ((False, True), None),
        (("no", "YES"), None),
        (("False", " true "), None),
        (("legit", "Fraud"), "fraud"),
        ((1, 2), 2),
        ((1, 0), "0"),
    ],
)
def test_every_spelling_of_the_label_gives_the_same_model(clean, values, positive):
    rows = ROWS.assign(fraud=ROWS.fraud.map(dict(enumerate(values))))
    assert np.array_equal(scores(federated(rows, positive=positive), NEW), clean)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["legit", "bad"], {}, "'bad', 'legit'.*--positive"),
        (["a", "b", "c"], {"positive": "a"}, "more than two values.*'a', 'b', 'c'"),
        (["legit", "bad"], {"positive": "fraud"}, "never has the value 'fraud'"),
        ([0], {}, "one value only"),
        ([0, 1], {"label": "frad"}, "Did you mean 'fraud'"),
        ([0, 1], {"label": None}, "--label"),
        ([0, 1], {"group": "gender"}, "no column 'gender'"),
        ([0, 1], {"group": "age"}, "Cut it, as in 'age>="),
        ([0, 1], {"group": "risk"}, "risk>=50"),
        ([0, 1], {"drop": "nothing"}, "--drop"),
        ([0, 1], {"fpr": 2}, "--fpr"),
        ([0, 1], {"model": "svm"}, "--model: Choose among xgboost"),
        ([0, 1], {"partition": "dirichlet:0"}, "positive number"),
        ([0, 1], {"clients": 5000}, "from 1 to 1,000"),
        ([0, 1], {"time": "age", "test": NEW}, "only one"),
    ],
)
def test_bad_options_are_refused_with_the_remedy(labels, options, message):
    with pytest.raises(FedfairError, match=message):
        federated(ROWS.assign(fraud=np.resize(labels, len(ROWS))), **options)


def test_rows_without_a_label_are_left_out_and_counted(clean):
    study = federated(pd.concat([ROWS, applicants(37, seed=5).assign(fraud=np.nan)]))
    assert "Left out 37 rows whose label is missing." in study.notes
    assert np.array_equal(scores(study, NEW), clean)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", np.arange(2000)),
        ("ID", np.arange(2000) * 7),
        ("case", np.arange(2000) + 10**6),
        ("customer_id", np.random.default_rng(0).integers(10**9, size=2000)),
        ("email", [f"person{i}@example.org" for i in range(2000)]),
        ("opened", pd.date_range("2024-01-01", periods=20).repeat(100).strftime("%d/%m/%Y")),
    ],
)
def test_identifiers_are_no_input_and_the_run_says_so(clean, name, values):
    study = federated(ROWS.assign(**{name: values}).sample(frac=1, random_state=0), clients=9)
    assert name in study.data["left_out"]
    assert any(name in note for note in study.notes)
    assert np.array_equal(scores(study, NEW), clean)


def test_columns_that_only_resemble_identifiers_stay():
    rng = np.random.default_rng(0)
    rows = ROWS.assign(cents=rng.integers(10**9, size=2000), branch_id=rng.integers(12, size=2000))
    assert federated(rows).data["left_out"] == {"sex": "the group"}
    assert "sex" in federated(rows, keep="sex").model.features


def test_sites_that_spell_and_order_things_differently_give_the_same_model(clean):
    first, second = ROWS[:900], ROWS[900:].iloc[:, ::-1]
    second = second.assign(
        age=second.age.astype(float),
        fraud=second.fraud.map({0: "no", 1: "yes"}),
        channel=pd.Categorical(second.channel.str.upper(), ["WEB", "BRANCH", "APP"]),
    ).rename(columns={"risk": " Risk ", "fraud": "FRAUD"})
    study = federated([first, second], arms="federated,centralized")
    assert np.array_equal(scores(study, NEW), clean)
    assert study.runs[0].test == study.runs[1].test


def test_one_message_lists_every_problem_by_site():
    sites = {
        "north": ROWS,
        "south": ROWS.drop(columns="fraud"),
        "west": ROWS.assign(
            age=np.resize(["young", "old"], 2000), fraud=np.resize([0, 1, 2], 2000)
        ),
    }
    with pytest.raises(FedfairError) as refusal:
        federated(sites)
    message = str(refusal.value)
    assert "south: It has no column 'fraud'" in message
    assert "west: Its column 'age' holds text, where north has numbers" in message
    assert "west: The label 'fraud'" in message
    assert "north:" not in message


def test_a_column_that_gives_the_label_away_is_named():
    leaky = ROWS.assign(chargeback=ROWS.fraud * np.arange(2000) % 977)
    assert list(federated(leaky).data["leaks"]) == ["chargeback"]
    assert not federated(ROWS).data["leaks"]


def test_the_latest_periods_are_the_test_rows_whatever_their_alphabet():
    months = np.resize(["Apr", "Jan", "Feb", "Mar", "May"], 2000)
    rows = ROWS.assign(month=months)
    study = federated(rows, time="month")
    test = rows_at(open_site("site", rows), study.schema).positions["test"]
    assert np.array_equal(test, np.flatnonzero(months == "May"))
    assert "month" not in study.model.features


def test_equal_rows_land_together():
    rows = pd.concat([ROWS] * 3)
    positions = rows_at(open_site("site", rows), federated(rows).schema).positions
    originals = [set(part % 2000) for part in positions.values()]
    assert sum(map(len, originals)) == 2000


def test_few_distinct_rows_still_get_a_sound_and_exact_split():
    rows = applicants(6000)[["fraud", "sex", "channel"]]
    one, many = federated(rows, clients=1), federated(rows[::-1], clients=10)
    sizes = {name: part["rows"] for name, part in one.data["parts"].items()}
    assert sizes == pytest.approx({"train": 3840, "validation": 960, "test": 1200}, rel=0.1)
    assert one.runs[0].test == many.runs[0].test


def test_test_rows_have_no_say_in_the_model():
    other = applicants(500, seed=3).assign(channel="phone", amount=1e9)
    one, two = (federated(ROWS, test=test, fairness="reweight") for test in (NEW, other))
    assert np.array_equal(scores(one, NEW), scores(two, NEW))
    assert one.model.threshold == two.model.threshold


def test_baf_conventions_are_recognised():
    rows = fedfair.generate(20_000)
    study = fedfair.simulate(rows, arms="federated", fairness="none")
    assert study.notes[0].startswith(
        "Recognised BAF's columns: label fraud_bool, group customer_age>=50"
    )
    assert study.runs[0].test["rows"] == (rows.month >= 6).sum()
    column = study.model.features.index("prev_address_months_count")
    assert np.array_equal(
        np.isnan(study.model.transform(rows)[:, column]), rows.prev_address_months_count == -1
    )


def test_too_many_inputs_are_refused():
    wide = pd.DataFrame(np.eye(4, 4001)).assign(fraud=[0, 1, 0, 1])
    with pytest.raises(FedfairError, match="limit is 4,000"):
        federated(wide, group=[], clients=1)
