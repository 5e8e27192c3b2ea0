"""Many rows to a person."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair import FedfairError
from fedfair.data.customers import find_people
from fedfair.data.sites import open_site, open_table
from fedfair.options.training import DataOptions
from tests.samples import applicants, federated, scores, transactions

ROWS = transactions()


def people_in(rows, **options):
    options = DataOptions.of(**{"label": "fraud", "group": "sex"} | options)
    return find_people(open_table(rows, options), options, options.keep)


def luhn(number):
    digits = [int(digit) for digit in reversed(f"{number}0")]
    return f"{number}{-(sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10}"


KEYS = {
    "CustomerNo": lambda n: n,
    "cc_num": lambda n: 3 * n + 1,
    "x1": lambda n: f"K{n:06}",
    "x2": lambda n: f"person{n}@example.org",
    "x3": lambda n: f"DE44 5001 0517 {n:04} 3249 31",
    "x4": lambda n: int(luhn(411111111100000 + 7 * n)),
    "x5": lambda n: f"+49 151 23{n:05}",
    "x6": lambda n: (n * 7919) % 100_003,
}


@pytest.mark.parametrize("name", KEYS)
@pytest.mark.parametrize("group", ["sex", None])
def test_the_customer_is_found_by_name_or_by_content(name, group):
    rows = ROWS.assign(**{name: ROWS.customer_id.map(KEYS[name])}).drop(columns="customer_id")
    assert people_in(rows, group=group).customer == name


def test_a_person_with_several_cards_is_one_customer():
    rows = ROWS.assign(card_number=2 * ROWS.customer_id + ROWS.index % 2)
    assert people_in(rows).customer == "customer_id"


HASHED = ROWS.assign(
    tok=ROWS.customer_id.map("{:x}f".format), fraud=(ROWS.index % 9 == 0) * 1
).drop(columns="customer_id")


@pytest.mark.parametrize(
    ("change", "group"),
    [
        ({"sex": HASHED.sex.mask(HASHED.index % 60 == 0, "F")}, "sex"),
        ({"age": HASHED.age + HASHED.index % 2, "sex": None}, "age>=50"),
        ({"contact": HASHED.merchant_id + "@shop.example"}, "sex"),
        ({"client": HASHED.merchant_id}, None),
    ],
    ids=["typos", "birthdays", "merchants' e-mails", "a client that is no person"],
)
def test_the_customer_is_found_in_untidy_rows(change, group):
    assert people_in(HASHED.assign(**change), group=group).customer == "tok"


@pytest.mark.parametrize("name", ["client", "officer"])
def test_a_few_officers_or_apps_are_not_the_customers(name):
    rows = applicants(6000).assign(**{name: lambda f: [f"o{n % 40}@bank.example" for n in f.index]})
    assert people_in(rows).customer is None


def test_a_site_that_cannot_tell_its_customers_learns_the_column_from_the_others():
    sites = {"a": HASHED[:9000], "b": HASHED[9000:][["tok", "amount", "fraud"]], "c": HASHED[:6000]}
    assert any("known by tok. Each" in note for note in federated(sites).notes)


@pytest.mark.parametrize("name", ["merchant_id", "x"])
def test_a_merchant_is_no_customer_and_stays_an_input(name):
    rows = applicants(6000)
    shop = np.random.default_rng(1).integers(200, size=len(rows))
    rows = rows.assign(**{name: [f"M{n}" for n in shop]}, sector=shop % 7, lat=np.sin(shop))
    assert people_in(rows).customer is None
    assert name in federated(rows).model.features


def test_a_number_that_settles_the_group_is_no_customer():
    rows = applicants(8000).assign(
        days=lambda f: 365 * f.age + f.index % 12, fee=lambda f: f.age / 3
    )
    assert people_in(rows, group="age>=50").customer is None


@pytest.mark.parametrize(
    ("file", "label", "group"),
    [
        ("adult_train", "income", "sex"),
        ("adult_train", "income", "race"),
        ("credit", "SeriousDlqin2yrs", "age>=50"),
        ("census_states", "high_income", "race"),
        ("baf_natural", "is_fraud", None),
        ("baf_balanced", "fraud_bool", None),
    ],
)
def test_real_tables_with_a_row_for_each_person_have_no_customer(real_data, file, label, group):
    assert not people_in(real_data / f"{file}.csv.gz", label=label, group=group).set_aside


@pytest.mark.parametrize("drop", [[], "customer_id"])
def test_the_reported_figures_hold_on_new_customers(drop):
    rows, new = transactions(4000), transactions(20_000, 1, seed=1)
    holds = {}
    for customer in None, "none":
        study = federated(rows, drop=drop, customer=customer)
        test, truth = study.runs[0].test, roc_auc_score(new.fraud, scores(study, new))
        holds[customer] = abs(test["auc"] - truth) < np.ptp(test["auc_interval"])
        assert customer or "customer_id" not in study.model.features
    assert holds == {None: True, "none": False}


def test_the_split_is_the_same_however_the_customer_is_written_or_dealt():
    first, *others = (
        scores(federated(rows, **options), ROWS)
        for rows, options in [
            (ROWS, {"clients": 1}),
            (ROWS, {"clients": 9, "partition": "dirichlet:0.3"}),
            (ROWS, {"drop": "customer_id"}),
            (ROWS.astype({"customer_id": str}), {"customer": "customer_id"}),
            ([ROWS[ROWS.customer_id % 2 == side] for side in (0, 1)], {}),
        ]
    )
    assert all(np.array_equal(first, other) for other in others)


def test_with_time_a_returning_customer_is_on_both_sides():
    rows = ROWS.assign(month=ROWS.index % 5)
    study = federated(rows, time="month")
    assert study.runs[0].test["rows"] == (rows.month == 4).sum()


def test_a_customer_is_never_an_input_even_when_kept():
    with pytest.raises(FedfairError, match=r"--keep: 'customer_id' is set aside.*--customer none"):
        federated(ROWS, keep="customer_id")
    inputs = ROWS.drop(columns=["fraud", "sex"])
    assert "customer_id" not in fedfair.FairClassifier().fit(inputs, ROWS.fraud).model_.features


def test_floors_count_customers():
    rows = ROWS.copy()
    rows.loc[rows.customer_id < 9, ["channel", "sex"]] = "nine people"
    rows.loc[rows.customer_id == 20, "tenure"] = 777.0
    study = federated(rows)
    assert b"nine people" not in b"".join(study.model.files().values())
    assert "nine people" not in str(study.results())
    assert 777 not in study.model.encoding.edges
    assert b"nine people" in federated(rows, customer="none").model.files()["model.json"]


def test_a_placeholder_is_no_customer():
    rows = ROWS.assign(customer_id=ROWS.customer_id.mask(ROWS.index % 3 == 0, -1))
    site = open_site("site", rows, DataOptions(label="fraud"))
    assert np.bincount(site.customers.numbers).max() <= 12


def test_an_audit_of_the_test_rows_counts_customers_as_the_study_did():
    study = federated(ROWS)
    (audited,) = fedfair.audit(ROWS, model=study, rows="test")["models"].values()
    assert audited["groupings"] == study.results()["runs"][0]["test"]["frozen"]["groupings"]
    with pytest.raises(FedfairError, match="split by customer"):
        fedfair.audit(ROWS.drop(columns="customer_id"), model=study, rows="test")


def test_intervals_cover_the_truth_with_correlated_rows():
    rng, shift, cut, covered = np.random.default_rng(0), 0.15, 1.6, {None: [], "none": []}
    fprs = norm.sf(cut - np.array([0, shift]))
    truths = fprs[0] / fprs[1], norm.sf(cut - 1.5 - np.array([0, shift])).mean(), fprs.mean()
    for _ in range(250):
        who = np.repeat(np.arange(1500), 8)
        group, label = rng.integers(2, size=1500)[who], (rng.random(1500) < 0.15)[who]
        noise = 0.9 * rng.normal(size=1500)[who] + 0.19**0.5 * rng.normal(size=len(who))
        rows = pd.DataFrame(
            {"customer": who, "g": group, "y": label, "s": noise + shift * group + 1.5 * label}
        )
        for customer, hits in covered.items():
            found = fedfair.audit(
                rows,
                label="y",
                score="s",
                group="g",
                threshold=cut,
                customer=customer or "customer",
            )
            figures = found["models"]["s"]
            intervals = (
                figures["groupings"]["g"]["fpr_ratio_interval"],
                figures["overall"]["tpr_interval"],
                figures["overall"]["fpr_interval"],
            )
            hits.append(
                [low <= truth <= high for (low, high), truth in zip(intervals, truths, strict=True)]
            )
    assert all(0.93 <= share <= 0.985 for share in np.mean(covered[None], axis=0))
    assert np.mean(covered["none"]) < 0.75


def test_ten_copies_of_each_customers_row_leave_the_aucs_interval_as_it_was():
    rows, test = transactions(3000, 1), transactions(2000, 1, seed=1)
    once, tenfold = (
        federated(rows, test=pd.concat([test] * n), customer=customer).runs[0].test
        for n, customer in ((1, "none"), (10, "customer_id"))
    )
    widths = [np.ptp(one["auc_interval"]) for one in (once, tenfold)]
    assert widths[1] == pytest.approx(widths[0], rel=0.15)


def test_a_file_that_repeats_itself_is_named_and_gains_no_certainty():
    rows = applicants(5000)
    once, fivefold = federated(rows), federated(pd.concat([rows] * 5))
    assert any("occurs 5 times" in note for note in fivefold.notes)
    assert not any("occurs" in note for note in once.notes)
    widths = [np.ptp(study.runs[0].test["fpr_interval"]) for study in (once, fivefold)]
    assert widths[1] == pytest.approx(widths[0], rel=0.25)
