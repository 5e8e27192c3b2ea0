import hashlib
import html
import json
import re
import shlex
import shutil
from pathlib import Path
from unittest.mock import ANY

import pandas as pd
import pytest

import fedfair
from fedfair.commands import main
from fedfair.report.results.study import StudyResults
from fedfair.report.terminal import results_text
from fedfair.report.wording import ratio_text
from tests.evaluation.examples import applicants
from tests.privacy.consortium import Consortium
from tests.report.browser import CHROMIUM, chromium
from tests.report.edits import drawn

INPUT = "<script>console.error(1)</script>"
GROUP, VALUES = "{{7}}<img src=x>", {"old": "</text><b>$x^$", "young": "_$a$ & 中\x1b[2J"}
LONG = "date_of_birth_distinct_emails_4w"
KINDS = [
    "study",
    "site",
    "sweep",
    "deployment",
    "deployed site",
    "audit",
    "selection",
    "explanation",
    "monitoring",
]
PAGES = [f"{kind}/report.html" for kind in KINDS]
PAGES += [f"{kind}/model/card.html" for kind in ("study", "site", "deployment")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    frame = applicants(3000)[0].replace({"group": VALUES}).rename(columns={"proxy": LONG})
    frame.rename(columns={"income": INPUT, "group": GROUP}).to_parquet(
        data := folder / "rows.parquet"
    )
    methods = {"model": "logistic", "fairness": "none,adversarial,sure,nullspace"}
    study = fedfair.simulate(
        data,
        label="y",
        group=GROUP,
        arms="adapted,local",
        clients=2,
        rounds=6,
        out=folder / "study",
        **methods,
    )
    fedfair.audit(data, model={INPUT: study}, group=[GROUP, "channel"]).save(folder / "audit")
    fedfair.audit(data, model=folder / "study", rows="test").save(folder / "audit of a folder")
    fedfair.select(data, model=folder / "study", min_ratio=0).save(folder / "selection")
    fedfair.explain(folder / "study", data, effect=INPUT, sample=200).save(folder / "explanation")
    fedfair.adapt(folder / "study" / "model", data, fpr=0.1).save(folder / "site")
    swept = {"group": GROUP, "watch": [f"{LONG}>=1", "channel"], "target_ratio": "0.6,0.9"}
    fedfair.sweep(data, label="y", clients=1, out=folder / "sweep", **swept)
    deployed(folder, rows := pd.read_parquet(data))
    later = rows.assign(**{LONG: rows[LONG] + 1, INPUT: None, "week": rows.index % 3})
    fedfair.monitor(study, later.assign(y=rows.y.mask(later.week == 2)), time="week").save(
        folder / "monitoring"
    )
    return folder


def deployed(folder, rows):
    consortium = Consortium(folder, [rows[:10]] * 3)
    for index, site in enumerate(consortium.sites):  # No CSV file holds an escape character.
        rows[index::3].to_parquet(site.files[0])
    consortium.run("train", "--label", "y", "--group", GROUP, "--epsilon", 7)
    shutil.copytree(consortium.out, folder / "deployment")
    shutil.copytree(next(consortium.sites[0].path.glob("runs/*")), folder / "deployed site")


@pytest.fixture
def results(folder):
    return json.loads((folder / "study" / "results.json").read_text())


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


def faults(tab, check):
    return tab.evaluate(f"({(Path(__file__).parent / 'checks.js').read_text()}).{check}()")


@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.parametrize("page", PAGES)
def test_the_page_is_quiet_offline_and_keeps_names_as_text(tab, folder, page, width):
    tab.open(folder / page, width)
    text = tab.evaluate("document.body.innerText")
    assert VALUES["old"] in text and (
        INPUT in text or not page.startswith(("study", "audit", "explanation", "monitoring"))
    )
    assert (
        tab.evaluate("document.querySelectorAll('script, img, [src], main b:not(.aside b)').length")
        == 0
    )
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert r"_$a$ & 中\x1b[2J" in text and "\x1b" not in text
    for check in "cut", "verdictsApart", "unexplainedPictures", "colourAlone":
        assert faults(tab, check) == [], check
    assert tab.take_activity() == ([], [])


def test_the_checks_would_notice_a_bad_layout(tab, tmp_path):
    (page := tmp_path / "bad.html").write_text(
        '<div style="overflow: auto"><table width=900><tr><th width=800>name<td>'
        '<span class="figure bad">unfair</span></table></div>'
        "<svg></svg><article class=good><p>x</article>"
        '<p style="width: 2em; overflow-wrap: anywhere; font-size: 7pt">federated'
    )
    tab.open(page, 360)
    for check in "cut", "verdictsApart", "unexplainedPictures", "colourAlone", "small", "broken":
        assert faults(tab, check), check


def test_the_browser_would_notice_an_error_and_a_request(tab, tmp_path):
    (page := tmp_path / "noisy.html").write_text(f"{INPUT}<img src=absent.png>")
    tab.open(page, 800)
    errors, requests = tab.take_activity()
    assert errors and requests == [(tmp_path / "absent.png").as_uri()]


@pytest.mark.parametrize("page", PAGES)
def test_on_paper_nothing_is_cut_broken_or_under_8_points(tab, folder, page):
    tab.call("Emulation.setEmulatedMedia", media="print")
    tab.open(folder / page, 672)  # A4, less the margins.
    found = {check: faults(tab, check) for check in ("cut", "small", "broken")}
    tab.call("Emulation.setEmulatedMedia", media="")
    assert not any(found.values()), found


def test_a_study_opens_with_its_decision_and_has_every_section(folder, results):
    page = (folder / "study" / "report.html").read_text("utf-8")
    assert re.findall("<h2.*?>(.*?)</h2>", page) == [
        "Verdict on the shared model",
        "Who is flagged",
        "Each site, with its own model",
        ANY,
        "What privacy costs",
        "Report for site-1",
        "Report for site-2",
        "Models tried",
        "Comparison",
        "Rates by group",
        "Training",
        "The adversary",
        "Where errors concentrate",
        "What the projection removed",
        "What the scores rest on",
        "Inputs that stand in for the group",
        "Data, settings and versions",
        "Terms",
    ]
    assert set(re.findall('href="#(.*?)"', page)) == set(re.findall(' id="(.*?)"', page))
    assert results["created"] in page
    assert "\x1b" not in page + results_text(StudyResults(**results))


def test_a_ratio_never_rounds_across_the_bar():
    assert [ratio_text(value) for value in (0.797, 0.8, 0.804)] == ["0.797", "0.80", "0.80"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_page_is_drawn_again_from_results_json_alone(folder, tmp_path, kind):
    shutil.copy(folder / kind / "results.json", tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    assert (tmp_path / "report.html").read_bytes() == (folder / kind / "report.html").read_bytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"tpr_at_fpr"', '"other"'), "damaged"),
        (lambda text: text.replace('"positives": ', '"positives": "x", "was": '), "damaged"),
        (lambda text: text.replace('"format": 2', '"format": 3'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_result_is_named(results, tmp_path, capsys, change, message):
    (tmp_path / "results.json").write_text(change(json.dumps(results)))
    (tmp_path / "report.html").write_text("earlier")
    assert main(["report", str(tmp_path)]) == 1
    error = capsys.readouterr().err
    assert message in error and "results.json" in error
    assert (tmp_path / "report.html").read_text() == "earlier"


def repeated(folder, out, *more):
    command = re.search("<pre>(.*)</pre>", (folder / "report.html").read_text("utf-8"))[1]
    assert main([*shlex.split(html.unescape(command))[1:-1], str(out), *more]) == 0


def undated(folder):
    return re.sub(r"\d{4}-\d\d-\d\d", "", (folder / "report.html").read_text("utf-8"))


@pytest.mark.parametrize(
    "kind", ["study", "site", "sweep", "audit of a folder", "selection", "explanation"]
)
def test_the_command_on_the_page_repeats_the_page(folder, tmp_path, kind):
    repeated(folder / kind, tmp_path)
    assert undated(tmp_path) == undated(folder / kind)
    assert hashlib.sha256((folder / "rows.parquet").read_bytes()).hexdigest() in undated(tmp_path)


def test_on_a_phone_a_sites_long_name_does_not_break(tab, results, tmp_path):
    results["sites"][0]["name"] = "Genossenschaftliche Zentralbank"
    drawn(results, tmp_path)
    tab.open(tmp_path / "report.html", 360)
    assert "Genossenschaftliche" not in faults(tab, "broken")


def test_a_file_from_the_generator_is_not_passed_off_as_real(folder, tmp_path, capsys):
    perhaps = "If they came from that command, they are generated"
    data, out = str(tmp_path / "banks.csv"), tmp_path / "study"
    assert main(["generate", "--rows", "1500", "--sites", "3", "--out", data]) == 0
    flags = ["--partition", "by:bank", "--arms", "federated", "--fairness", "none"]
    assert main(["simulate", data, *flags, "--out", str(out)]) == 0
    assert perhaps in undated(out) and perhaps in capsys.readouterr().out
    assert "month from 6." in undated(out)
    assert perhaps in str(fedfair.audit(data, model=out))
    assert perhaps in str(fedfair.adapt(out, fedfair.generate(3000, seed=1)))
    assert not any(perhaps in undated(folder / kind) for kind in KINDS)


@pytest.mark.parametrize(
    ("given", "origin"),
    [
        ({"clients": 2}, "these rows are generated, for 2 made-up banks."),
        ({"partition": "iid"}, "are generated. The sites are one table dealt at random."),
    ],
)
def test_the_demo_says_what_it_is_and_can_be_repeated(tmp_path, monkeypatch, capsys, given, origin):
    monkeypatch.setattr("fedfair.api.simulation.DEMO_ROWS", 3000)
    fedfair.simulate(out=tmp_path / "a", arms="federated", fairness="none", **given)
    repeated(tmp_path / "a", tmp_path / "b")
    assert undated(tmp_path / "a") == undated(tmp_path / "b")
    assert origin in undated(tmp_path / "a") and origin in capsys.readouterr().out


@pytest.mark.parametrize(
    "given",
    [
        {"group": None, "drop": "group"},
        {"arms": "local"},
        {"seeds": 2, "constraint": "parity", "arms": "centralized"},
        {"rows": 150},
    ],
    ids=["no group", "sites alone", "seeds and parity", "few rows"],
)
def test_unusual_studies_get_a_page(tmp_path, given):
    request = {"label": "y", "group": "group", "arms": "federated", "clients": 2} | given
    study = fedfair.simulate(applicants(request.pop("rows", 2500))[0], out=tmp_path, **request)
    aucs = study.table().groupby(["fairness", "site"], dropna=False).auc
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(f"{auc:.3f}" in page for auc in aucs.mean().dropna())
    for text in page, results_text(study.document()):
        assert "Verdict" in text and not re.search(r"\b(nan|None)\b", text)
