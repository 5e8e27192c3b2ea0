"""A default deployment: noise, ledger, purpose and pinned columns."""

import json

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import false_positive_rate_ratio
from sklearn.metrics import roc_auc_score

import fedfair
from fedfair import FedfairError
from fedfair.deployment.masks import Allowance
from fedfair.federation.questions import ask, together
from fedfair.privacy.accounting import epsilon_of, rho_of
from fedfair.training.private.preparation import CountLabel, count_label
from fedfair_client.cli import main as client
from fedfair_client.ledger import Account, Ledger
from fedfair_server.consortium import meeting
from tests.deployment.folders import Histogram, edit, grid_of, log_of
from tests.privacy.consortium import ROLES, Consortium
from tests.samples import applicants, federated

FRAMES = [applicants(8000, seed) for seed in range(3)]
NEW = applicants(60_000, 9)
SCHEMA = federated(FRAMES[0][:500]).schema
OPTIONS = fedfair.Options(label="fraud", group=("sex",))


def spent(site):
    return epsilon_of(sum(account.cost for account in Ledger(site.path).accounts()))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    consortium = Consortium(tmp_path_factory.mktemp("private"), FRAMES)
    edit(
        consortium.sites[0].path / "policy.toml",
        "release_figures = false",
        "release_figures = true",
    )
    return consortium, consortium.run("train", *ROLES), consortium.out


@pytest.fixture
def fresh(tmp_path):
    return Consortium(tmp_path, [frame[:600] for frame in FRAMES])


def asked(consortium, exchange, epsilon=2, job="test"):
    allowance, grid = (
        Allowance(epsilon=epsilon, job=job),
        grid_of(consortium.sites, restarting=True),
    )
    with meeting(consortium.hub, "test", OPTIONS, grid=grid, allowance=allowance) as sites:
        return sites.run(exchange(sites.budget))


def counted(consortium, **settings):
    return asked(consortium, lambda budget: count_label(SCHEMA, "all", budget), **settings).tolist()


def test_the_default_is_one_fair_private_model_within_its_epsilon(trained):
    consortium, results, out = trained
    (run,), model = results["runs"], fedfair.load(out)
    assert (run["arm"], run["fairness"], run["epsilon"], run["delta"]) == (
        "private",
        "reweight",
        2,
        1e-6,
    )
    assert run["rounds"] <= 85 and not model.privacy.simulated
    assert roc_auc_score(NEW.fraud, model.predict_proba(NEW)[:, 1]) > 0.79
    assert (  # The noise is real. Unsteered, the ratio is under 0.2.
        false_positive_rate_ratio(NEW.fraud, model.predict(NEW), sensitive_features=NEW.sex) > 0.55
    )
    assert b"branch" not in b"".join(model.files().values())
    assert all(1.8 < spent(site) <= 2 for site in consortium.sites)


def test_a_site_finishes_it_and_releases_only_noisy_figures_of_the_shared_model(trained):
    consortium, _, out = trained
    (kept,) = consortium.sites[0].path.glob("runs/*")
    own = fedfair.load(kept / "site-model")
    assert not own.for_sharing and b"branch" in own.files()["model.json"]
    sites = json.loads((out / "consortium.json").read_text())["sites"]
    released, exact = (
        sites["north"]["comparison"],
        json.loads((kept / "comparison.json").read_text())["comparison"],
    )
    assert sites["south"]["comparison"] is released["local"] is None and "adapted" not in released
    assert 0 < abs(released["federated"]["auc"] - exact["federated"]["auc"]) < 0.15
    assert any(line.get("purpose", {}).get("epsilon") == 2 for line in log_of(consortium.sites[0]))


def test_its_card_holds_noisy_counts_that_a_site_can_monitor_by(trained):
    consortium, _, out = trained
    card, (kept,) = fedfair.load(out).card, consortium.sites[0].path.glob("runs/*")
    assert (card["epsilon"], card["data"]["roster"]) == (2, consortium.hub.roster.fingerprint)
    assert all(side["score"]["noise"] > 1 for side in card["reference"]["counts"]["rows"])
    assert (kept / "model/card.html").read_bytes() == (out / "model/card.html").read_bytes()
    own = fedfair.load(kept / "site-model").card
    assert (own["epsilon"], own["for_sharing"], own["made_from"]["epsilon"]) == (None, False, 2)
    alerts = fedfair.monitor(out, NEW[:5000].assign(age=NEW.age + 20))["alerts"]
    assert ("drift", "age") in [(one["kind"], one["column"]) for one in alerts]


def test_the_same_command_again_is_free_and_gives_the_same_model(trained):
    consortium, _, out = trained
    before = [spent(site) for site in consortium.sites]
    consortium.run("train", *ROLES)
    assert fedfair.load(consortium.out).files() == fedfair.load(out).files()
    assert [spent(site) for site in consortium.sites] == before


def test_audits_selections_and_explanations_are_noisy_and_charged(trained, tmp_path):
    _, _, out = trained
    consortium, pooled = Consortium(tmp_path, FRAMES), pd.concat(FRAMES)
    exact = fedfair.audit(pooled, model=out, score="risk")["models"]
    noisy = consortium.run("audit", out, "--score", "risk")
    for name, figures in noisy["models"].items():
        assert 0 < abs(figures["overall"]["tpr"] - exact[name]["overall"]["tpr"]) < 0.04
    assert consortium.run("select", out, "--min-ratio", "0.3")["chosen"]
    explained = consortium.run("explain", out)
    assert next(iter(next(iter(explained["models"].values()))["importance"])) == "risk"
    assert explained["proxies"][0]["input"] == "tenure"
    assert noisy["epsilon"] == 2 < spent(consortium.sites[0])
    with pytest.raises(FedfairError, match=r"--effect.*--exact"):
        consortium.run("explain", out, "--effect", "risk")


def test_too_little_data_stops_after_the_first_count_and_gives_the_choices(fresh):
    with pytest.raises(FedfairError, match=r"Not enough data for the noise.*--epsilon.*--exact"):
        fresh.train()
    assert 0 < spent(fresh.sites[0]) < 0.25


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--exact"], "north: It has not consented to exact sums"),
        (["--epsilon", "8.5"], "leaves room for a run of ε (8|7.99) at most"),
        (["--resample", "smote"], "one row can shape many synthetic ones"),
        (["--model", "forest"], "--model forest has no private form"),
        (["--group", "sx"], "no column"),
    ],
)
def test_what_is_refused_costs_nothing(fresh, flags, message):
    with pytest.raises(FedfairError, match=message):
        fresh.train(*flags)
    assert not any(map(spent, fresh.sites))


def declared_values(consortium, *flags):
    consortium.run("check", "--label", "fraud", *flags)
    return log_of(consortium.sites[0])[-1]["disclosed"]["values"]


def test_even_a_first_check_pins_so_that_no_later_one_shows_new_rows_or_columns(fresh):
    before = declared_values(fresh, "--group", "sex")
    fresh.replace_rows([FRAMES[0][:600].assign(sex=["X"] * 20 + ["F", "M"] * 290)])
    assert declared_values(fresh, "--group", "sex") == before and len(before["sex"]) == 2
    with pytest.raises(FedfairError, match="has not agreed to the group 'channel'"):
        declared_values(fresh, "--group", "sex*channel")
    for site in fresh.sites:
        site.accept(site.offered_purpose().fingerprint)
    after = declared_values(fresh, "--group", "sex*channel")
    assert after["sex"] == before["sex"] and sorted(after["channel"]) == ["app", "branch", "web"]


def test_a_mistyped_first_group_does_not_stand_in_the_way(fresh):
    with pytest.raises(FedfairError, match="no column"):
        declared_values(fresh, "--group", "sx")
    assert sorted(declared_values(fresh, "--group", "sex")["sex"]) == ["F", "M"]


def test_a_site_whose_label_is_reversed_is_told_though_the_model_learnt_it(tmp_path, caplog):
    frames = [frame[:1000] for frame in FRAMES]
    frames[0] = frames[0].assign(fraud=1 - frames[0].fraud).drop(columns="risk")
    Consortium(tmp_path, frames).train("--fairness", "none")
    assert caplog.text.count("the other way") == 1


def test_a_question_without_a_bound_is_refused_even_among_others(fresh):
    with pytest.raises(FedfairError, match="cannot bound what one customer adds to Histogram"):
        asked(fresh, lambda budget: together(count_label(SCHEMA, "all", budget), ask(Histogram())))
    assert not spent(fresh.sites[0])


def test_a_run_cannot_spend_more_than_it_began_with(fresh):
    question = CountLabel(schema=SCHEMA, label=1, side="all", rho=1.01 * rho_of(2), clip=1)
    with pytest.raises(FedfairError, match="more than the ε that it began with"):
        asked(fresh, lambda _: ask(question))


def test_eleven_runs_fit_the_budget_and_a_changed_file_resets_nothing(fresh, capsys):
    totals = [counted(fresh, job=str(run)) for run in range(11)]
    assert len({total[1] for total in totals}) == 11
    assert counted(fresh, job="3") == totals[3]
    fresh.replace_rows([FRAMES[0][600:1200]])
    with pytest.raises(FedfairError, match="north: Its privacy budget of ε 8 leaves room"):
        counted(fresh, job="3")
    client(["status", str(fresh.sites[0].path)])
    assert f"Spent: ε {epsilon_of(11 * rho_of(2)):.2f} of a budget of 8" in capsys.readouterr().out


def test_if_one_sites_data_changes_all_draw_and_pay_again(fresh):
    counted(fresh)
    fresh.replace_rows([FRAMES[0][:601]])
    counted(fresh)
    assert [len(Ledger(site.path).accounts()) for site in fresh.sites] == [2, 2, 2]


def test_a_ledger_that_missed_a_charge_stores_nothing_until_it_has_read_that(tmp_path):
    def charge(ledger, question):
        before = sum(account.cost for account in ledger.accounts())
        account = Account("run", "2026-01-01", "train", None, None, spent={"all": before + 1})
        ledger.charge(account, question, b"noisy")

    ours = Ledger(tmp_path)
    charge(ours, "first")
    charge(Ledger(tmp_path), "another program's")
    with pytest.raises(FedfairError, match="Another program changed its ledger"):
        charge(ours, "second")
    assert ours.answer("run", "second") is None
    charge(ours, "second")
    assert [account.cost for account in Ledger(tmp_path).accounts()] == [3]


def test_a_refused_question_leaves_no_charge_in_a_site_that_keeps_running(fresh):
    allowance, grid = Allowance(epsilon=2, job="test"), grid_of(fresh.sites)
    with meeting(fresh.hub, "test", OPTIONS, grid=grid, allowance=allowance) as sites:

        def count(share):
            fresh.hub.journal_path("test").unlink(missing_ok=True)
            sites.run(count_label(SCHEMA, "all", sites.budget.part(share)))

        count(0.5)
        with pytest.raises(FedfairError, match="more than the ε that it began with"):
            count(0.6)
        count(0.4)
        with pytest.raises(FedfairError, match="more than the ε that it began with"):
            count(0.2)
    assert spent(fresh.sites[0]) == pytest.approx(epsilon_of(0.9 * rho_of(2)))


def test_monthly_runs_on_the_last_six_months_never_run_out(tmp_path):
    def window(last):
        months = pd.period_range(end=pd.Period("2026-01") + last, periods=6).strftime("%Y-%m-15")
        days = np.where(np.arange(120) < 3, "", np.resize(months, 120))  # Some are never dated.
        return [frame[:120].assign(applied=days) for frame in FRAMES]

    consortium = Consortium(tmp_path, window(0))
    for last in range(14):
        consortium.replace_rows(window(last))
        counted(consortium)
    assert spent(consortium.sites[0]) > 8
    with pytest.raises(FedfairError, match="later months"):
        for again in range(8):
            counted(consortium, job=str(again))


@pytest.mark.parametrize(
    ("flags", "what"),
    [
        (["--label", "sex", "--positive", "F"], "label 'sex'"),
        (["--label", "fraud", "--group", "age>=50"], "group 'age'"),
        (["--label", "fraud"], "protected input 'sex'"),
    ],
)
def test_another_purpose_is_refused_until_the_operator_accepts_it(fresh, flags, what):
    counted(fresh)
    with pytest.raises(FedfairError, match=f"north: This site has not agreed to .*{what}"):
        fresh.run("train", *flags)
    for site in fresh.sites:
        assert client(["accept", str(site.path), site.offered_purpose().fingerprint]) == 0
    with pytest.raises(FedfairError, match=r"Not enough data for the noise|protected input 'sex'"):
        fresh.run("train", *flags, "--epsilon", "0.5")
    assert what.split("'")[1] in (fresh.sites[0].path / "purpose.toml").read_text()


def test_a_protected_column_is_no_label_even_on_first_use(fresh):
    with pytest.raises(FedfairError, match="has not agreed to the label 'sex'"):
        fresh.run("train", "--label", "sex", "--positive", "F")


def test_once_pinned_no_odd_row_changes_what_the_coordinator_sees(fresh, caplog):
    def seen():
        fresh.run("check", *ROLES)
        return log_of(fresh.sites[0])[-1]["disclosed"]

    counted(fresh)
    before = seen()
    odd = {
        "fraud": "maybe",
        "risk": "ask Jane",
        "amount": "5 kg",
        "age": "x",
        "sex": "Jane",
        "new": 1,
    }
    fresh.replace_rows([pd.concat([FRAMES[0][:600].drop(columns="tenure"), pd.DataFrame([odd])])])
    assert seen() == before
    assert all(f"1 cells of {name!r} do not fit" in caplog.text for name in ("fraud", "risk"))
    assert sum(counted(fresh, epsilon=6)) == pytest.approx(1800, abs=15)


def test_a_customer_with_very_many_rows_still_counts_once(tmp_path):
    frames = [frame[:600].assign(customer_id=np.arange(600) // 2) for frame in FRAMES]
    frames[0] = pd.concat([frames[0], frames[0].assign(customer_id=-7, fraud=1)])
    consortium = Consortium(tmp_path, frames)
    people = sum(frame[frame.fraud == 1].customer_id.nunique() for frame in frames)
    assert counted(consortium, epsilon=7)[1] == pytest.approx(people, abs=8)
