import json

import pytest

import fedfair
from fedfair.commands import main
from fedfair.errors import FedfairError
from tests.evaluation.examples import applicants

REQUEST = {"label": "y", "group": "group"}


def test_a_higher_target_buys_a_higher_ratio_with_tpr(tmp_path, capsys):
    frame = applicants(40_000)[0]
    frame.to_parquet(data := tmp_path / "rows.parquet")
    request = ["--label", "y", "--group", "group", "--target-ratio", "0.95,0.6"]
    assert main(["sweep", str(data), *request, "--out", str(tmp_path / "out")]) == 0
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    plain, middle, strict = runs = results["runs"]
    assert [run["target_ratio"] for run in runs] == [None, 0.6, 0.95]
    ratios = [run["test"]["fpr_ratio"] for run in runs]
    assert ratios[0] + 0.1 < ratios[1] < ratios[2] - 0.1
    assert strict["test"]["tpr_at_fpr"] < plain["test"]["tpr_at_fpr"]
    assert results["recommended"]["path"] == strict["path"]
    assert "ratio under 0.8" in capsys.readouterr().out
    assert "--target-ratio 0.6,0.95" in (tmp_path / "out" / "report.html").read_text("utf-8")

    alone = fedfair.simulate(
        frame, **REQUEST, fairness="reweight", target_ratio=0.6, arms="federated"
    )
    assert (
        fedfair.load(tmp_path / "out" / middle["path"]).predict(frame) == alone.model.predict(frame)
    ).all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"target_ratio": "0.5,high"}, "--target-ratio"),
        ({"target_ratio": [0.5, 80]}, "less than or equal to 1"),
        ({"fairness": "none,thresholds"}, "--fairness reweight"),
        ({"group": None}, "--group"),
    ],
)
def test_a_sweep_that_cannot_steer_is_refused(given, message):
    with pytest.raises(FedfairError, match=message):
        fedfair.sweep(applicants(1000)[0], **REQUEST | given)
