import shlex

import pytest

import fedfair
from fedfair.catalog import METHODS, Entry
from fedfair.commands import main, parser
from fedfair.commands.arguments import given
from fedfair.fairness.reweight import Reweight
from fedfair.options import Options
from tests.samples import applicants, federated


@pytest.mark.parametrize(
    "idle",
    [
        {"local_steps": 3},
        {"aggregation": "fedavg"},
        {"scaling": "log"},
        {"device": "cuda"},
        {"balance": "group"},
        {"resample_ratio": 0.5},
        {"eraser": "inlp"},
        {"layer": "hidden", "fairness": "nullspace"},
        {"adversary_weight": 1, "model": "mlp"},
        {"target_ratio": 0.8},
        {"constraint": "parity", "group": None},
    ],
    ids=lambda options: next(iter(options)),
)
def test_an_option_that_would_do_nothing_is_refused(idle):
    flag = "--" + next(iter(idle)).replace("_", "-")
    with pytest.raises(fedfair.FedfairError, match=f"{flag} applies only with"):
        federated(applicants(500), **idle)


@pytest.mark.parametrize(
    ("call", "flag"),
    [
        (lambda rows: fedfair.check(rows, label="fraud", model="mlp"), "--model"),
        (lambda rows: fedfair.sweep(rows, label="fraud", group="sex", arms="local"), "--arms"),
        (lambda rows: fedfair.explain([], rows, ignore="age"), "--ignore"),
        (lambda rows: fedfair.explain([], rows, intersections=True), "--intersections"),
        (lambda rows: fedfair.audit(rows, flag="fraud", group="sex", threshold=2), "--threshold"),
    ],
)
def test_so_is_one_of_another_command(call, flag):
    with pytest.raises(fedfair.FedfairError, match=flag):
        call(applicants(500))


def test_options_survive_the_command_line():
    options = Options.of(
        group=["sex", "age>=50"], model="mlp,xgboost", rounds=7, fpr=0.01, label="is fraud"
    )
    words = shlex.split(shlex.join(["simulate", *options.as_flags(), "--out", "x"]))
    assert Options.of(**given(parser().parse_args(words), Options)) == options


def test_help_shows_the_declared_default(capsys):
    with pytest.raises(SystemExit):
        main(["simulate", "--help"])
    shown = " ".join(capsys.readouterr().out.split())
    assert f"the ratio to steer to (default: {Options().target_ratio})" in shown


class Mine(Reweight):
    pass


def test_a_users_steering_method_can_be_swept(monkeypatch):
    monkeypatch.setitem(METHODS, "mine", Entry(f"{__name__}:Mine", "in training", steers=True))
    shared = {"label": "fraud", "group": "sex", "model": "forest", "target_ratio": [0.6, 0.9]}
    mine, ours = (
        fedfair.sweep(applicants(), fairness=one, **shared) for one in ("mine", "reweight")
    )
    assert [run.target_ratio for run in mine.runs] == [0.6, 0.9]
    assert [run.test for run in mine.runs] == [run.test for run in ours.runs]


def test_check_warns_of_a_poor_test_file_as_a_study_does():
    rows = applicants(1000)
    test = rows[:300].assign(channel="fax")
    for given_test, doubt in (rows[:300], "100% of the test rows also occur"), (test, "channel is"):
        checkup = fedfair.check(rows, test=given_test, label="fraud")
        assert any(doubt in warning for warning in checkup.warnings)
        assert checkup.warnings == federated(rows, test=given_test, group=None).warnings
