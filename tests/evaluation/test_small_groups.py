"""Groups are judged by the evidence, and rows with no group are not judged."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import false_positive_rate_ratio

import fedfair
from fedfair import FedfairError, FedfairWarning
from tests.samples import applicants, federated

ROWS = applicants(12_000, bias=0).assign(risk=lambda f: f.risk.fillna(0))


def audited(rows, spec="sex", **options):
    found = fedfair.audit(rows, **{"label": "fraud", "score": "risk", "group": spec} | options)
    (model,) = found["models"].values()
    return model["groupings"][spec] | {"overall": model["overall"]}


@pytest.mark.parametrize(
    ("size", "flagged", "counts"), [(20, 20, True), (60, 15, True), (60, 6, False), (9, 9, False)]
)
def test_a_small_group_counts_where_chance_cannot_explain_its_rate(size, flagged, counts):
    rows, picked = ROWS.copy(), ROWS.index[ROWS.fraud == 0][:size]
    rows.loc[picked, ["sex", "risk"]] = ["X", -9.0]
    rows.loc[picked[:flagged], "risk"] = 9.0
    figures = audited(rows)
    assert figures["groups"]["X"]["in_ratio"] == counts
    assert (figures["fpr_ratio"] < 0.25) == counts


def test_many_groups_that_are_noise_give_no_ratio_and_cost_nothing():
    rows = applicants(45_000).assign(region=lambda f: [f"r{n % 300}" for n in f.index])
    plain, fair = federated(rows, group="region", fairness="none,reweight").runs
    assert audited(rows, "region")["fpr_ratio"] is None
    assert fair.test["tpr_at_fpr"] > plain.test["tpr_at_fpr"] - 0.01


@pytest.mark.parametrize(("rate", "ratio"), [(0.05, 1), (0.1, 0.5)])
def test_small_groups_count_as_one_where_together_they_stand_out(rate, ratio):
    sizes, rates = [10_000] * 2 + [80] * 40, [0.05] * 2 + [rate] * 40
    flags = np.concatenate([np.arange(n) < n * p for n, p in zip(sizes, rates, strict=True)])
    rows = pd.DataFrame({"sex": np.repeat([f"g{i}" for i in range(42)], sizes), "flag": flags})
    rows["fraud"] = (rows.index == 9999) * 1
    assert audited(rows, score=None, flag="flag")["fpr_ratio"] == pytest.approx(ratio, abs=0.001)


def test_a_small_group_that_is_mostly_flagged_is_steered():
    rng, rows = np.random.default_rng(2), 40_000
    group = rng.choice(["a", "b", "c"], rows, p=[0.5, 0.49, 0.01])
    data = pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "abroad": (group == "c") | (rng.random(rows) < 0.01),
            "sex": group,
        }
    )
    data["fraud"] = rng.random(rows) < 1 / (1 + np.exp(4 - data.x - 2.5 * data.abroad))
    innocent = data[(group == "c") & ~data.fraud]
    plain, fair = (
        run.fitted.predict(innocent).mean()
        for run in federated(data, fairness="none,reweight").runs
    )
    assert fair < 0.15 and plain > 0.5


def test_rows_with_no_group_are_reported_and_stay_out_of_the_ratio():
    rows = ROWS.assign(sex=ROWS.sex.mask((ROWS.risk > 1.5) & (ROWS.index % 2 == 0)))
    figures, known = audited(rows, threshold=1.5), rows.dropna(subset="sex")
    assert figures["groups"]["(missing)"]["fpr"] == 1
    assert figures["fpr_ratio"] == pytest.approx(
        false_positive_rate_ratio(known.fraud, known.risk >= 1.5, sensitive_features=known.sex)
    )


def test_an_intersection_with_one_part_known_is_a_group():
    rows = ROWS.assign(
        sex=ROWS.sex.mask(ROWS.index % 2 == 0), old=(ROWS.age > 50).mask(ROWS.index % 4 < 2)
    )
    groups = audited(rows, "sex*old")["groups"]
    assert [name for name, group in groups.items() if not group["in_ratio"]] == [
        "(missing) & (missing)"
    ]
    assert "F & (missing)" in groups


def test_the_estimator_keeps_groups_with_an_ampersand_apart():
    pairs = pd.DataFrame([("a & b", "c"), ("a", "b & c"), ("a", None)] * 4000)
    model = fedfair.FairClassifier().fit(ROWS[["risk"]], ROWS.fraud, sensitive_features=pairs)
    assert model.model_.schema.groupings[0].names[:3] == [
        "'a & b' & c",
        "a & 'b & c'",
        "a & (missing)",
    ]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%d%b%Y"])
def test_a_cut_on_dates_is_a_year_or_a_date(spelling):
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(ROWS.index * 1.5, "D").floor("D")
    rows = ROWS.assign(dob=born.strftime(spelling))
    for spec, group, members in [
        ("dob>=1990", "dob>=1990", born.year >= 1990),
        ("dob>1990", "dob>1990", born.year > 1990),
        ("dob<=1970-06-30", "dob<=1970-06-30", born <= "1970-06-30"),
        ("dob:1960,1980", "1960<=dob<1980", (born.year >= 1960) & (born.year < 1980)),
    ]:
        assert audited(rows, spec)["groups"][group]["rows"] == members.sum()
    for spec in "dob", "dob>=631152000":
        with pytest.raises(FedfairError, match="cut it at a year or a date"):
            audited(rows, spec)


@pytest.mark.parametrize(
    ("spec", "message"), [("sex=Female", "'F', 'M'"), ("age>=500", "nobody is in")]
)
def test_a_group_that_nobody_is_in_is_refused(spec, message):
    with pytest.raises(FedfairError, match=message):
        federated(ROWS, group=spec)


def test_a_float32_equals_its_decimal():
    rows = ROWS.assign(level=np.where(ROWS.risk > 0, 0.7, 0.1).astype("float32"))
    assert audited(rows, "level=0.7")["groups"]["level=0.7"]["rows"] == (ROWS.risk > 0).sum()
    assert (
        audited(rows, score="level", threshold=0.7)["overall"]["selection_rate"]
        == (ROWS.risk > 0).mean()
    )


def test_results_say_only_the_size_of_a_handful():
    rows = ROWS.copy()
    rows.loc[rows.index[rows.fraud == 1][:4], "sex"] = "X"
    assert federated(rows).results()["data"]["group_sizes"]["(rare values)"] == {
        "rows": 4,
        "positives": None,
    }


def test_decisions_are_read_like_the_label_or_as_told():
    words = ROWS.assign(
        fraud=np.where(ROWS.fraud, "fraud", "legit"), call=np.where(ROWS.risk > 1, "fraud", "legit")
    )
    expected = audited(ROWS, threshold=1)["overall"]
    assert audited(words, score=None, flag="call", positive="fraud")["overall"] == expected
    zero = ROWS.assign(fraud=1 - ROWS.fraud, call=ROWS.risk <= 1)
    assert audited(zero, score=None, flag="call", positive=0, flagged=0)["overall"] == expected
    with pytest.raises(FedfairError, match="either 0 or 1"):
        audited(zero, score=None, flag="call", positive=0)


def test_a_score_that_runs_backwards_is_pointed_out():
    with pytest.warns(FedfairWarning, match="runs the wrong way"):
        audit = fedfair.audit(
            ROWS.assign(risk=-ROWS.risk), label="fraud", score="risk", group="sex"
        )
    assert "runs the wrong way" in str(audit)
