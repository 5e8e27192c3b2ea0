"""The data, settings and versions that it takes to repeat a result."""

import shlex

from fedfair.options import Options
from fedfair.options.declaration import flag_name, spelled
from fedfair.options.privacy import PrivacyOptions
from fedfair.options.training import SweepOptions
from fedfair.report.document import Block, Cell, Code, Grid, Section, count_cell, listed
from fedfair.report.noise import size_name
from fedfair.report.results import Repeatable, Results, Subject
from fedfair.report.results.analysis import AuditResults, ExplanationResults
from fedfair.report.results.card import CardResults
from fedfair.report.results.monitoring import MonitorResults
from fedfair.report.results.site import SiteResults
from fedfair.report.results.study import Size, StudyResults
from fedfair.report.wording import percent

_TITLE = "Data, settings and versions"
_Recorded = AuditResults | ExplanationResults | MonitorResults | CardResults


def about(results: Results, data: Subject, *facts: str) -> str:
    """A page's subtitle."""
    written = [str(results.created)] if results.created else []
    return " · ".join([f"Predicting {data['label']}", *facts, *written])


def study_record(results: StudyResults, *, noisy: bool) -> Section:
    """`noisy` is whether its sizes are."""
    data, simulation = results.data, results.simulation
    sizes: list[list[str | Cell]] = []
    for counted in (data["parts"], data["group_sizes"]):
        sizes += [[]] if sizes and counted else []
        # A private run sets no validation rows aside.
        sizes += [_size_row(name, one) for name, one in counted.items() if one["rows"] or not noisy]
    facts = {
        "files": _files(simulation.get("sha256", {})),
        f"inputs ({len(data['inputs']):,})": listed(data["inputs"], 200),
        "missing values": listed(
            (f"{n} {percent(share)}" for n, share in data["missing"].items()), 50
        ),
    }
    blocks: list[Block] = [
        *results.notes,
        Grid(["part", size_name(data, noisy=noisy), "positives", "share"], sizes),
        _facts(results, facts),
    ]
    if not (results.options.module or results.options.adversary):
        blocks += _repeat(_command(results))
    return Section(_TITLE, blocks, page_only=True)


def _size_row(name: str, size: Size) -> list[str | Cell]:
    rows, positives = size["rows"], size["positives"]
    share = "" if positives is None else percent(positives / max(rows, 1))
    return [name, count_cell(rows), count_cell(positives), Cell(share)]


def record(results: _Recorded | SiteResults) -> Section:
    files, command = {}, []
    if isinstance(results, Repeatable):
        files = {"files": _files(results.sha256)}
        command = _repeat(results.command) if results.command else []
    return Section(_TITLE, [_facts(results, files), *command], page_only=True)


def _files(sha256: dict[str, str]) -> str:
    return "; ".join(f"{name} (SHA-256 {digest})" for name, digest in sha256.items())


def _repeat(words: list[str]) -> list[Block]:
    unnamed = listed(sorted({"FRAME", "MODEL"} & set(words)))
    save = f" Save what was given in Python, and name it in place of {unnamed}." if unnamed else ""
    return [
        f"This command gives the same figures.{save}",
        Code(shlex.join([*words, "--out", "DIR"])),
    ]


def _facts(results: _Recorded | StudyResults | SiteResults, more: dict[str, str]) -> Grid:
    settings = [
        f"{name.replace('_', '-')} {spelled(value)}"
        for name, value in results.options.model_dump().items()
        if value not in (None, ())
    ]
    versions = {"fedfair": results.fedfair, **results.versions}
    facts = {
        "sites": listed(results.data["sites"], 100),
        "label": results.data["label"],
        **more,
        "settings": "; ".join(settings),
        "versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }
    return Grid([], [(name, text) for name, text in facts.items() if text])


def _command(results: StudyResults) -> list[str]:
    options, simulation = results.options, results.simulation
    targets = {run.target_ratio for run in results.runs if run.target_ratio}
    words = ["fedfair", "sweep" if targets else "simulate", *simulation.get("data", [])]
    if not simulation:
        words = ["fedfair-server", "sweep" if targets else "train", "HUB"]
        epsilon = next((run.epsilon for run in results.runs if run.epsilon), None)
        privacy = PrivacyOptions(epsilon=epsilon) if epsilon else PrivacyOptions(exact=True)
        words += privacy.as_flags()
    if targets:
        words += SweepOptions(target_ratio=tuple(targets)).as_flags()
        options = options.but(target_ratio=Options().target_ratio)
    words += options.as_flags()
    # Without data, the default is banks that differ.
    dealt = {"partition": "iid"} if simulation and not simulation.get("data") else {}
    for name, value in (dealt | simulation.get("options", {})).items():
        for one in value if name == "test" and isinstance(value, list) else [spelled(value)]:
            words += [flag_name(name), one]
    return words
