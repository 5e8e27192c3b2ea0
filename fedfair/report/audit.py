"""The report on an audit."""

from collections.abc import Iterator, Sequence
from typing import cast

from fedfair.metrics.confusion import Rate
from fedfair.metrics.constraint import MEASURES
from fedfair.metrics.figures import RATIOS, Decisions, GroupRates, Ratio
from fedfair.metrics.verdict import FAIR_RATIO, verdict_on
from fedfair.options import Options
from fedfair.report.document import (
    Block,
    Cards,
    Cell,
    Decision,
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
from fedfair.report.origin import rows_origin
from fedfair.report.record import about, record
from fedfair.report.results.analysis import AuditedRows, AuditResults, ModelAudit
from fedfair.report.terms import AUDIT_TERMS
from fedfair.report.verdicts import TONES, Served, verdict_cell, who_is_affected, worst_first
from fedfair.report.wording import RATE_NAMES, figure, nouns_for, rate_cell, ratio_text, score_text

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
    verdict, figures = _verdict({name: _served(one, results) for name, one in models.items()})
    opening = Decision(verdict, [Section("", [figures, Cards(findings)])], rows_origin(data))
    sections = [
        Section(f"Audit of {name}", list(model_blocks(one, results)))
        for name, one in models.items()
    ]
    sections += [record(results), AUDIT_TERMS]
    return Document("Fairness audit", about_rows(results), opening, sections, row_notes(results))


def _served(figures: ModelAudit, results: AuditResults) -> Served:
    """Every grouping is judged, and the counts are given however few they are."""
    aimed = figures["threshold_from"] in ("these rows", "saved") and len(results.models) == 1
    options = Options().model_copy(update={"fpr": results.data["fpr"] if aimed else 1})
    decided = cast(Decisions, {**figures["overall"], "groupings": figures["groupings"]})
    positives, noisy = max(decided["positives"] or 0, 0), results.epsilon is not None
    return Served(decided, options, nouns_for(results.data), positives, 0, noisy)


def _verdict(models: dict[str, Served]) -> tuple[Finding, Block]:
    """One verdict, and what each model catches."""
    if len(models) == 1:
        ((name, served),) = models.items()
        return served.finding(f"Verdict on {name}"), served.tiles()
    ranked = dict(sorted(models.items(), key=lambda item: worst_first(item[1].verdict)))
    named = {v: [name for name, one in ranked.items() if one.verdict == v] for v in TONES}
    worst = next(verdict for verdict in TONES if named[verdict])
    text = " ".join(f"{v.capitalize()}: {listed(names, 5)}." for v, names in named.items() if names)
    headline = f"{worst.capitalize()}: {len(named[worst]):,} of {len(models):,} models"
    rows: list[list[str | Cell]] = [
        [name, one.standing_cell(), *(rate_cell(one.figures, rate) for rate in ("tpr", "fpr"))]
        for name, one in ranked.items()
    ]
    header = ["model", "verdict", RATE_NAMES["tpr"], RATE_NAMES["fpr"]]
    return Finding("Verdict", text, "", TONES[worst], headline), Grid(header, rows)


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
            f'{_words(kind)}, which compares "{RATE_NAMES[one["rate"]]}", '
            f"{figure(ratio_text, one['value'], one['interval'])}"
            for kind, one in grouping["ratios"].items()
            if verdict_on(one["interval"]) == "unfair" and one["rate"] != "fpr"
        ]
        text, doubt = f"No FPR ratio ({grouping['no_ratio_because']}).", ""
        if ratio is not None:
            affected = who_is_affected(grouping, MEASURES["fpr"], nouns_for(data))
            text = f"{affected[0].upper()}{affected[1:]}. "
            text += f"The FPR ratio is {ratio_text(ratio)}, where 1 is equal."
            low, high = map(ratio_text, grouping["fpr_ratio_interval"] or (0, 1))
            where = _AGAINST_THE_BAR[verdict].format(FAIR_RATIO)
            doubt = f"The FPR ratio's 95% interval, {low} to {high}, {where}."
        if under:
            text += f" Other ratios under {FAIR_RATIO:g} beyond chance: {'; '.join(under)}."
        yield Finding(heading, text, doubt, TONES[verdict], verdict.capitalize())


def model_blocks(figures: ModelAudit, results: AuditResults) -> Iterator[Block]:
    data, noisy = results.data, results.epsilon is not None
    rates: list[Rate] = ["fpr", "tpr"] if labels_are_apart(data, noisy=noisy) else [*RATE_NAMES]
    if why := _THRESHOLDS.get(figures["threshold_from"]):
        which = "which flags about" if noisy else "the lowest that flags at most"
        why = why.format(which=which, fpr=100 * data["fpr"])
        yield f"Rows are flagged from a score of {_threshold(figures['threshold'] or 0)}, {why}."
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


def _threshold(score: float) -> str:
    short = f"{score:.4g}" if abs(score) < 1000 else f"{score:.0f}"
    return short if float(short) == score else f"about {short} (results.json has every digit)"


def _range(ranges: dict[Rate, float | None], rate: Rate) -> Cell:
    text = score_text if rate == "f1" else lambda gap: f"{100 * gap:.1f} points"
    return figure(text, ranges[rate])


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
    verdict = verdict_cell(verdict_on(ratio["interval"]))
    return [_words(kind), verdict, RATE_NAMES[ratio["rate"]], value]


def _words(kind: str) -> str:
    """The literature's name, and the one that the other pages use."""
    known = [one.name for one in MEASURES.values() if one.rate == RATIOS[kind]]
    return kind.replace("_", " ") + "".join(f" (the {name})" for name in known)
