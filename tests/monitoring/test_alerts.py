"""Planted faults are found and named, and undisturbed rows are left in peace."""

import json

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from scipy.special import rel_entr
from scipy.stats import chi2_contingency

import fedfair
from fedfair.commands import main
from fedfair.evaluation.monitoring import alerts, checks
from fedfair.evaluation.monitoring.census import Census
from fedfair.metrics.shift import Counted, deviations
from simulations.monitoring import emptied, flagged_more, shifted, with_new_category
from tests.samples import applicants, federated, transactions

KNOWN, NEW, SPARE = applicants(20_000), applicants(12_000, 1), applicants(12_000, 2)
DATED = NEW.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(NEW.index % 91, "D"))
MARCH = DATED.day >= "2024-03-01"


@pytest.fixture(scope="module")
def model():
    return federated(KNOWN, clients=1).model


def found(model, rows, **options):
    """Each alert's remedy, by its kind and column."""
    result = fedfair.monitor(model, rows, **options)
    return {(one["kind"], one["column"]): one["remedy"] for one in result["alerts"]}


def test_undisturbed_rows_raise_nothing(model):
    assert found(model, NEW) == found(model, DATED, time="day") == {}


@pytest.mark.parametrize(
    ("rows", "alert", "remedy"),
    [
        (shifted(NEW, "age"), ("drift", "age"), "retrain"),
        (emptied(NEW, "amount"), ("gaps", "amount"), "mend"),
        (emptied(NEW, "channel"), ("gaps", "channel"), "mend"),
        (with_new_category(NEW, "channel"), ("unseen", "channel"), "mend"),
        (
            NEW.assign(tenure=NEW.tenure.mask(NEW.index % 12 == 0, -999)),
            ("filler", "tenure"),
            "mend",
        ),
        (NEW.assign(tenure=NEW.tenure.mask(NEW.index % 20 == 0, 1)), ("filler", "tenure"), "mend"),
        (NEW.assign(age=NEW.age.mask(NEW.index % 12 == 0, 0)), ("filler", "age"), "mend"),
        (NEW.assign(age=12 * NEW.age), ("drift", "age"), "mend"),
    ],
)
def test_a_planted_fault_is_found_in_its_column_alone(model, rows, alert, remedy):
    raised = found(model, rows.drop(columns="fraud"))
    assert {key: one for key, one in raised.items() if key[1] not in (None, "sex")} == {
        alert: remedy
    }


@pytest.mark.parametrize(
    ("rows", "kinds", "column"),
    [
        (NEW.assign(amount=NEW.amount + 0.01), ("filler", "drift"), "amount"),
        (NEW.fillna({"risk": 0}), ("filler", "gaps"), "risk"),
        (NEW.assign(sex=NEW.sex.map({"F": "female", "M": "male"})), ("unseen",), "sex"),
        (NEW.assign(sex=NEW.sex.replace("F", "W")), ("unseen",), "sex"),
        (NEW.assign(sex=NEW.sex.mask(NEW.index % 5 == 0)), ("gaps",), "sex"),
        (NEW.assign(sex="F"), ("drift",), "sex"),
        (NEW.assign(sex=None), ("gaps",), "sex"),
    ],
)
def test_a_default_or_a_respelled_group_is_a_column_to_mend(model, rows, kinds, column):
    assert found(model, rows.drop(columns="fraud")) == {(kind, column): "mend" for kind in kinds}


def test_a_named_group_that_vanishes_and_a_rare_category_that_spreads_are_to_be_mended():
    known = KNOWN[:4000].assign(channel=KNOWN.channel.mask(KNOWN.index % 200 == 0, "other"))
    model, rows = federated(known, group="sex=F", clients=1).model, NEW[:3000].drop(columns="fraud")
    assert found(model, rows.assign(sex=rows.sex.replace("F", "W"))) == {("drift", "sex"): "mend"}
    spread = found(model, rows.assign(channel=rows.channel.mask(rows.index % 10 == 0, "other")))
    assert spread["filler", "channel"] == "mend" and set(spread.values()) == {"mend"}


def test_a_remedy_follows_from_its_own_period_and_a_cause_of_its_size(model):
    def remedies(rows, kind):
        raised = fedfair.monitor(model, rows, time="day")["alerts"]
        return {p: one["remedy"] for one in raised if one["kind"] == kind for p in one["periods"]}

    january = DATED.day < "2024-02-01"
    broken = DATED.assign(risk=DATED.risk.mask(january, -9))
    collapsed = broken.assign(fraud=DATED.fraud.mask(MARCH, SPARE.fraud))
    assert remedies(collapsed, "tpr") == {
        "all rows": "retrain",
        "2024-03": "retrain",
        "2024-01": "mend",
    }
    volume = remedies(broken.assign(risk=broken.risk + 0.5 * MARCH), "volume")
    assert (volume["2024-01"], volume["2024-03"]) == ("mend", "threshold")
    few_new = with_new_category(DATED, "channel", 0.01).assign(fraud=SPARE.fraud)
    assert remedies(few_new, "unseen") and set(remedies(few_new, "tpr").values()) == {"retrain"}


def test_an_unfair_ratio_is_an_alert_unless_the_card_showed_it():
    model, rows = federated(applicants(8000, bias=2), clients=1).model, applicants(8000, 1, bias=2)
    known = fedfair.monitor(model, rows)
    assert not known["alerts"] and "By sex the FPR ratio is under the bar" in repr(known)
    card = json.loads(json.dumps(model.card))
    for part in "validation", "test":  # As noise leaves them.
        card[part]["groupings"]["sex"] |= {"verdict": "unsure", "fpr_ratio": None, "groups": {}}
    (alert,) = fedfair.monitor(model.but(card=card), rows)["alerts"]
    ratio = known["overall"]["labelled"]["fpr_ratio"]
    assert (alert["kind"], alert["value"], alert["remedy"]) == ("fairness", ratio, "retrain")


def test_a_card_says_what_its_noise_hides(model):
    card = json.loads(json.dumps(model.card))
    for side in card["reference"]["counts"]["rows"]:
        side["score"]["noise"] = 200
    (note,) = fedfair.monitor(model.but(card=card), NEW[:500])["notes"]
    assert "noise on the card can hide" in note and "7% of the rows" in note
    assert not fedfair.monitor(model, NEW[:500])["notes"]


def test_the_threshold_moves_only_on_labels_that_stand_for_all_rows(model):
    def riskier(rows):
        return flagged_more(rows, SPARE, model.predict, lambda one: one.age > 0).reset_index(
            drop=True
        )

    rows = riskier(NEW)
    reviewed = rows.assign(fraud=rows.fraud.where(model.predict(rows) == 1))
    (alert,) = fedfair.monitor(model, reviewed)["alerts"]
    assert "first label all of them, or a random sample" in alert["advice"]
    for only in True, False:
        with pytest.raises(fedfair.FedfairError, match=r"depend on the flag.*random sample"):
            fedfair.adapt(model, reviewed, threshold_only=only)
        with pytest.raises(fedfair.FedfairError, match=r"No row .* has a label"):
            fedfair.adapt(model, rows.assign(fraud=None), threshold_only=only)
    sample = rows.assign(fraud=rows.fraud.where(rows.index % 3 > 0))
    moved = fedfair.adapt(model, sample, threshold_only=True).model
    assert moved.predict(rows[rows.fraud == 0]).mean() == pytest.approx(0.05, abs=0.015)
    late = DATED.assign(fraud=DATED.fraud.mask(MARCH & (model.predict(DATED) == 0)))
    with pytest.raises(fedfair.FedfairError, match="flag in 2024-03"):
        fedfair.adapt(model, late, threshold_only=True, time="day")


def test_a_group_that_is_flagged_half_as_often_again_is_named(model):
    rows = flagged_more(NEW, SPARE, model.predict, lambda one: one.sex == "M")
    (alert,) = (one for one in fedfair.monitor(model, rows)["alerts"] if one["kind"] == "group")
    assert (alert["column"], alert["group"], alert["remedy"]) == ("sex", "M", "retrain")
    assert alert["value"] == pytest.approx(model.predict(rows[rows.sex == "M"]).mean())


def test_more_flags_in_every_group_ask_for_the_threshold_unless_a_feed_is_broken(model):
    rows = flagged_more(NEW, SPARE, model.predict, lambda one: one.age > 0)
    assert found(model, rows) == {("volume", None): "threshold", ("fpr", None): "threshold"}
    assert set(found(model, with_new_category(rows, "channel")).values()) == {"mend"}


def test_only_labels_show_that_fraud_has_changed(model):
    rows = NEW.assign(fraud=SPARE.fraud)
    assert found(model, rows)["tpr", None] == "retrain"
    assert found(model, rows.drop(columns="fraud")) == {}


def test_a_wider_gap_in_false_alarms_is_an_alert_and_a_narrower_one_is_not(model):
    flagged = model.predict(NEW) == 1
    for sex, expected in ("F", True), ("M", False):  # The card has more false alarms in M.
        rows = NEW.assign(fraud=NEW.fraud.mask(flagged & (NEW.sex == sex) & (NEW.index % 4 > 0), 1))
        rows = (
            rows if expected else rows.assign(fraud=rows.fraud.where(NEW.index % 3 > 0, NEW.fraud))
        )
        assert (("fairness", "sex") in found(model, rows)) == expected


def test_the_figures_equal_those_of_scipy_and_fairlearn(model):
    def psi(*counts):
        now, was = ((one / one.sum()).clip(1e-4) for one in map(np.asarray, counts))
        return (rel_entr(now, was) + rel_entr(was, now)).sum()

    rows = shifted(shifted(NEW, "risk"), "tenure")
    overall, edges = fedfair.monitor(model, rows)["overall"], model.card["reference"]
    columns = {name: (rows[name], KNOWN[name]) for name in ("risk", "tenure", "age")}
    for name, both in columns.items():
        bins = [-np.inf, *edges["edges"][name], np.inf]
        now, was = (np.histogram(one.dropna().astype(np.float32), bins)[0] for one in both)
        expected = {"psi": psi(now, was), "gaps": both[0].isna().mean()}
        assert overall["inputs"][name] == pytest.approx(expected | {"unseen": 0}, abs=1e-9), name
    now, was = (one.channel.value_counts().sort_index() for one in (rows, KNOWN))
    assert overall["inputs"]["channel"]["psi"] == pytest.approx(psi(now, was))
    now, was = (
        np.histogram(model.predict_proba(one)[:, 1], [0, *edges["score_edges"], 1])[0]
        for one in (rows, KNOWN)
    )
    # The floor has changed the card's few highest scores.
    assert overall["score_psi"] == pytest.approx(psi(now, was), rel=0.03)

    rates = {"fpr": false_positive_rate, "tpr": true_positive_rate, "flags": selection_rate}
    theirs = MetricFrame(
        metrics=rates, y_true=rows.fraud, y_pred=model.predict(rows), sensitive_features=rows.sex
    )
    assert [overall["labelled"][key] for key in ("fpr", "tpr", "fpr_ratio")] == pytest.approx(
        [theirs.overall.fpr, theirs.overall.tpr, theirs.ratio().fpr]
    )
    ours = {name: one["selection_rate"] for name, one in overall["groupings"]["sex"].items()}
    assert ours == pytest.approx(theirs.by_group["flags"].to_dict())


def test_the_deviations_of_two_cells_are_those_of_the_g_test():
    table = np.array([[970.0, 30], [4920, 80]])
    expected = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert deviations(*map(Counted, table)) ** 2 == pytest.approx(expected)


def test_few_of_many_undisturbed_batches_raise_an_alert(model, monkeypatch):
    def alarms(batches):
        small = (applicants(240, seed).assign(week=np.arange(240) % 3) for seed in batches)
        return sum(bool(found(model, rows, time="week")) for rows in small)

    assert alarms(range(10, 50)) <= 4
    monkeypatch.setattr(alerts, "bar_for", lambda chance, tests: 1.96)
    assert alarms(range(10, 16)) >= 4


def test_a_trivial_shift_in_a_large_batch_is_no_alert(model, monkeypatch):
    rows = applicants(60_000, 3)
    rows["tenure"] += 0.12
    assert found(model, rows) == {}
    monkeypatch.setattr(checks, "_PSI", 1e-6)
    assert ("drift", "tenure") in found(model, rows)


def test_a_customers_rows_are_no_new_evidence(monkeypatch):
    model = federated(transactions(3000, 4), clients=1, customer="customer_id").model
    assert set(model.card["reference"]["counts"]) == {"rows", "customers"}
    batches = [transactions(50, 40, seed) for seed in range(1, 5)]
    assert sum(bool(found(model, rows)) for rows in batches) <= 1
    unnamed = fedfair.monitor(
        model, transactions(100, 4, 1).drop(columns="customer_id"), customer="none"
    )
    assert "Give --customer" in unnamed["notes"][0]
    monkeypatch.setattr(Census, "repeating", lambda self, *_: self)
    assert all(found(model, rows) for rows in batches)


def test_drift_that_the_model_was_tested_on_is_no_alert():
    def months(rows, *which):
        month = np.resize(which, len(rows))
        return rows.assign(month=month, tenure=rows.tenure + month / 2, age=rows.age + 12 * month)

    model = federated(months(KNOWN[:10_000], *range(5)), clients=1, time="month").model
    result = fedfair.monitor(model, months(NEW, 4, 5).drop(columns="fraud")[:4000], since=5)
    assert (
        set(result["moving"]) == {"tenure", "age"}
        and result["overall"]["inputs"]["tenure"]["psi"] > 0.3
    )
    assert "drift" not in [one["kind"] for one in result["alerts"]]
    assert ("drift", "tenure") in found(model, months(NEW, 12))
    alone = months(NEW, *range(5)).assign(tenure=NEW.tenure + 2)  # As in the test month.
    assert ("drift", "tenure") in found(model, alone)


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%Y%m%d", "%Y%m", None])
def test_a_fault_is_placed_in_its_period(model, written):
    rows = DATED.assign(amount=DATED.amount.mask(DATED.day.dt.month == 2))[:3000]
    if written:
        days = rows.day.dt.strftime(written)
        rows = rows.assign(day=days if "-" in written else days.astype(int))
    result = fedfair.monitor(model, rows, time="day")
    assert result["alerts"][0]["periods"] == ["all rows", "2024-02"]
    assert result.table().rows.tolist() == [3000, *DATED[:3000].groupby(DATED.day.dt.month).size()]
    assert found(model, rows, time="day", since="2024-03") == {}


@pytest.mark.parametrize(
    ("state", "word"),
    [("none", "No label has"), ("uneven", "depend on the flag"), ("late", "still out")],
)
def test_labels_that_are_late_or_follow_the_flags_get_a_word(model, state, word):
    flags = model.predict(DATED)
    unknown = MARCH & {"none": True, "uneven": flags == 0, "late": DATED.index % 2 == 0}[state]
    result = fedfair.monitor(model, DATED.assign(fraud=DATED.fraud.mask(unknown)), time="day")
    assert result.table().labels.tolist() == ["late", "complete", "complete", state]
    assert word in repr(result) and not result["alerts"]
    counted = ~unknown if state == "late" else ~MARCH
    assert result["overall"]["labelled"]["fpr"] == pytest.approx(
        flags[counted & (DATED.fraud == 0)].mean()
    )
    assert (result["periods"][-1]["labelled"] is None) == (state != "late")


def test_several_files_give_the_figures_of_one(model):
    rows = shifted(DATED[:3000], "age")
    apart, pooled = (
        fedfair.monitor(model, one, time="day") for one in ([rows[:900], rows[900:]], rows)
    )
    assert all(apart[key] == pooled[key] for key in ("alerts", "overall", "periods"))


def test_rows_without_the_group_are_still_monitored(model):
    result = fedfair.monitor(model, NEW.drop(columns="sex"))
    assert "No figures by sex" in result["notes"][0] and result["overall"]["labelled"]["tpr"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (NEW.drop(columns="risk"), {}, "lacks: 'risk'"),
        (NEW[:20], {}, "takes 30 rows"),
        (NEW, {"since": "2024-01"}, "only with a time column"),
        (NEW, {"time": "when"}, "--time.*when"),
        (NEW, {"label": "outcome"}, "--label.*outcome"),
        (NEW, {"group": "age"}, "--group"),
        (NEW, {"time": "age"}, "70 periods"),
        (NEW, {"time": "risk"}, "Many rows have no date"),
        (DATED, {"time": "day", "since": "March"}, "like 2024-03"),
        (DATED, {"time": "day", "since": 3}, "written like 2024-03"),
        (DATED, {"time": "day", "since": "2025-01"}, "since 2025-01"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(model, rows, options, message):
    with pytest.raises(fedfair.FedfairError, match=message):
        fedfair.monitor(model, rows[:2000], **options)


def test_a_scheduler_can_tell_alerts_from_errors(model, tmp_path):
    model.save(tmp_path / "model")
    batches = {0: NEW[:2000], 3: emptied(NEW[:2000], "risk"), 1: NEW.drop(columns="risk")}
    for status, rows in batches.items():
        rows.to_csv(file := tmp_path / f"{status}.csv", index=False)
        out = tmp_path / str(status)
        assert main(["monitor", str(tmp_path / "model"), str(file), "--out", str(out)]) == status
        assert (out / "report.html").exists() == (status != 1)
    assert json.loads((tmp_path / "3/results.json").read_text())["alerts"][0]["column"] == "risk"
