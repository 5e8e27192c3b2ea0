"""The report on a selection."""

from collections.abc import Iterator
from typing import Final

from fedfair.metrics.confusion import Estimate
from fedfair.metrics.verdict import FAIR_RATIO
from fedfair.report import charts
from fedfair.report.audit import about_rows, audit_findings, model_blocks, row_notes
from fedfair.report.charts import Point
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
from fedfair.report.record import record
from fedfair.report.results.analysis import LIMITS, SelectionResults
from fedfair.report.terms import AUDIT_TERMS
from fedfair.report.wording import RATE_NAMES, figure, percent, rate_cell, ratio_text, score_text

_SHARES: Final = ("recall", "fpr", "precision")
_MERITS = {
    "tpr": "the highest share caught",
    "ranges": "the lowest summed ranges of F1, precision and the share caught",
}


def selection_document(results: SelectionResults) -> Document:
    chosen, findings = results.chosen, [_choice(results)]
    sections = [Section("Candidates", list(_candidates(results)))]
    if chosen:
        judged = results.test or results.models[chosen]
        where = " on the test rows" if results.test else ""
        findings += audit_findings(f"{chosen}{where}", judged, results.data)
        blocks = list(model_blocks(judged, results))
        sections.append(Section(f"Audit of {chosen}{where}", blocks, page_only=True))
    sections += [record(results), AUDIT_TERMS]
    return Document(
        "Model selection", about_rows(results), Cards(findings), sections, row_notes(results)
    )


def _choice(results: SelectionResults) -> Finding:
    candidates, limits = results.candidates, results.limits
    rules = listed(
        words.format(limits[key], 100 * limits[key]) for key, words in LIMITS.items() if limits[key]
    )
    rules = rules and f" ({rules})"
    if not results.chosen:
        text = (
            f"All {len(candidates)} were dropped{rules}, each for the reason listed. "
            "Relax a cut-off, or bring other models."
        )
        return Finding("Chosen", text, tone="bad", headline="none")
    best, left = candidates[0], sum(not one["dropped"] for one in candidates)
    vote = f", a vote among {listed(best['members'])}" if best["members"] else ""
    text = (
        f"It has {_MERITS[limits['rank']]} among the {left} of "
        f"{plural(len(candidates), 'candidate')} that pass{rules}."
    )
    if left == 1:
        text = f"It is the only one of {len(candidates)} that passes{rules}."
    doubt = "These rows made the choice, so they flatter it. Audit it on fresh ones."
    if test := results.test:
        caught, wrong = (rate_cell(test["overall"], rate) for rate in ("tpr", "fpr"))
        doubt = f"On the test rows, which had no say: {caught} caught, {wrong} wrongly flagged."
    return Finding("Chosen", text, doubt, headline=best["name"] + vote)


def _candidates(results: SelectionResults) -> Iterator[Block]:
    rows: list[list[str | Cell]] = []
    points = []
    for number, one in enumerate(results.candidates, start=1):
        overall, chosen = results.models[one["name"]]["overall"], one["name"] == results.chosen
        ratio = Estimate(one["fpr_ratio"], one["fpr_ratio_interval"])
        tpr = Estimate(overall["tpr"], overall["tpr_interval"])
        points.append(Point(str(number), ratio, tpr, one["on_frontier"], chosen))
        outcome = "chosen" if chosen else "passes"
        if one["dropped"]:
            outcome = f"dropped: {'; '.join(one['dropped'])}"
        rows.append(
            [
                f"({number}) {one['name']}",
                outcome + ", on the frontier" * (one["on_frontier"] and not chosen),
                *(figure(percent, one[rate]) for rate in _SHARES),
                figure(score_text, one["f1"]),
                figure(ratio_text, one["fpr_ratio"]),
                figure(score_text, one["summed_ranges"]),
            ]
        )
    rates = [RATE_NAMES[rate] for rate in ("tpr", "fpr", "precision", "f1")]
    header = ["candidate", "outcome", *rates, "FPR ratio", "summed ranges"]
    yield Grid(header, rows, marked=0 if results.chosen else None)
    yield from results.notes
    yield (
        '"k of n" flags a row where k of the n models do. A candidate is on the frontier unless '
        "it wrongly flags too many, or another beats it on both share caught and FPR ratio."
    )
    if any(point.on_frontier for point in points):
        yield [charts.frontier(points, "Caught", "FPR ratio", FAIR_RATIO)]
