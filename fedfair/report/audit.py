"""The report on an audit."""

from collections.abc import Iterator, Sequence

from fedfair.metrics.confusion import Rate
from fedfair.metrics.constraint import MEASURES
from fedfair.metrics.figures import GroupRates, Ratio
from fedfair.metrics.verdict import FAIR_RATIO, verdict_on
from fedfair.report.document import (
    Block,
    Cards,
    Cell,
    Document,
    Finding,
    Grid,
    Section,
    listed,
    plural,
)
from fedfair.report.groups import group_rows
from fedfair.report.noise import (
    HIDDEN_GROUPS,
    LABELS_APART,
    labels_are_apart,
    noise_notes,
    size_name,
    size_text,
)
from fedfair.report.record import about, record
from fedfair.report.results.analysis import AuditedRows, AuditResults, ModelAudit
from fedfair.report.terms import AUDIT_TERMS
from fedfair.report.verdicts import TONES, verdict_cell, who_is_affected, worst_first
from fedfair.report.wording import RATE_NAMES, figure, nouns_for, ratio_text, score_text

_AGAINST_THE_BAR = {
    "fair": "lies wholly at or above {:g}",
    "unsure": "spans {:g}, so these rows cannot say on which side it is",
    "unfair": "lies wholly under {:g}, so the gap is not chance",
}
_THRESHOLDS = {
    "these rows": "{which} {fpr:g}% of these negatives",
    "saved": "the model's own",
    "given": "as given",
}


def audit_document(results: AuditResults) -> Document:
    models, data = results.models, results.data
    findings = [found for name, one in models.items() for found in audit_findings(name, one, data)]
    sections = [
        Section(f"Audit of {name}", list(model_blocks(one, results)))
        for name, one in models.items()
    ]
    sections += [record(results), AUDIT_TERMS]
    return Document(
        "Fairness audit", about_rows(results), Cards(findings), sections, row_notes(results)
    )


def about_rows(results: AuditResults) -> str:
    data, part = results.data, results.options.rows
    noisy = results.epsilon is not None
    rows = size_text(data["rows"], data, noisy=noisy, part="" if part == "all" else part)
    sites = plural(len(data["sites"]), "site")
    return about(results, data, sites, rows)


def row_notes(results: AuditResults) -> list[str]:
    options, unlabelled = results.options, results.data["unlabelled"]
    notes = [f"Left out {plural(unlabelled, 'row')} whose label is missing."] if unlabelled else []
    own = [name for name, one in results.models.items() if one["threshold_from"] != "votes"]
    if options.rows == "all" and set(own) - {*options.score, *options.flag}:
        notes.append("All rows count. If the model was trained on some, use --rows test.")
    apart = [LABELS_APART] * labels_are_apart(results.data, noisy=results.epsilon is not None)
    noise = noise_notes(results.epsilon, "The intervals allow for it.", HIDDEN_GROUPS, *apart)
    return results.warnings + notes + noise


def audit_findings(name: str, figures: ModelAudit, data: AuditedRows) -> Iterator[Finding]:
    """The unfair groupings come first."""
    groupings = figures["groupings"]
    verdicts = {spec: verdict_on(one["fpr_ratio_interval"]) for spec, one in groupings.items()}
    for spec in sorted(groupings, key=lambda spec: worst_first(verdicts[spec])):
        grouping, verdict = groupings[spec], verdicts[spec]
        heading, ratio = f"{name}, by {spec}", grouping["fpr_ratio"]
        under = [
            f"{_words(kind)} ({ratio_text(one['value'] or 0)})"
            for kind, one in grouping["ratios"].items()
            if one["fair"] is False and one["rate"] != "fpr"
        ]
        others = f" Other ratios under {FAIR_RATIO:g}: {listed(under)}." if under else ""
        text, doubt = f"No FPR ratio ({grouping['no_ratio_because']}).", ""
        if ratio is not None:
            affected = who_is_affected(grouping, MEASURES["fpr"], nouns_for(data))
            text = f"{affected[0].upper()}{affected[1:]}. "
            text += f"The FPR ratio is {ratio_text(ratio)}, where 1 is equal."
            low, high = map(ratio_text, grouping["fpr_ratio_interval"] or (0, 1))
            where = _AGAINST_THE_BAR[verdict].format(FAIR_RATIO)
            doubt = f"The ratio's 95% interval, {low} to {high}, {where}."
        yield Finding(heading, text + others, doubt, TONES[verdict], verdict.capitalize())


def model_blocks(figures: ModelAudit, results: AuditResults) -> Iterator[Block]:
    data, noisy = results.data, results.epsilon is not None
    rates: list[Rate] = ["fpr", "tpr"] if labels_are_apart(data, noisy=noisy) else [*RATE_NAMES]
    if why := _THRESHOLDS.get(figures["threshold_from"]):
        which = "which flags about" if noisy else "the lowest that flags at most"
        why = why.format(which=which, fpr=100 * data["fpr"])
        yield f"Rows are flagged from a score of {figures['threshold']!r}, {why}."
    if figures["unscored"]:
        yield f"Left out {plural(figures['unscored'], 'row')} with no score or flag."
    for spec, grouping in figures["groupings"].items():
        groups = grouping["groups"]
        rows, overall = group_rows([groups, {"all rows": figures["overall"]}], rates)
        rows += [[], *overall, ["range", *(_range(grouping["ranges"], r) for r in rates), ""]]
        header = ["group", *(RATE_NAMES[rate] for rate in rates), size_name(data, noisy=noisy)]
        yield Grid(header, rows, f"By {spec}, with 95% intervals")
        yield from _left_out(groups, rates)
        ratios = [
            _ratio(kind, one) for kind, one in grouping["ratios"].items() if one["rate"] in rates
        ]
        yield Grid(["ratio", "verdict", "compares", "lowest / highest"], ratios)
    sums = [f"{RATE_NAMES[rate]} {_range(figures['summed_ranges'], rate)}" for rate in rates]
    if len(figures["groupings"]) > 1:
        yield f"Summed ranges: {', '.join(sums)}."


def _range(ranges: dict[Rate, float | None], rate: Rate) -> Cell:
    return figure(
        score_text if rate == "f1" else lambda one: f"{100 * one:.1f} points", ranges[rate]
    )


def _left_out(groups: dict[str, GroupRates], shown: Sequence[Rate]) -> Iterator[str]:
    by_rates: dict[str, list[str]] = {}
    for name, group in groups.items():
        rates = [f'"{RATE_NAMES[rate]}"' for rate in shown if rate in group["left_out"]]
        scope = " for " + listed(rates) if len(rates) < len(shown) else ""
        if rates:
            by_rates.setdefault(scope, []).append(name)
    for scope, names in by_rates.items():
        yield f"Too small, so left out of the ratios and ranges{scope}: {listed(names)}."


def _ratio(kind: str, ratio: Ratio) -> list[str | Cell]:
    known = figure(ratio_text, ratio["value"], ratio["interval"])
    value = (ratio["no_ratio_because"] or "") if ratio["value"] is None else known
    return [
        _words(kind),
        verdict_cell(verdict_on(ratio["interval"])),
        RATE_NAMES[ratio["rate"]],
        value,
    ]


def _words(kind: str) -> str:
    return kind.replace("_", " ")
