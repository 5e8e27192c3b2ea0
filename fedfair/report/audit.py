"""The report on an audit."""

from collections.abc import Iterator

from fedfair.metrics.confusion import Rate
from fedfair.metrics.figures import GroupRates, Rates, Ratio, estimate
from fedfair.metrics.verdict import FAIR_RATIO
from fedfair.report import charts
from fedfair.report.document import (
    Block,
    Cell,
    Document,
    Finding,
    Grid,
    Section,
    figure,
    figure_of,
    listed,
    plural,
    ratio_text,
)
from fedfair.report.findings import against_the_bar, who_is_affected
from fedfair.report.record import AUDIT_TERMS, record
from fedfair.report.results.analysis import AuditedRows, AuditResults, ModelAudit

RATE_NAMES: dict[Rate, str] = {
    "fpr": "FPR",
    "tpr": "TPR (recall)",
    "precision": "precision",
    "f1": "F1",
    "accuracy": "accuracy",
    "selection_rate": "selection rate",
}
_MAX_CHARTED = 6
_THRESHOLDS = {
    "these rows": "the lowest that flags at most {fpr:g}% of these negatives",
    "saved": "the model's own",
    "given": "as given",
}


def audit_document(results: AuditResults) -> Document:
    models, data = results.models, results.data
    findings = [found for name, one in models.items() for found in audit_findings(name, one)]
    charted = len(models) * len(data["groups"]) <= _MAX_CHARTED
    sections = [
        Section(f"Audit of {name}", list(model_blocks(one, data, charted)))
        for name, one in models.items()
    ]
    sections += [record(results), AUDIT_TERMS]
    return Document("Fairness audit", about_rows(results), findings, sections, row_notes(results))


def about_rows(results: AuditResults) -> str:
    data, part = results.data, results.options.rows
    rows = plural(data["rows"], "row" if part == "all" else f"{part} row")
    sites = plural(len(data["sites"]), "site")
    return f"Predicting {data['label']} · {sites} · {rows} · groups: {listed(data['groups'])}"


def row_notes(results: AuditResults) -> list[str]:
    options, unlabelled = results.options, results.data["unlabelled"]
    notes = [f"Left out {plural(unlabelled, 'row')} whose label is missing."] if unlabelled else []
    own = [name for name, one in results.models.items() if one["threshold_from"] != "votes"]
    if options.rows == "all" and set(own) - {*options.score, *options.flag}:
        notes.append("All rows count. If the model was trained on some, use --rows test.")
    return results.warnings + notes


def audit_findings(name: str, figures: ModelAudit) -> Iterator[Finding]:
    for spec, grouping in figures["groupings"].items():
        heading, ratio = f"{name}, by {spec}", grouping["fpr_ratio"]
        under = [
            f"{_words(kind)} ({ratio_text(one['value'] or 0, FAIR_RATIO)})"
            for kind, one in grouping["ratios"].items()
            if one["fair"] is False and one["rate"] != "fpr"
        ]
        others = f" Other ratios under {FAIR_RATIO:g}: {listed(under)}." if under else ""
        if ratio is None:
            yield Finding(
                heading, f"No FPR ratio ({grouping['no_ratio_because']}).{others}", tone="unsure"
            )
            continue
        affected = who_is_affected(grouping["groups"])
        text = f"The FPR ratio is {ratio_text(ratio, FAIR_RATIO)}: {affected}."
        yield Finding(
            heading, text + others, *against_the_bar(grouping["fpr_ratio_interval"], FAIR_RATIO)
        )


def model_blocks(figures: ModelAudit, data: AuditedRows, charted: bool) -> Iterator[Block]:
    if why := _THRESHOLDS.get(figures["threshold_from"]):
        why = why.format(fpr=100 * data["fpr"])
        yield f"Rows are flagged from a score of {figures['threshold']!r}, {why}."
    if figures["unscored"]:
        yield f"Left out {plural(figures['unscored'], 'row')} with no score or flag."
    for spec, grouping in figures["groupings"].items():
        groups = grouping["groups"]
        rows = [_rates(name, group) for name, group in groups.items()]
        rows += [[], _rates("all rows", figures["overall"])]
        rows += [["range", "", *(figure(grouping["ranges"][rate]) for rate in RATE_NAMES)]]
        yield Grid(["group", "rows", *RATE_NAMES.values()], rows, f"By {spec}, with 95% intervals")
        yield from _left_out(groups)
        if charted:
            yield [
                charts.group_rates(
                    title,
                    list(groups),
                    {rate: [estimate(g, rate) for g in groups.values()]},
                )
                for rate, title in charts.RATE_TITLES.items()
            ]
        ratios = [_ratio(kind, one) for kind, one in grouping["ratios"].items()]
        yield Grid(["ratio", "compares", "lowest / highest", f"against {FAIR_RATIO:g}"], ratios)
    sums = [f"{name} {figure(figures['summed_ranges'][rate])}" for rate, name in RATE_NAMES.items()]
    if len(figures["groupings"]) > 1:
        yield f"Summed ranges: {', '.join(sums)}."


def _rates(name: str, group: Rates) -> list[str | Cell]:
    cells = [figure_of(group, rate) for rate in RATE_NAMES]
    return [name, Cell(f"{group['rows']:,}"), *cells]


def _left_out(groups: dict[str, GroupRates]) -> Iterator[str]:
    by_rates: dict[str, list[str]] = {}
    for name, group in groups.items():
        rates = [words for rate, words in RATE_NAMES.items() if rate in group["left_out"]]
        scope = " for " + listed(rates) if len(rates) < len(RATE_NAMES) else ""
        if rates:
            by_rates.setdefault(scope, []).append(name)
    for scope, names in by_rates.items():
        yield f"Too small, so left out of the ratios and ranges{scope}: {listed(names)}."


def _ratio(kind: str, ratio: Ratio) -> list[str | Cell]:
    names: list[str | Cell] = [_words(kind), RATE_NAMES[ratio["rate"]]]
    if ratio["value"] is None:
        return [*names, Cell("none", tone="quiet"), ratio["no_ratio_because"] or ""]
    tone = against_the_bar(ratio["interval"], FAIR_RATIO)[1]
    words = ("within" if ratio["fair"] else "under") + (", but unsure" if tone == "unsure" else "")
    return [*names, figure(ratio["value"], ratio["interval"]), Cell(words, tone=tone)]


def _words(kind: str) -> str:
    return kind.replace("_", " ")
