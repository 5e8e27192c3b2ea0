"""An alert rate in place of an FPR, and a threshold that follows the latest periods."""

import numpy as np
import pandas as pd
import pytest

import fedfair
from fedfair.schema.timeline import Timeline
from tests.samples import applicants, federated

ROWS, NEW = applicants(12_000), applicants(30_000, 1)
QUICK = {"rounds": 10, "clients": 1}


def test_an_alert_rate_is_met_on_new_rows_and_kept_by_adapting(tmp_path):
    arms = {"arms": "federated,private", "epsilon": 8, "fairness": "reweight,thresholds"}
    study = federated(ROWS, alert_rate=0.2, **QUICK, **arms)
    study.save(tmp_path / "out")
    negatives = NEW.fraud == 0
    for run in study.runs:
        flags = pd.Series(run.fitted.predict(NEW))
        rates = flags[negatives].groupby(NEW.sex).mean()
        assert flags.mean() == pytest.approx(0.2, abs=0.03), run.name
        assert flags[negatives].mean() == pytest.approx(run.fitted.fpr, abs=0.03)
        assert rates.min() / rates.max() > 0.65
    assert study.runs[0].test["selection_rate"] == pytest.approx(0.2, abs=0.003)
    assert "TPR@20%alerts" in (tmp_path / "out" / "report.html").read_text()

    riskier = NEW.assign(risk=NEW.risk + 0.5)
    assert study.model.predict(riskier).mean() > 0.26
    moved = fedfair.adapt(tmp_path / "out", riskier, threshold_only=True).model
    assert moved.predict(riskier).mean() == pytest.approx(0.2, abs=0.025)
    by_fpr = fedfair.adapt(moved, riskier, threshold_only=True, fpr=0.02).model
    assert by_fpr.predict(riskier)[negatives].mean() == pytest.approx(0.02, abs=0.01)


def test_an_alert_rate_and_an_fpr_are_refused_together():
    with pytest.raises(fedfair.FedfairError, match="Give only one"):
        federated(ROWS, alert_rate=0.1, fpr=0.05)


def months(rows):
    """From month 7 on, every customer's `risk` reads higher."""
    month = np.arange(len(rows)) % 10
    return rows.assign(month=month, risk=rows.risk + 0.35 * (month >= 7))


@pytest.fixture(scope="module")
def drifted(tmp_path_factory):
    out = tmp_path_factory.mktemp("months") / "out"
    return federated(
        months(NEW), time="month", arms="federated,private", epsilon=16, out=out, **QUICK
    ), out


def test_the_threshold_follows_the_latest_rows(drifted):
    rows = months(NEW).query("fraud == 0")
    for run in drifted[0].runs:
        scores = run.fitted.predict_proba(rows)[:, 1]
        later, on_all = scores[rows.month >= 8], np.quantile(scores[rows.month < 8], 0.95)
        error = abs((later >= run.fitted.threshold).mean() - 0.05)
        assert error < 0.6 * abs((later >= on_all).mean() - 0.05), run.arm


def test_each_period_has_its_own_figures(drifted):
    (study, out), rows = drifted, months(NEW)
    exact, private = study.runs
    assert [one["period"] for one in exact.validation["periods"]] == list("01234567")
    for run, close in (exact, 1e-12), (private, 0.01):
        assert [one["period"] for one in run.test["periods"]] == ["8", "9"]
        for period in run.test["periods"]:
            own = rows[(rows.month == int(period["period"])) & (rows.fraud == 0)]
            flags = pd.Series(run.fitted.predict(own), own.index)
            assert period["rates"]["fpr"] == pytest.approx(flags.mean(), abs=close)
            rates = flags.groupby(own.sex).mean()
            ratio = pytest.approx(rates.min() / rates.max(), abs=20 * close)
            assert period["ratios"]["sex"]["value"] == ratio
    assert "Period by period" in (out / "report.html").read_text()


def seconds(*dates):
    return np.array(dates, "datetime64[s]").astype(float)


def test_dates_fall_in_calendar_months_and_the_test_rows_begin_a_period():
    days = seconds("2024-01-02") + 86_400 * np.arange(180)
    timeline = Timeline.of(days, np.ones(181), seconds("2024-05-25")[0])
    times = np.append(seconds("2023-12-01", "2024-02-29", "2024-05-24", "2024-05-25"), np.nan)
    *periods, unknown = timeline.periods(times)
    names = [timeline.names[at] for at in periods]
    assert (names, unknown) == (["before 2024-02", "2024-02", "2024-05", "from 2024-05-25"], -1)
    assert (timeline.first_latest, timeline.first_test) == tuple(periods[2:])


def test_many_plain_numbers_fall_in_about_ten_spans():
    timeline = Timeline.of(np.arange(1.0, 700), np.ones(700), 563)
    sizes = np.bincount(timeline.periods(np.arange(700.0)))
    assert len(sizes) == 10 and sizes.min() > 60 and sizes[timeline.first_test :].sum() == 137
