import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair.evaluation.monitoring.gauge import Gauge
from fedfair.federation.questions import at_once
from fedfair.schema.profile import Profile
from tests.samples import applicants, federated
from tests.test_saved_formats import SAVED

ROWS = applicants(4000).assign(month=lambda rows: 202401 + rows.index % 5)
ROWS.loc[:2, "amount"] = np.nan
ROWS.loc[:13, "sex"] = "X"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    federated(
        ROWS, arms="federated,adapted", clients=2, time="month", fpr=0.1, out=out, report=False
    )
    return out


def test_each_folder_has_a_card_with_its_own_runs_figures(out):
    runs = json.loads((out / "results.json").read_text())["runs"]
    assert [run["arm"] for run in runs] == ["federated", "adapted", "adapted"]
    for run in runs:
        card, page = fedfair.load(out / run["path"]).card, out / run["path"] / "card.html"
        for key in "rows", "tpr", "fpr", "fpr_interval":
            assert card["test"][key] == run["test"]["frozen"][key]
        assert card["created"] == str(date.today())
        for note in (one for one in card["notes"] if one.startswith("Its threshold is")):
            assert f"{card['threshold']:.4g}," in note
        assert card["data"]["sites"] == ([run["site"]] if run["site"] else ["site-1", "site-2"])
        assert bool(card["made_from"]) == (run["arm"] == "adapted")
        for words in "--fpr 0.1", "2024-01 to 2024-05", "Calibration by group", "Limits":
            assert words in page.read_text("utf-8")


def test_the_counts_are_the_rows_own_but_for_the_floor(out):
    model = fedfair.load(out)
    earlier, later = model.card["reference"]["counts"]["rows"]
    flags, last = model.predict(ROWS), ROWS.month == 202405
    assert later["flags"]["counts"] == np.bincount(flags[last]).tolist()
    women = np.bincount(flags[~last & (ROWS.sex == "F")]).tolist()
    assert earlier["groups"]["sex"][0]["counts"] == women
    assert earlier["inputs"]["amount"]["counts"][0] == 5  # There are 3.
    assert (later["groups"]["sex"][2]["counts"], (last & (ROWS.sex == "X")).sum()) == ([0, 0], 2)
    tables = [one for side in (earlier, later) for one in (*side["inputs"].values(), side["score"])]
    assert {count for one in tables for count in one["counts"] if count < 10} == {0, 5}


def test_no_subtraction_gives_a_group_under_the_floor(out):
    model = fedfair.load(out)
    card, test = model.card, ROWS[ROWS.month == 202405]
    host, groups = test.sex.mode()[0], card["test"]["groupings"]["sex"]["groups"]
    scored = model.score(test).assign(sex=test.sex.replace("X", host), fraud=test.fraud)
    assert not {"rows", "positives"} & groups["X"].keys() and "largest" in card["notes"][-1]
    for at, (name, own) in enumerate(scored.groupby("sex")):
        assert groups[name]["rows"] == len(own) and groups[name]["positives"] == own.fraud.sum()
        assert groups[name]["fpr"] == pytest.approx(own.flag[own.fraud == 0].mean())
        stored = card["reference"]["counts"]["rows"][1]["groups"]["sex"][at]["counts"]
        assert sum(stored) == len(own)
    calibration = card["calibration"]
    for part in "all", "flagged":
        shown = [one[part] for one in calibration["groupings"]["sex"].values() if one[part]]
        for key in ("rows", "positives", "expected") if shown else ():
            assert sum(one[key] for one in shown) == pytest.approx(
                calibration["overall"][part][key]
            )
    earlier = card["reference"]["counts"]["rows"][0]
    assert sum(earlier["inputs"]["amount"]["counts"]) == sum(earlier["flags"]["counts"])


def test_a_small_group_is_not_left_over_in_a_coarser_grouping(tmp_path):
    rows = applicants(3000).assign(month=lambda rows: 202401 + rows.index % 5, area="north")
    rows.loc[(rows.index % 2 == 0) & ((rows.sex == "M") | (rows.index == 4)), "area"] = "south"
    rows.loc[4, "sex"] = "F"
    model = federated(rows, watch="sex*area", time="month", clients=1).model
    groupings, later = model.card["test"]["groupings"], model.card["reference"]["counts"]["rows"][1]
    assert groupings["sex"]["groups"] and not groupings["sex*area"]["groups"]
    assert not any(sum(one["counts"]) for one in later["groups"]["sex*area"])
    model.save(tmp_path)
    assert "withheld" in (tmp_path / "card.html").read_text("utf-8")
    assert fedfair.monitor(model, rows)["overall"]["groupings"]["sex*area"]


def test_a_moved_threshold_keeps_the_options_that_still_apply():
    model = federated(ROWS, clients=1, time="month", amount="amount").model
    options = fedfair.adapt(model, ROWS, threshold_only=True).model.card["options"]
    assert (options["time"], options["amount"]) == ("month", "amount")


def test_a_card_takes_no_round(monkeypatch):
    def rounds():
        return federated(ROWS[:1000], clients=2, time="month").runs[0].rounds

    with_card = rounds()
    monkeypatch.setattr("fedfair.training.runs.count_for_card", lambda *_: at_once(None))
    assert rounds() == with_card


def test_a_card_is_not_taken_for_another_models(out, tmp_path):
    fedfair.load(out).save(tmp_path)
    assert (tmp_path / "card.json").read_bytes() == (out / "model" / "card.json").read_bytes()
    manifest = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(manifest | {"threshold": 0.9}))
    assert len(fedfair.load(tmp_path).score(ROWS)) == len(ROWS)
    with pytest.raises(fedfair.FedfairError, match="no card"):
        fedfair.monitor(tmp_path, ROWS)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-50],
        lambda text: text.replace('"reference"', '"other"'),
        lambda text: text.replace('"counts": [', '"counts": [1,'),
        lambda text: text.replace('"amount": [', '"sum": ['),
    ],
)
def test_a_damaged_card_is_named(out, tmp_path, damage):
    fedfair.load(out).save(tmp_path)
    (tmp_path / "card.json").write_text(damage((tmp_path / "card.json").read_text()))
    with pytest.raises(fedfair.FedfairError, match=r"damaged.*card\.json|card\.json is damaged"):
        fedfair.monitor(tmp_path, ROWS)


@pytest.mark.parametrize("name", ["study", "nullspace", "thresholds", "vote"])
def test_a_model_of_the_first_release_gets_its_card_as_the_refusal_says(name):
    old, few = fedfair.load(SAVED / "format-1" / name), pd.read_csv(SAVED / "format-1/rows.csv")
    rng = np.random.default_rng(0)
    rows = few.apply(lambda column: rng.choice(column, 3000))
    rows[old.schema.label] = 1 * (rng.random(3000) < old.predict_proba(rows)[:, 1])
    with pytest.raises(fedfair.FedfairError, match=r"0\.1\.0.*adapt MODEL DATA --threshold-only"):
        fedfair.monitor(old, rows)
    new = fedfair.adapt(old, rows, threshold_only=True).model
    np.testing.assert_array_equal(new.predict_proba(rows), old.predict_proba(rows))
    assert not fedfair.monitor(new, rows)["alerts"]
    column = next(one.column.name for one in old.encoding.inputs if not one.categories)
    alerts = fedfair.monitor(new, rows.assign(**{column: rows[column].max()}))["alerts"]
    assert ("drift", column) in [(one["kind"], one["column"]) for one in alerts]


def test_a_chosen_model_whose_threshold_moved_gets_a_new_card(out, tmp_path):
    selection = fedfair.select(ROWS, model=out / "model", fpr=0.2, min_ratio=0)
    selection.save(tmp_path)
    card = fedfair.load(tmp_path / "model").card
    assert card["test"]["fpr"] == selection["test"]["overall"]["fpr"] > 0.13
    assert not fedfair.monitor(tmp_path / "model", ROWS)["alerts"]


def test_groups_that_are_estimated_count_by_their_chances():
    rows = ROWS.assign(p=np.where(ROWS.sex == "F", 0.75, 0.125)).drop(columns="sex")
    model = federated(rows, group="women~p", clients=1).model
    rate = fedfair.monitor(model, rows)["overall"]["groupings"]["women~p"]["p"]["selection_rate"]
    assert rate == pytest.approx(np.average(model.predict(rows), weights=rows.p))


@pytest.mark.parametrize("arm", ["federated", "private"])
def test_a_model_of_sampled_negatives_is_at_home_on_all_rows(arm):
    def sampled(rows):
        kept = rows[(rows.fraud == 1) | (rows.index % 5 == 0)]
        return kept.assign(stands_for=np.where(kept.fraud == 1, 1, 5))

    rows, new = sampled(applicants(30_000, 1)), applicants(10_000, 2)
    settings = {"arms": arm, "clients": 1} | ({"epsilon": 20} if arm == "private" else {})
    model = federated(rows, weight="stands_for", **settings).model
    whole, weighted = (fedfair.monitor(model, one) for one in (new, sampled(new)))
    assert not whole["alerts"] and not weighted["alerts"]
    flags = np.average(model.predict(rows), weights=rows.stands_for)
    assert whole["reference"]["selection_rate"] == pytest.approx(flags, rel=0.05)
    assert whole["reference"]["rows"] == pytest.approx(rows.stands_for.sum(), rel=0.02)
    assert weighted["overall"]["rows"] == sampled(new).stands_for.sum()
    assert fedfair.monitor(model, sampled(new).drop(columns="stands_for"))["alerts"]
    check = model.card["calibration"]["overall"]["all"]
    assert check["rows"] == pytest.approx(model.card["test"]["rows"], rel=0.05)


def test_the_card_lists_the_controls(tmp_path):
    controls = {"monotone": "risk:up", "depth": 2, "alert_rate": 0.1}
    federated(ROWS[:1500], clients=1, **controls).model.save(tmp_path)
    for words in "--monotone risk:up", "--depth 2", "--alert-rate 0.1":
        assert words in (tmp_path / "card.html").read_text("utf-8")


def test_export_takes_data_for_a_private_model_that_has_its_names(tmp_path):
    model = federated(applicants(4000), arms="private", clients=1, epsilon=20).model
    assert not any(one.hashed for one in model.encoding.inputs)
    assert fedfair.export(model, tmp_path / "model.onnx", data=ROWS).stat().st_size


def test_a_site_at_which_an_input_is_always_missing_gets_a_card():
    sites = [applicants(4000, seed) for seed in range(3)]
    sites[0]["risk"] = np.nan
    study = fedfair.simulate(sites, label="fraud", group="sex", arms="adapted")
    assert all(model.card for model in study.site_models.values())
    edges = tuple(np.arange(63.0))
    empty = Profile(edges=edges, shares=(1, *[0] * 64))
    model = study.model.but(profiles=[empty] * len(study.model.profiles))
    assert max(map(len, Gauge.for_new(model).edges)) <= 24
