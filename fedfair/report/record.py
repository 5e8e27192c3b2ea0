"""The data, settings and versions that it takes to repeat a result, and the terms that it uses."""

import shlex

from fedfair.options import Options
from fedfair.options.declaration import flag_name, spelled
from fedfair.options.training import SweepOptions
from fedfair.report.document import Block, Cell, Code, Grid, Section, count_cell, listed
from fedfair.report.results.analysis import AuditResults, ExplanationResults
from fedfair.report.results.site import SiteResults
from fedfair.report.results.study import StudyResults

_RATES = [
    ("positive, negative", "A row whose label is true, such as a fraud, and any other row."),
    ("TPR, recall", "The share of positives that are flagged."),
    ("FPR", "The share of negatives that are flagged: the false alarms."),
    ("95% interval", "The range that chance in the sample of rows allows. It leaves out drift."),
]
_RATIOS = [
    ("FPR ratio", "The lowest group's FPR over the highest's. 1 is equal treatment."),
    ("0.8", "A rule of thumb for ratios. Meeting it is no finding of legal compliance."),
    ("validation, test rows", "Both are kept out of fitting. Choices are made on the first only."),
]
_AUDITS = [
    ("precision", "The share of flagged rows that are positive."),
    ("F1", "The harmonic mean of precision and recall."),
    ("selection rate", "The share of all rows that are flagged."),
    ("range", "The highest group's rate less the lowest's. Summed ranges add up the groupings."),
]
_SCORES = [
    ("AUC", "The chance that a positive scores above a negative. 0.5 is a guess."),
    ("SHAP value", "What one input adds to one row's score."),
    ("points", "Percentage points: 40% to 45% is 5 points."),
]
_STUDIES = [
    ("parity ratio", "As the FPR ratio, for the share of all rows that are flagged."),
    ("unmitigated", "Trained with no fairness method."),
    ("reweight", "The false alarms of a group that has too many count for more."),
    ("federated", "Trained across the sites, which send sums and no rows."),
    ("alone", "Trained on one site's rows."),
    ("adapted", "The federated model, finished by one site on its own rows."),
    ("centralized", "The same training with all rows in one place, for comparison."),
]
STUDY_TERMS, AUDIT_TERMS, EXPLANATION_TERMS = (
    Section("Terms", [Grid([], _RATES + more)], page_only=True)
    for more in (_RATIOS + _SCORES + _STUDIES, _RATIOS + _AUDITS, _SCORES)
)


def study_record(results: StudyResults) -> Section:
    data, simulation = results.data, results.simulation
    sizes: list[list[str | Cell]] = []
    for counted in (data["parts"], data["group_sizes"]):
        sizes += [[]] if sizes else []
        sizes += [
            [
                name,
                Cell(f"{size['rows']:,}"),
                count_cell(size["positives"]),
                Cell(
                    ""
                    if size["positives"] is None
                    else f"{size['positives'] / max(size['rows'], 1):.1%}"
                ),
            ]
            for name, size in counted.items()
        ]
    facts = {
        "files": "; ".join(
            f"{name} (SHA-256 {digest})" for name, digest in simulation.get("sha256", {}).items()
        ),
        f"inputs ({len(data['inputs']):,})": listed(data["inputs"], 200),
        "missing values": listed((f"{n} {share:.1%}" for n, share in data["missing"].items()), 50),
    }
    blocks: list[Block] = [
        *results.notes,
        Grid(["", "rows", "positives", "share"], sizes),
        _facts(results, facts),
    ]
    if not (results.options.module or results.options.adversary):
        blocks += ["To repeat the run:", Code(shlex.join(_command(results)))]
    return Section("Data, settings and versions", blocks, page_only=True)


def record(results: AuditResults | ExplanationResults | SiteResults) -> Section:
    return Section("Data, settings and versions", [_facts(results, {})], page_only=True)


def _facts(
    results: StudyResults | AuditResults | ExplanationResults | SiteResults, more: dict[str, str]
) -> Grid:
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
    if targets:
        words += SweepOptions(target_ratio=tuple(targets)).as_flags()
        options = options.but(target_ratio=Options().target_ratio)
    words += options.as_flags()
    for name, value in simulation.get("options", {}).items():
        for one in value if name == "test" and isinstance(value, list) else [spelled(value)]:
            words += [flag_name(name), one]
    return [*words, "--out", "DIR"]
