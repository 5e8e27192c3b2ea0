import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import fedfair
from fedfair.commands import main
from fedfair.errors import FedfairError
from fedfair.metrics.frontier import undominated
from fedfair.models.vote import vote
from tests.evaluation.examples import model_of, scored, thirds, trained, wellcome

MEMBERS = ["xgboost-none", "xgboost-nullspace", "logistic-reweight"]


def by_name(selection):
    return {one["name"]: one for one in selection["candidates"]}


def voters():
    """Four classifiers that each err on their own rows, and whose 3 of 4 is Wellcome's winner."""
    frame = wellcome()
    turn = np.arange(len(frame)) % 4
    for index, name in enumerate("abcd"):
        wrong = (turn == index) | ((frame["f"] == 0) & ((turn + 1) % 4 == index))
        frame[name] = frame["f"] ^ wrong
    return frame.drop(columns="f")


def test_the_wellcome_procedure_picks_three_of_four():
    limits = {"min_f1": 0.8, "min_precision": 0.82, "min_recall": 0.82, "min_group": 20}
    request = {"label": "y", "flag": list("abcd"), "group": ["organisation", "region"]}
    selection = fedfair.select(voters(), rank="ranges", **request, **limits)
    assert selection["chosen"] == "3 of 4"
    ranges = selection["models"]["3 of 4"]["summed_ranges"]
    assert [round(ranges[r], 3) for r in ("f1", "precision", "recall")] == [0.024, 0.083, 0.035]
    assert by_name(selection)["1 of 4"]["dropped"] == [
        "F1 0.679 is under 0.8",
        "precision 51.4% is under 82.0%",
    ]
    assert all(one["dropped"] for one in selection["candidates"][1:])
    assert "dropped: F1 0.679 is under 0.8" in str(selection)


def columns():
    frame, rng = scored(20_000), np.random.default_rng(1)
    fair = frame["s"] - 0.5 * (frame["age"] >= 50)
    noisy = {name: fair + rng.normal(size=len(frame)) for name in ("noisy", "noisier")}
    return frame.assign(sharp=frame["s"] + frame["y"], fair=fair, **noisy)


REQUEST = {"label": "y", "score": ["sharp", "fair", "noisy", "noisier"], "group": "age>=50"}


def test_by_tpr_the_best_fair_candidate_wins_and_votes_equal_a_direct_count():
    frame = columns()
    selection = fedfair.select(frame, **REQUEST)
    candidates = by_name(selection)
    assert "FPR ratio" in candidates["sharp"]["dropped"][0]
    assert candidates["1 of 4"]["dropped"][-1].endswith("is over 5.0%")
    assert selection["chosen"] == "fair"
    assert fedfair.select(frame, **REQUEST, min_ratio=0)["chosen"] == "sharp"
    assert not (candidates["noisy"]["on_frontier"] and candidates["noisier"]["on_frontier"])
    assert candidates["sharp"]["on_frontier"] and candidates["fair"]["on_frontier"]
    votes = sum(frame[name] >= selection["models"][name]["threshold"] for name in REQUEST["score"])
    for needed in range(1, 5):
        assert candidates[f"{needed} of 4"]["f1"] == pytest.approx(
            metrics.f1_score(frame["y"], votes >= needed)
        )
    assert fedfair.select(thirds(frame, "age"), **REQUEST)["candidates"] == selection["candidates"]


def test_by_ranges_the_lowest_sum_wins_unless_it_is_in_the_worse_half():
    request = REQUEST | {"rank": "ranges", "ensembles": False}
    table = fedfair.select(columns(), **request).table()
    assert table["summed_ranges"].is_monotonic_increasing and len(table) == 4
    halved = by_name(fedfair.select(columns(), **request, drop_worse_half=True))
    assert {name for name, one in halved.items() if one["dropped"]} == {"noisy", "noisier"}


def test_where_nothing_passes_nothing_is_chosen(tmp_path):
    selection = fedfair.select(columns(), **REQUEST, min_f1=0.99)
    assert selection["chosen"] is None and selection.model is None
    assert "All 8 were dropped" in str(selection)
    selection.save(tmp_path / "out")
    assert not (tmp_path / "out" / "model").exists()


def test_models_are_chosen_on_validation_rows_and_never_decide_by_group():
    frame, study = trained()
    selection = fedfair.select(frame, model=study, min_ratio=0)
    assert selection["data"]["rows"] == study.data["parts"]["validation"]["rows"]
    assert selection["test"]["overall"]["rows"] == study.data["parts"]["test"]["rows"]
    candidates = by_name(selection)
    assert candidates["xgboost unmitigated"]["recall"] == study.runs[0].validation["frozen"]["tpr"]
    assert "it needs the group at decision time" in candidates["xgboost with thresholds"]["dropped"]
    assert "xgboost with thresholds" not in candidates["1 of 6"]["members"]


def test_training_rows_and_test_rows_make_no_choice():
    model = model_of("xgboost-none")
    other = model.but(schema=model.schema.but(split=model.schema.split.but(seed=1)))
    with pytest.raises(FedfairError, match="--rows all"):
        fedfair.select(trained()[0], model=[model, other])
    with pytest.raises(FedfairError, match="--rows validation"):
        fedfair.select(trained()[0], model=model, rows="test")


@pytest.mark.parametrize("needed", [1, 2, 3])
def test_a_saved_vote_flags_where_enough_members_do(tmp_path, needed):
    frame, members = trained()[0], [model_of(name) for name in MEMBERS]
    vote(members, needed).save(tmp_path / "vote")
    scores = fedfair.load(tmp_path / "vote").score(frame)
    votes = sum(member.predict(frame) for member in members)
    assert (votes == needed).any() and (votes == needed - 1).any()
    assert np.array_equal(scores["flag"], votes >= needed)
    assert np.array_equal(scores["flag"], scores["score"] >= 0.5)


def test_a_vote_with_a_sites_own_model_is_not_for_sharing():
    first, second = (model_of(name) for name in MEMBERS[:2])
    assert vote([first, second], 1).for_sharing
    assert not vote([first, second.but(for_sharing=False)], 1).for_sharing


def test_a_grouping_that_is_both_steered_and_watched_is_held_to_the_cut_off():
    frame, request = columns(), REQUEST | {"group": ["age>=50", "sex"], "ensembles": False}
    assert fedfair.select(frame, **request, watch="age>=50")["chosen"] == "fair"
    assert fedfair.select(frame, **request | {"group": "sex"}, watch="age>=50")["chosen"] == "sharp"


def test_a_damaged_member_is_named(tmp_path):
    vote([model_of(name) for name in MEMBERS], 2).save(tmp_path / "vote")
    (tmp_path / "vote" / "member-1.xgboost.json").write_text("{}")
    with pytest.raises(FedfairError, match=r"member-1\.xgboost\.json"):
        fedfair.load(tmp_path / "vote")


def test_a_chosen_vote_is_saved_for_predict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = trained()[0]
    frame.to_csv("rows.csv", index=False)
    for name in MEMBERS:
        model_of(name).save(name)
    models = [word for name in MEMBERS for word in ("--model", name)]
    limits = ["--min-ratio", "0", "--max-fpr", "1"]
    assert main(["select", "rows.csv", *models, *limits, "--out", "out"]) == 0
    assert json.loads((tmp_path / "out" / "results.json").read_text())["chosen"] == "1 of 3"
    assert main(["predict", "out/model", "rows.csv", "--out", "scores.csv"]) == 0
    expected = np.max([model_of(name).predict(frame) for name in MEMBERS], axis=0)
    assert np.array_equal(pd.read_csv("scores.csv")["flag"], expected)

    again = ["rows.csv", *models, "--out", "out", "--overwrite"]
    assert main(["audit", *again]) == 1
    assert main(["select", *again, "--min-f1", "1"]) == 0
    assert not (tmp_path / "out" / "model").exists()


def test_the_frontier_keeps_ties_and_drops_what_is_beaten_or_unknown():
    points = [(0.5, 0.4), (0.4, 0.9), (0.4, 0.9), (0.4, 0.8), (0.9, None)]
    assert [undominated(point, points) for point in points] == [True, True, True, False, False]
