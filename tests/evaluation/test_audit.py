import json
import subprocess
import sys

import fairlearn.metrics as fair
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import fedfair
from fedfair.commands import main
from fedfair.errors import FedfairError
from tests.evaluation.examples import from_counts, model_of, scored, thirds, trained, wellcome
from tests.oracles import best_point

ORACLES = {
    "tpr": fair.true_positive_rate,
    "fpr": fair.false_positive_rate,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
    "accuracy": metrics.accuracy_score,
    "selection_rate": fair.selection_rate,
}


def audited(data, **given):
    (figures,) = fedfair.audit(data, **{"label": "y", "group": "sex"} | given)["models"].values()
    return figures


def test_the_wellcome_table_is_reproduced(tmp_path):
    wellcome().to_csv(data := tmp_path / "grants.csv", index=False)
    groups = ["--group", "organisation", "--group", "region", "--min-group", "20"]
    out = tmp_path / "audit.json"
    assert (
        main(["audit", str(data), "--label", "y", "--flag", "f", *groups, "--json", str(out)]) == 0
    )
    document = json.loads(out.read_text())
    figures, rates = document["models"]["f"], ("f1", "precision", "recall")
    assert document["format"] == 2
    assert {
        name: [round(group[rate], 3) for rate in rates]
        for grouping in figures["groupings"].values()
        for name, group in grouping["groups"].items()
    } == {
        "Golden triangle": [0.872, 0.850, 0.895],
        "other": [0.873, 0.886, 0.861],
        "London": [0.867, 0.867, 0.867],
        "other UK": [0.889, 0.914, 0.865],
        "international": [0.750, 0.600, 1.000],
    }
    assert [round(figures["summed_ranges"][rate], 3) for rate in rates] == [0.024, 0.083, 0.035]
    with_all = audited(data, flag="f", group=["organisation", "region"], min_group=1)
    assert with_all["summed_ranges"]["precision"] > 0.3


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(*[st.integers(1, 60)] * 4), min_size=2, max_size=5))
def test_rates_ratios_and_ranges_equal_fairlearns(counts):
    frame = from_counts({(f"g{index}",): one for index, one in enumerate(counts)}, ["sex"])
    oracle = fair.MetricFrame(
        metrics=ORACLES, y_true=frame["y"], y_pred=frame["f"], sensitive_features=frame["sex"]
    )
    figures = audited(frame, flag="f", min_group=1)
    grouping = figures["groupings"]["sex"]
    for rate in ORACLES:
        assert figures["overall"][rate] == pytest.approx(oracle.overall[rate])
        by_group = {name: group[rate] for name, group in grouping["groups"].items()}
        assert by_group == pytest.approx(oracle.by_group[rate].to_dict())
        assert grouping["ranges"][rate] == pytest.approx(oracle.difference()[rate])
    assert len(grouping["ratios"]) == 5
    for ratio in grouping["ratios"].values():
        assert ratio["value"] == pytest.approx(oracle.ratio()[ratio["rate"]])
        assert ratio["interval"][0] <= ratio["value"] <= ratio["interval"][1]
        assert ratio["fair"] == (round(ratio["value"], 9) >= 0.8)


SCALES = {
    "as drawn": lambda s: s,
    "tied": lambda s: s.round(),
    "huge and negative": lambda s: (s - 9) * 1e300,
    "subnormal": lambda s: s * 1e-315,
    "apart in the last bits": lambda s: 1 + (s * 50).round() * 2.0**-52,
    "whole numbers": lambda s: (s * 100).astype(int),
}


@pytest.mark.parametrize("fpr", [0.05, 0.3, 0.9])
@pytest.mark.parametrize("scale", SCALES)
def test_the_threshold_is_scikit_learns(scale, fpr):
    frame = scored().assign(s=lambda frame: SCALES[scale](frame["s"]))
    fprs, tprs, thresholds = metrics.roc_curve(frame["y"], frame["s"], drop_intermediate=False)
    at = np.flatnonzero(fprs <= fpr)[-1]
    figures = audited(frame, score="s", fpr=fpr)
    assert figures["threshold"] == thresholds[at]
    assert (figures["overall"]["fpr"], figures["overall"]["tpr"]) == (fprs[at], tprs[at])


def test_a_federated_audit_equals_the_pooled_one():
    frame, request = scored(), {"score": "s", "group": ["sex", "age:30,50"], "intersections": True}
    sites = thirds(frame, "s")
    pooled = audited(frame, **request)
    assert list(pooled["groupings"]) == ["sex", "age:30,50", "sex*age:30,50"]
    across = audited(sites, **request)
    # No row's score is spelled out, so the threshold lies in the gap below it.
    assert not frame.s.between(across["threshold"], pooled["threshold"], "left").any()
    assert across | {"threshold": pooled["threshold"]} == pooled
    assert audited(sites[1:], **request)["groupings"] != pooled["groupings"]


def test_the_intervals_count_the_thresholds_own_uncertainty():
    found = audited(scored(), score="s")
    fixed = audited(scored(), score="s", threshold=found["threshold"])
    assert fixed["overall"]["tpr"] == found["overall"]["tpr"]
    assert np.ptp(found["overall"]["tpr_interval"]) > 1.2 * np.ptp(fixed["overall"]["tpr_interval"])


def test_across_sites_no_group_under_ten_rows_is_named_or_described():
    frame = scored()
    frame.loc[:3, "sex"] = "X"
    figures = audited(frame, score="s", min_group=1)
    few, flags = figures["groupings"]["sex"]["groups"]["X"], frame.s[:4] >= figures["threshold"]
    assert (few["rows"], few["accuracy"]) == (4, metrics.accuracy_score(frame.y[:4], flags))
    groups = audited(thirds(frame, "s"), score="s", min_group=1)["groupings"]["sex"]["groups"]
    assert "X" not in groups
    assert groups["(rare values)"]["rows"] == 4 and groups["(rare values)"]["positives"] is None


def test_equal_scores_flag_nobody_and_give_no_ratio():
    result = fedfair.audit(scored().assign(s=0.5), label="y", score="s", group="sex")
    figures = result["models"]["s"]
    assert figures["overall"]["selection_rate"] == 0
    assert figures["groupings"]["sex"]["fpr_ratio"] is None
    assert "No FPR ratio (nobody was flagged)" in str(result)


def test_a_group_without_one_label_keeps_its_other_rates():
    cells = {("a",): (30, 20, 10, 140), ("b",): (20, 10, 10, 190), ("c",): (40, 0, 10, 0)}
    frame = from_counts(cells | {("d",): (0, 15, 0, 185)}, ["sex"])
    result = fedfair.audit(frame, label="y", flag="f", group="sex")
    grouping = result["models"]["f"]["groupings"]["sex"]
    assert (grouping["groups"]["c"]["fpr"], grouping["groups"]["c"]["tpr"]) == (None, 0.8)
    assert (grouping["groups"]["d"]["fpr"], grouping["groups"]["d"]["tpr"]) == (0.075, None)
    assert grouping["fpr_ratio"] == pytest.approx(0.05 / 0.125)
    assert "not enough data" in str(result) and "nan" not in str(result).lower()


def test_a_group_that_expects_under_five_false_positives_is_named_and_left_out():
    cells = {("a",): (30, 20, 10, 380), ("b",): (20, 16, 10, 384), ("few",): (9, 0, 9, 60)}
    result = fedfair.audit(from_counts(cells, ["sex"]), label="y", flag="f", group="sex")
    assert result["models"]["f"]["groupings"]["sex"]["fpr_ratio"] == pytest.approx(0.8)
    assert result["models"]["f"]["groupings"]["sex"]["groups"]["few"]["fpr"] is None
    assert 'left out of the ratios and ranges for "wrongly flagged": few.' in str(result)


def test_missing_groups_labels_and_scores_are_all_counted():
    frame = scored().astype({"y": float})
    frame.loc[:99, "sex"], frame.loc[100:119, "y"], frame.loc[120:124, "s"] = None, None, None
    result = fedfair.audit(frame, label="y", score="s", group="sex")
    figures = result["models"]["s"]
    assert figures["groupings"]["sex"]["groups"]["(missing)"]["rows"] == 100
    assert figures["overall"] == audited(frame.dropna(subset=["y", "s"]), score="s")["overall"]
    assert "20 rows whose label is missing" in str(result) and "5 rows with no score" in str(result)


@pytest.mark.parametrize("sign", [",", " & ", "*"])
def test_intersections_of_values_that_join_alike_stay_two_groups(sign):
    cells = {(f"a{sign}b", "c"): (5, 5, 5, 5), ("a", f"b{sign}c"): (9, 9, 9, 9)}
    figures = audited(from_counts(cells, ["p", "q"]), flag="f", group="p*q")
    assert sorted(g["rows"] for g in figures["groupings"]["p*q"]["groups"].values()) == [20, 36]


def test_rows_repeated_ten_times_give_the_same_rates():
    request = {"label": "y", "score": "s", "group": ["sex", "age>=50"]}
    once, often = (fedfair.audit(pd.concat([scored(997)] * n), **request).table() for n in (1, 10))
    pd.testing.assert_frame_equal(once.assign(rows=10 * once["rows"]), often)


@pytest.mark.parametrize("name", ["xgboost-reweight", "logistic-nullspace", "xgboost-thresholds"])
def test_a_models_audit_counts_the_flags_of_predict(name):
    (frame, study), model = trained(), model_of(name)
    (by_model,) = fedfair.audit(thirds(frame, "income"), model=model)["models"].values()
    by_flags = audited(frame.assign(f=model.predict(frame)), flag="f", group="group")
    assert by_model["groupings"] == by_flags["groupings"]
    (tested,) = fedfair.audit(frame, model=model, rows="test")["models"].values()
    frozen = next(run for run in study.runs if run.fitted is model).test["frozen"]
    assert tested["overall"]["tpr"] == frozen["tpr"]
    assert tested["groupings"]["group"]["fpr_ratio"] == frozen["fpr_ratio"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"score": "s", "group": "age"}, "Cut it, as in 'age>="),
        ({"score": "s", "group": None}, "--group sex"),
        ({"score": "s", "label": None}, "--label"),
        ({}, "--score COL"),
        ({"score": "sx", "flag": "nope"}, "(?s)no column 'sx'.*no column 'nope'"),
        ({"score": "sex"}, "should hold numbers"),
        ({"flag": "s"}, "use --score"),
        ({"score": "y", "flag": "y"}, "twice"),
        ({"score": "s", "fpr": 0.1, "threshold": 1}, "only one"),
        ({"score": "s", "fpr": 5}, "--fpr"),
        ({"score": "s", "rows": "test"}, "--model"),
        ({"score": "s", "label": "all"}, "no negative row"),
        ({"flag": "blank"}, "no row has both"),
        ({"model": "nowhere"}, "no model at nowhere"),
    ],
)
def test_bad_requests_say_what_to_do(given, message):
    with pytest.raises(FedfairError, match=message):
        audited(scored().assign(all=1, blank=np.nan), **given)


def test_a_site_that_lacks_the_score_is_named():
    sites = {"north": scored(), "south": scored(seed=1).drop(columns="s")}
    with pytest.raises(FedfairError, match="south: It has no column 's'"):
        audited(sites, score="s")


def test_the_command_replaces_neither_its_data_nor_an_earlier_result(tmp_path, capsys):
    (frame := scored(500)).to_csv(data := tmp_path / "rows.csv", index=False)

    def page_shows_the_tpr_at(fpr):
        page = (tmp_path / "out" / "report.html").read_text("utf-8")
        return f"{best_point(frame.y, frame.s, fpr)[1]:.1%}" in page

    command = ["audit", str(data), "--label", "y", "--score", "s", "--group", "sex"]
    out = ["--out", str(tmp_path / "out")]
    assert main([*command, "--json", str(data), "--overwrite"]) == 1
    assert main(command + out) == 0
    assert main([*command, *out, "--fpr", "0.2"]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert page_shows_the_tpr_at(0.05) and not page_shows_the_tpr_at(0.2)
    assert main([*command, *out, "--fpr", "0.2", "--overwrite"]) == 0
    assert page_shows_the_tpr_at(0.2)
    pd.testing.assert_frame_equal(pd.read_csv(data), frame)


def test_one_file_needs_no_flower_and_nothing_heavy(tmp_path):
    scored(500).to_csv(data := tmp_path / "rows.csv", index=False)
    script = (
        "import sys, fedfair\n"
        "print(fedfair.audit(sys.argv[1], label='y', score='s', group='sex'))\n"
        "assert not {'flwr', 'matplotlib', 'sklearn', 'torch', 'xgboost'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, data], check=True, capture_output=True)
