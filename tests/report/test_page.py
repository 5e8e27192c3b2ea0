import base64
import html
import json
import re
import shlex
import shutil

import pytest

import fedfair
from fedfair.commands import main
from fedfair.report.document import ratio_text
from fedfair.report.results.study import StudyResults
from fedfair.report.terminal import results_text
from tests.evaluation.examples import applicants
from tests.report.browser import CHROMIUM, chromium

INPUT = "<script>console.error(1)</script>"
GROUP, VALUES = "{{7}}<img src=x>", {"old": "</text><b>$x^$", "young": "_$a$ & 中\x1b[2J"}
KINDS = ["study", "audit", "selection", "explanation"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    frame = applicants(3000)[0].replace({"group": VALUES})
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
    fedfair.select(data, model=study, min_ratio=0).save(folder / "selection")
    fedfair.explain(study, data, effect=INPUT, sample=200).save(folder / "explanation")
    return folder


@pytest.fixture
def results(folder):
    return json.loads((folder / "study" / "results.json").read_text())


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.parametrize("kind", KINDS)
def test_the_page_is_quiet_offline_and_keeps_names_as_text(tab, folder, kind, width):
    tab.open(folder / kind / "report.html", width)
    text = tab.evaluate("document.body.innerText")
    assert VALUES["old"] in text and (INPUT in text or kind == "selection")
    assert (
        tab.evaluate("document.querySelectorAll('script, img, [src], main b:not(.doubt b)').length")
        == 0
    )
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    if kind != "explanation":
        labels = tab.evaluate("[...document.querySelectorAll('svg text')].map(t => t.textContent)")
        assert {VALUES["old"], r"_$a$ & 中\x1b[2J"} <= set(labels)
    assert tab.take_activity() == ([], [])


def test_the_browser_would_notice_an_error_and_a_request(tab, tmp_path):
    (page := tmp_path / "noisy.html").write_text(f"{INPUT}<img src=absent.png>")
    tab.open(page, 800)
    faults, requests = tab.take_activity()
    assert faults and requests == [(tmp_path / "absent.png").as_uri()]


@pytest.mark.parametrize("kind", KINDS)
def test_no_table_is_cut_off_on_paper(tab, folder, kind):
    tab.call("Emulation.setEmulatedMedia", media="print")
    tab.open(folder / kind / "report.html", 672)  # A4, less the margins.
    widest = tab.evaluate("document.documentElement.scrollWidth")
    tab.call("Emulation.setEmulatedMedia", media="")
    assert widest <= 672
    assert base64.b64decode(tab.call("Page.printToPDF")["data"]).startswith(b"%PDF")


def test_a_study_opens_with_its_findings_and_has_every_section(folder, results):
    page = (folder / "study" / "report.html").read_text("utf-8")
    assert re.findall("<h2>(.*?)</h2>", page) == [
        "Recommended",
        "Verdict",
        "Who is affected",
        "Gain from joining",
        "Price of fairness",
        "Comparison",
        "Each site&#39;s own model",
        "Frontier",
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
    assert page.count("How sure?") == 4
    assert "\x1b" not in page + results_text(StudyResults(**results))


def test_the_findings_follow_the_figures(results):
    for run in results["runs"]:
        tpr, ratio = (0.6, 0.3) if run["fairness"] == "none" else (0.55, 0.7)
        run["test"]["tpr_at_fpr"] = tpr
        for grouping in run["test"]["frozen"]["groupings"].values():
            grouping |= {"fpr_ratio": ratio, "fpr_ratio_interval": [ratio - 0.05, ratio + 0.05]}
    results["recommended"]["path"] = "runs/federated-logistic-adversarial"
    results["price"] = {"cost": 0.05, "cost_interval": [0.029, 0.071]}
    for site, gain in zip(results["sites"], (0.1, 0.01), strict=True):
        site |= {"gain": gain, "gain_interval": [gain - 0.02, gain + 0.02]}
    text = " ".join(results_text(StudyResults(**results)).split())
    for sentence in [
        "unfair, with the FPR ratio at 0.70 (0.65 to 0.75)",
        "changes the TPR by +1.0 to +10.0 points",
        f"The gain is beyond chance for {results['sites'][0]['name']}.",
        "costs 5.0 points of TPR (60.0% to 55.0%) and moves the FPR ratio from 0.30 to 0.70",
        "95% interval is 2.9 to 7.1 points",
    ]:
        assert sentence in text


def test_a_ratio_never_rounds_across_the_bar():
    assert [ratio_text(value, 0.8) for value in (0.797, 0.8, 0.804)] == ["0.797", "0.80", "0.80"]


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


def test_the_command_on_the_page_repeats_the_run(folder, results, tmp_path):
    command = re.search("<pre>(.*)</pre>", (folder / "study" / "report.html").read_text("utf-8"))[1]
    shutil.copytree(folder / "study", tmp_path, dirs_exist_ok=True)
    words = shlex.split(html.unescape(command))[1:-1]
    assert main([*words, str(tmp_path), "--no-report", "--overwrite"]) == 0
    again = json.loads((tmp_path / "results.json").read_text())
    assert [run["test"] for run in again["runs"]] == [run["test"] for run in results["runs"]]
    assert again["explanations"] == {} and not (tmp_path / "report.html").exists()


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
    study = fedfair.simulate(applicants(request.pop("rows", 2000))[0], out=tmp_path, **request)
    aucs = study.table().groupby(["fairness", "site"], dropna=False).auc
    for text in ((tmp_path / "report.html").read_text("utf-8"), results_text(study.document())):
        assert "Recommended" in text and not re.search(r"\b(nan|None)\b", text)
        assert all(f"{auc:.3f}" in text for auc in aucs.mean().dropna())
