"""Sites that disagree."""

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair import FedfairError
from tests.samples import applicants, federated, scores

A, B, C = (applicants(3000, seed) for seed in range(3))
WORDS = {"F": "female", "M": "male"}


def checked(*sites, **options):
    return fedfair.check(
        dict(zip("abcd", sites, strict=False)), **{"label": "fraud", "group": "sex"} | options
    )


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (C.assign(amount=100 * C.amount), "'amount' is on another scale"),
        (C.assign(age=12 * C.age), "'age' is on another scale"),
        (C.assign(risk=C.risk / 1000), "'risk' is on another scale"),
        (C.replace({"sex": WORDS}), "the groups in 'sex' are spelled otherwise"),
        (C.replace({"sex": {"F": "W"}}), "the groups in 'sex' are spelled otherwise"),
        (C.assign(fraud=1 - C.fraud), "the label 'fraud' runs the other way"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_odd_site_alone_is_named_and_refused_unless_accepted(odd, message):
    with pytest.raises(FedfairError, match=f"^c: {message}") as refused:
        checked(A, B, odd)
    assert not any(letter.isdigit() for letter in str(refused.value))
    assert any(message in one for one in checked(A, B, odd, accept_differences=True).warnings)
    with pytest.raises(FedfairError, match=message):
        checked(A, odd)


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (C.assign(channel=C.channel.str[0]), "c: 'channel' has other codes"),
        (C.assign(age=C.age.mask(C.index % 4 == 0, 999)), "c: 'age' often holds a number"),
    ],
    ids=["codes", "filler"],
)
def test_what_only_weakens_the_model_is_a_warning(odd, message):
    assert any(one.startswith(message) for one in checked(A, B, odd).warnings)


def test_two_spellings_at_two_sites_each_are_refused():
    with pytest.raises(FedfairError, match="spelled otherwise"):
        checked(A, B, *(rows.replace({"sex": WORDS}) for rows in (C, applicants(3000, 3))))


def test_sites_that_merely_differ_raise_no_alarm():
    sites = [
        rows.assign(county=[f"{name}{n % 4}" for n in rows.index], bank=name)
        for name, rows in zip(
            "abc", (A, B.assign(amount=3 * B.amount), C[C.sex == "F"]), strict=True
        )
    ]
    assert checked(*sites, group=["sex", "county"]).warnings == []


def test_the_census_states_raise_no_alarm(real_data):
    rows = pd.read_csv(real_data / "census_states.csv.gz")
    codes = ["work_class", "marital", "occupation", "birthplace", "relationship"]
    for category in [], codes:
        states = dict(list(rows.groupby("state")))
        checkup = fedfair.check(
            states, label="high_income", group=["race", "sex"], category=category
        )
        assert checkup.warnings == []


def test_units_and_kinds_of_time_must_agree():
    def weighed(rows, unit):
        return rows.assign(age=rows.age.astype(str) + unit)

    with pytest.raises(FedfairError, match="c: Its column 'age' is in lb, not kg"):
        checked(weighed(A, " kg"), weighed(B, " kg"), weighed(C, " lb"))
    months = 202301 + A.index % 12
    for first, other in (months, 100 * months + 28), (17 * 10**8 + A.index, 17 * 10**11 + A.index):
        with pytest.raises(FedfairError, match=r"c: Its time column 't' holds .* where other"):
            checked(A.assign(t=first), B.assign(t=first), C.assign(t=other), time="t")


def test_a_placeholder_in_the_time_column_is_refused_by_its_value():
    days = np.where(A.index % 4, [f"2024-01-{1 + n % 28:02}" for n in A.index], "9999-12-31")
    with pytest.raises(FedfairError, match="9999-12-31"):
        checked(A.assign(t=days), time="t")


def test_a_site_may_lack_an_input_or_the_group_and_hold_extra_columns():
    lacking = federated(
        [A.assign(extra=A.risk), B, C.drop(columns=["tenure", "sex"])], arms="federated,centralized"
    )
    empty = federated([A, B, C.assign(tenure=np.nan, sex=None)])
    assert lacking.data["left_out"]["extra"] == "at one site only"
    assert np.array_equal(scores(lacking, A), scores(empty, A))
    assert lacking.runs[0].test == lacking.runs[1].test
    assert len(lacking.model.score(C.drop(columns="tenure"))) == len(C)


def test_the_column_that_names_the_sites_is_no_input():
    study = federated(A.assign(bank=A.index % 3), partition="by:bank")
    assert "bank" not in study.model.features
    assert any("bank (names the sites)" in note for note in study.notes)


def test_a_label_with_other_values_can_be_told_apart():
    status = np.where(A.index % 10 == 0, "Current", np.where(A.fraud, "Charged Off", "Paid"))
    rows, known = A.assign(fraud=status), A[A.index % 10 > 0]
    with pytest.raises(FedfairError, match="--negative"):
        federated(rows, positive="Charged Off")
    left_out = federated(rows, positive="Charged Off", negative="Paid")
    assert left_out.runs[0].test == federated(known).runs[0].test
    assert any("Left out 300 rows" in note for note in left_out.notes)
    both = federated(rows, positive=["Charged Off", "Current"])
    assert both.runs[0].test == federated(A.assign(fraud=status != "Paid")).runs[0].test


def test_a_column_that_every_positive_has_is_named_as_a_leak():
    rows = A.assign(chargeback=(A.fraud == 1) | (A.index % 12 == 0))
    assert list(checked(rows).data["leaks"]) == ["chargeback"]
