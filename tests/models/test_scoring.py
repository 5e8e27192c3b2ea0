"""One score for each row, and none for a broken feed."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair import FedfairError, FedfairWarning
from fedfair.commands import main
from tests.samples import applicants, federated

NEW = applicants(2000, seed=1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scoring") / "model"
    federated(applicants()).model.save(folder)
    return fedfair.load(folder)


def test_scores_keep_the_frames_index(model):
    shuffled = NEW.sample(frac=0.5, random_state=0)
    assert model.score(shuffled).equals(model.score(NEW).loc[shuffled.index])


@pytest.mark.parametrize(
    "broken",
    [
        {"risk": np.nan},
        {"channel": None},
        {"amount": NEW.amount * 100},
        {"age": NEW.age * 12},
        {"tenure": NEW.tenure / 100},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_broken_feed_is_refused_unless_accepted_or_a_handful(model, broken):
    rows, (name,) = NEW.assign(**broken), broken
    with pytest.raises(FedfairError, match=f"'{name}' is .*--accept-drift"):
        model.score(rows)
    with pytest.warns(FedfairWarning, match=name):
        assert len(model.score(rows, accept_drift=True)) == len(rows)
    assert len(model.score(rows[:20])) == 20


@pytest.mark.parametrize(
    "drift",
    [
        {"risk": NEW.risk + 3},
        {"tenure": 0},
        {"channel": "fax"},
        {"risk": NEW.risk.where(NEW.index % 2 == 0)},
    ],
)
def test_other_drift_only_warns(model, drift):
    with pytest.warns(FedfairWarning, match=next(iter(drift))):
        model.score(NEW.assign(**drift))


def test_later_months_raise_no_alarm():
    rows = fedfair.generate(40_000)
    model = fedfair.simulate(rows[rows.month < 6], arms="federated", fairness="none").model
    with warnings.catch_warnings(action="error", category=FedfairWarning):
        for month in 6, 7:
            for size in 60, 500, 5000:
                assert len(model.score(rows[rows.month == month][:size]))


def test_predict_writes_nothing_for_a_broken_feed(model, tmp_path, capsys):
    model.save(tmp_path / "model")
    NEW.assign(risk=np.nan).to_csv(tmp_path / "new.csv", index=False)
    command = [
        "predict",
        str(tmp_path / "model"),
        str(tmp_path / "new.csv"),
        "--out",
        str(tmp_path / "s.csv"),
    ]
    assert main(command) == 1 and not (tmp_path / "s.csv").exists()
    assert main([*command, "--accept-drift"]) == 0
    assert "Warning: " in capsys.readouterr().out


@pytest.mark.parametrize(("line", "text"), [(1, "unknown,,,,,,"), (5, ",,,,,,")])
def test_an_odd_row_never_shifts_the_others(model, tmp_path, line, text):
    lines = NEW.to_csv(index=False).splitlines()
    lines[line] = text
    (tmp_path / "new.csv").write_text("\n".join([*lines, "", ",,,,,,", ""]))
    scored = model.score(tmp_path / "new.csv")
    assert scored.drop(line - 1).equals(model.score(NEW).drop(line - 1))


def test_the_model_remembers_units_truth_values_and_the_order_of_dates():
    rows = applicants()
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        (40 * rows.risk.fillna(0) + 180).round(), "D"
    )
    rows = rows.assign(
        risk=days.dt.strftime("%d/%m/%Y"),
        age=rows.age.astype(str) + " months",
        tenure=np.where(rows.tenure > 1, "yes", "no"),
    )
    model, early = federated(rows, keep="risk").model, rows[days.dt.day <= 12]
    expected = model.score(rows).loc[early.index]
    assert model.score(early).equals(expected)
    assert model.score(early.assign(tenure=early.tenure == "yes")).equals(expected)
    with pytest.raises(FedfairError, match="'age' is in year"):
        model.score(rows.assign(age=rows.age.str.replace("months", "years")))


def test_a_column_that_is_no_input_is_not_needed():
    rows = applicants().assign(note=lambda f: [f"n{n // 4}" for n in f.index])
    study = federated(rows)
    assert "note" in study.data["left_out"]
    assert study.model.score(rows.drop(columns="note")).equals(study.model.score(rows))


@pytest.mark.parametrize(
    "damage", [{"threshold": float("nan")}, {"fpr": 7}, {"group_thresholds": [0.5]}]
)
def test_a_damaged_model_is_refused(model, tmp_path, damage):
    model.save(tmp_path / "model")
    file = tmp_path / "model" / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | damage))
    with pytest.raises(FedfairError, match="damaged"):
        fedfair.load(file.parent)
