import numpy as np
import pandas as pd
import pytest
import xgboost

import fedfair
from fedfair.commands import main
from fedfair.errors import FedfairError
from fedfair.models.vote import vote
from tests.evaluation.examples import applicants, model_of, thirds, trained


def effect_of(frame, spec="offer", **given):
    return fedfair.explain(model_of("xgboost-none"), frame, effect=spec, sample=100, **given)[
        "effects"
    ][0]


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


def stock_shap(model, frame, folder):
    model.save(folder / "model")
    booster = xgboost.Booster(model_file=folder / "model" / "xgboost.json")
    values = booster.predict(xgboost.DMatrix(model.transform(frame)), pred_contribs=True)
    return pd.DataFrame(values[:, :-1], columns=model.features)


def test_the_causal_estimate_covers_the_planted_effect_and_the_naive_one_does_not():
    found = [
        (effect_of(frame), truth) for frame, truth in (applicants(5000, seed) for seed in range(20))
    ]
    assert sum(covers(effect["interval"], truth) for effect, truth in found) >= 17
    assert not any(covers(effect["naive_interval"], truth) for effect, truth in found)
    assert abs(np.mean([effect["effect"] - truth for effect, truth in found])) < 0.01
    assert all(np.ptp(effect["interval"]) < 0.1 for effect, _ in found)


def test_without_the_confounder_the_estimate_misses():
    frame, truth = applicants()
    assert not covers(effect_of(frame, ignore="income")["interval"], truth)


def test_conditions_on_numbers_and_categories():
    frame = applicants(20_000)[0]
    assert covers(effect_of(frame, "noise")["interval"], 0)
    web = effect_of(frame, "channel=web")
    assert web["rows_meeting_it"] == (frame["channel"] == "web").sum() and web["interval"][0] > 0
    assert effect_of(frame, "income<0")["interval"][1] < 0


def test_a_condition_that_other_inputs_settle_gets_no_estimate():
    frame = applicants()[0].assign(offer=lambda frame: (frame["channel"] == "web").astype(int))
    effect = effect_of(frame)
    assert effect["effect"] is None and effect["no_effect_because"].startswith("no overlap")
    partly = frame.assign(offer=frame["offer"] | (np.arange(len(frame)) % 2))
    assert effect_of(partly)["poor_overlap"] and not effect_of(applicants()[0])["poor_overlap"]
    assert effect_of(frame, "income>=99")["no_effect_because"].startswith("not enough data")


@pytest.mark.parametrize(
    ("spec", "message"),
    [("channel", "one condition"), ("y=1", "the label"), ("incom>=1", "--effect.*'income'")],
)
def test_bad_effects_are_refused(spec, message):
    with pytest.raises(FedfairError, match=message):
        effect_of(applicants(500)[0], spec)


def test_importance_is_stock_xgboosts_mean_absolute_shap(tmp_path):
    frame, model = applicants(1000, 3)[0], model_of("xgboost-none")
    found = fedfair.explain(model, frame)["models"]["xgboost-none"]
    expected = stock_shap(model, frame, tmp_path).abs().mean().to_dict()
    assert found["importance"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "names", ["xgboost-none", "logistic-none", "xgboost-nullspace", "xgboost-none logistic-none"]
)
def test_every_kind_of_model_is_explained_in_the_inputs_own_names(names):
    frame, members = trained()[0], [model_of(name) for name in names.split()]
    model = vote(members, 2) if members[1:] else members[0]
    explanation = fedfair.explain(model, frame, sample=600)
    (figures,) = explanation["models"].values()
    importance = figures["importance"]
    assert set(importance) == {"income", "proxy", "noise", "channel", "offer"}
    assert importance["income"] == max(importance.values()) > 5 * importance["noise"]
    first, second, *_ = explanation["proxies"]
    assert (first["input"], first["group"]) == ("proxy", "old")
    assert first["auc"] == pytest.approx(0.856, abs=0.02)  # Φ(1.5 / √2)
    assert second["auc"] < 0.53
    reasons = fedfair.reasons(model, frame[:1000])
    assert np.array_equal(reasons["row"] - 1, np.flatnonzero(model.predict(frame[:1000])))
    assert reasons["reason_1"].mode()[0] == "income"


def test_the_proxy_carries_the_gap_and_fairness_takes_weight_off_it():
    models = {"plain": model_of("xgboost-none"), "fair": model_of("xgboost-reweight")}
    plain, fair = fedfair.explain(models, trained()[0], sample=2000)["models"].values()
    assert plain["gap_carried"]["proxy"] == pytest.approx(plain["fpr_gap"], rel=0.35)
    assert abs(plain["gap_carried"]["noise"]) < 0.1 * plain["fpr_gap"]
    assert fair["importance"]["proxy"] < 0.8 * plain["importance"]["proxy"]


def test_a_federated_explanation_equals_the_pooled_one():
    frame, models = trained()[0], [model_of("xgboost-none"), model_of("logistic-none")]
    pooled, federated = (
        fedfair.explain(models, data, effect="offer", sample=300)
        for data in (frame, thirds(frame, "proxy"))
    )
    assert (federated["models"], federated["proxies"]) == (pooled["models"], pooled["proxies"])
    assert federated["effects"][0]["interval"] == pytest.approx(
        pooled["effects"][0]["interval"], abs=1e-5
    )


def test_reasons_are_the_largest_positive_shap_values_and_need_no_label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, model = applicants(600, 4)[0].drop(columns=["y", "group"]), model_of("xgboost-none")
    shap = stock_shap(model, frame, tmp_path)
    frame.to_csv("rows.csv", index=False)
    assert main(["explain", "model", "rows.csv", "--reasons", "reasons.csv"]) == 0
    reasons = pd.read_csv("reasons.csv")
    assert len(reasons) == model.predict(frame).sum() > 0
    for _, row in reasons.iterrows():
        raised = shap.iloc[row["row"] - 1].nlargest(4).loc[lambda values: values > 0]
        assert row.filter(like="reason_").dropna().tolist() == raised.index.tolist()
        assert row["weight_1"] == pytest.approx(raised.iloc[0], abs=1e-4)
        assert float(row["value_1"]) == frame.loc[row["row"] - 1, row["reason_1"]]


def test_a_row_alone_gets_the_reasons_that_it_gets_among_others():
    frame, model = trained()[0], model_of("logistic-none")
    among = fedfair.reasons(model, frame).iloc[0]
    row = frame.iloc[[among["row"] - 1]]
    pd.testing.assert_series_equal(fedfair.reasons(model, row, frame).iloc[0][1:], among[1:])
    with pytest.raises(FedfairError, match="--background"):
        fedfair.reasons(model, row)
    assert fedfair.reasons(model, frame[model.predict(frame) == 0]).empty


def test_a_missing_input_is_named_and_a_missing_group_only_drops_the_proxies():
    frame, model = applicants(500)[0], model_of("xgboost-none")
    with pytest.raises(FedfairError, match="lacks: 'noise'"):
        fedfair.explain(model, frame.drop(columns="noise"))
    explanation = fedfair.explain(model, frame.drop(columns="group"))
    assert explanation["proxies"] == [] and "relies most on income" in str(explanation)
