"""The pages of runs that really added noise, simulated and deployed."""

import html
import json
import re
import shlex

import numpy as np
import pytest
from sklearn.metrics import roc_curve

import fedfair
from fedfair.options import Options
from fedfair.report.results.released import released_by
from simulations.demo_deployed import gather
from tests.privacy.consortium import ROLES, Consortium
from tests.report.edits import best_run, drawn, plain
from tests.samples import applicants

TRAIN, TEST = applicants(4000), applicants(4000, seed=1)


def text_of(folder):
    page = plain((folder / "report.html").read_text("utf-8"))
    assert not re.search(r"\b(nan|inf|None(?! yet))\b|#[0-9a-f]{4}\b", page)
    return page


def simulated(out, rows=TRAIN, test=TEST, **options):
    return fedfair.simulate(rows, test=test, label="fraud", group="sex", out=out, **options)


def test_both_costs_are_those_of_the_saved_models_scores(tmp_path):
    study = simulated(tmp_path, arms="federated,private", epsilon=4)
    page, counts = text_of(tmp_path), {}
    for run in study.runs:
        scores = run.fitted.predict_proba(TEST)[:, 1]
        fpr, tpr, _ = roc_curve(TEST.fraud, scores, drop_intermediate=False)
        counts[run.arm, run.fairness] = fpr * (TEST.fraud == 0).sum(), tpr * TEST.fraud.sum()

    def caught(wrong, right):
        return right[wrong <= 0.05 * wrong[-1] + 1e-9].max()

    def change(rows):
        return f"{abs(round(rows))} {'fewer' if round(rows) < 0 else 'more'}"

    for heading, before, after in [
        ("fairness", counts["federated", "none"], counts["federated", "reweight"]),
        ("privacy", counts["federated", "reweight"], counts["private", "reweight"]),
    ]:
        card = page.partition(f"What {heading} costs ")[2].partition("How sure?")[0]
        assert card.startswith(f"{change(caught(*before) - caught(*after))} fraud")
        needed = [wrong[right >= caught(*before) - 1e-6].min() for wrong, right in (before, after)]
        if extra := round(needed[1] - needed[0]):
            assert f"it would wrongly flag {change(extra)} honest customer" in card
        else:
            assert heading == "privacy" and "To catch" not in card
    assert "(ε = 4)" in page and "protects nobody" not in page
    noisy = next(run.test["tpr_at_fpr"] for run in study.runs if run.arm == "private")
    exact = caught(*counts["private", "reweight"]) / TEST.fraud.sum()
    assert re.search(rf"{noisy:.1%} \([^)]*\) with noise; {exact:.1%} without", page)


def test_simulated_noise_is_not_passed_off_as_protection(tmp_path):
    simulated(tmp_path, arms="private", epsilon=4)
    page = text_of(tmp_path)
    assert "simulated from --seed, so it protects nobody" in page
    assert "· 8,000 rows ·" in page and "--epsilon 4" in page


def test_the_page_says_why_the_private_arm_was_skipped(tmp_path):
    simulated(tmp_path, TRAIN[:600], TEST[:1200], fairness="none", clients=1)
    why = "Not measured This model was trained on exact sums, with no noise. Not enough data for"
    assert why in text_of(tmp_path) and "and a noisy count finds" in text_of(tmp_path)


def test_a_count_that_is_mostly_noise_is_not_given(tmp_path):
    with pytest.raises(fedfair.FedfairError, match=r"finds far fewer.*raise --epsilon if"):
        simulated(tmp_path, TRAIN[:150], TEST[:50], arms="private", clients=1)


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    """Each customer has two rows."""
    frames = [
        applicants(3000, seed).assign(customer_id=np.arange(3000) // 2 + 3000 * seed)
        for seed in range(3)
    ]
    consortium = Consortium(tmp_path_factory.mktemp("deployed"), frames)
    policy = consortium.sites[0].path / "policy.toml"
    policy.write_text(policy.read_text().replace("figures = false", "figures = true"))
    return consortium, consortium.run("train", *ROLES, "--epsilon", 5), consortium.out


def test_the_coordinators_page_gives_noisy_shares_and_no_exact_count(deployed):
    _, results, out = deployed
    page, frozen = text_of(out), best_run(results)["test"]["frozen"]
    first = page.partition("Comparison")[0]
    assert f"{frozen['tpr']:.1%} (" in first and f"of {frozen['negatives']:,}" not in first
    assert re.search(r"3 sites · about \d,\d\d0 customers ·", first)
    assert "ε = 5 Noise hides each customer" in first and "148.5 times as likely" in first
    assert "can be unfair at one" in first and "neither shown nor judged" in first
    assert "validation 0" not in page


def test_the_coordinators_page_shows_what_a_site_released_and_no_other_site(deployed):
    _, _, out = deployed
    sent = json.loads((out / "consortium.json").read_text())["sites"]["north"]["comparison"]
    frozen, first = sent["federated"]["frozen"], text_of(out).partition("Comparison")[0]
    verdict = frozen["groupings"]["sex"]["verdict"]
    # The noise is real, and now and then hides one site's few frauds.
    tpr, fpr = (rf"{frozen[rate] or 0:.1%}( \([^)]*\))?" for rate in ("tpr", "fpr"))
    assert re.search(rf"north (?i:{verdict}) ({tpr}|not enough data) {fpr}", first)
    assert "1 of 3 sites released figures" in first and "south" not in first


def test_a_released_unfair_verdict_is_in_the_headline_and_nonsense_is_left_out(deployed, tmp_path):
    _, results, out = deployed
    sent = json.loads((out / "consortium.json").read_text())["sites"]["north"]["comparison"]
    sent["federated"]["frozen"]["groupings"]["sex"]["fpr_ratio_interval"] = [0.3, 0.5]
    others = {"south": {"federated": {"frozen": {"groupings": 3}}}, "west": None}
    found = released_by({"north": sent | {"adapted": sent["federated"]}} | others, Options())
    released = {name: one.model_dump() for name, one in found.items()}
    page = plain(drawn(results | {"released": released}, tmp_path))
    assert list(found) == ["north"] and "overall, but unfair at north" in page
    assert "and so is the site's own model" in page


def repeat(consortium, out):
    command = re.search("<pre>(.*)</pre>", (out / "report.html").read_text("utf-8"))[1]
    program, job, _, *flags = shlex.split(html.unescape(command))
    consortium.run(job, *flags[:-2])
    assert program == "fedfair-server" and text_of(consortium.out) == text_of(out)


def test_the_printed_command_repeats_a_deployments_figures(deployed):
    repeat(deployed[0], deployed[2])


def test_a_sites_page_is_exact_and_says_so(deployed):
    (kept,) = deployed[0].sites[0].path.glob("runs/*")
    own = json.loads((kept / "results.json").read_text())["site"]["adapted"]["frozen"]
    page = text_of(kept)
    assert f"{own['true_positives']} of {own['positives']} frauds" in page
    assert "trained with noise (ε = 5)" in page and "keep this page at the site" in page


def test_the_deployed_demo_keeps_each_banks_page_and_no_key(deployed, tmp_path):
    consortium, _, out = deployed
    shown = gather(out, consortium.sites, tmp_path, overwrite=False)
    assert shown.endswith(str(tmp_path / "west" / "report.html")) and "Verdict" in shown
    for name in "", "north", "south", "west":
        page = text_of(tmp_path / name)
        assert "these rows are generated" in page and ("Report for" in page) == bool(name)
    assert "generated" not in text_of(out) and not list(tmp_path.rglob("*.key"))
    with pytest.raises(fedfair.FedfairError, match="--overwrite"):
        gather(out, consortium.sites, tmp_path, overwrite=False)
    assert gather(out, consortium.sites, tmp_path, overwrite=True) == shown


@pytest.mark.parametrize("command", ["audit", "select", "explain"])
def test_a_noisy_analysis_says_that_it_is(deployed, command):
    consortium, _, out = deployed
    consortium.run(command, out, *["--min-ratio", 0] * (command == "select"))
    page = text_of(consortium.out)
    assert "The sites added noise to keep their customers private (ε = 2)." in page
    if command == "audit":  # Rates that mix the labels are unknown, but not for want of rows.
        assert "group wrongly flagged caught customers, about" in page and "Too small" not in page
        repeat(consortium, consortium.out)
