"""The report on a selection."""

from collections.abc import Iterator

from fedfair.metrics.confusion import Estimate
from fedfair.metrics.figures import estimate
from fedfair.metrics.verdict import FAIR_RATIO
from fedfair.report import charts
from fedfair.report.audit import about_rows, audit_findings, model_blocks, row_notes
from fedfair.report.charts import Point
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
)
from fedfair.report.record import AUDIT_TERMS, record
from fedfair.report.results.analysis import LIMITS, SelectionResults

_MERITS = {
    "tpr": "the highest TPR",
    "ranges": "the lowest summed ranges of F1, precision and recall",
}


def selection_document(results: SelectionResults) -> Document:
    chosen, findings = results.chosen, [_choice(results)]
    sections = [Section("Candidates", list(_candidates(results)))]
    if chosen:
        judged = results.test or results.models[chosen]
        where = " on the test rows" if results.test else ""
        findings += audit_findings(f"{chosen}{where}", judged)
        blocks = list(model_blocks(judged, results.data, charted=True))
        sections.append(Section(f"Audit of {chosen}{where}", blocks, page_only=True))
    sections += [record(results), AUDIT_TERMS]
    return Document("Model selection", about_rows(results), findings, sections, row_notes(results))


def _choice(results: SelectionResults) -> Finding:
    candidates, limits = results.candidates, results.limits
    rules = listed(f"{words} {limits[key]:.4g}" for key, words in LIMITS.items() if limits[key])
    if not results.chosen:
        text = (
            f"All {len(candidates)} were dropped{rules and f' ({rules})'}, each for the "
            "reason listed. Relax a cut-off, or bring other models."
        )
        return Finding("Chosen", text, tone="bad", headline="none")
    best, left = candidates[0], sum(not one["dropped"] for one in candidates)
    vote = f", a vote among {listed(best['members'])}" if best["members"] else ""
    text = (
        f"It has {_MERITS[limits['rank']]} among the {left} of "
        f"{plural(len(candidates), 'candidate')} that pass{rules and f' ({rules})'}."
    )
    doubt = "These rows made the choice, so they flatter it. Audit it on fresh ones."
    if test := results.test:
        rates = [figure_of(test["overall"], r) for r in ("tpr", "fpr")]
        doubt = f"On the test rows, which had no say, its TPR is {rates[0]} and its FPR {rates[1]}."
    return Finding("Chosen", text, doubt, headline=best["name"] + vote)


def _candidates(results: SelectionResults) -> Iterator[Block]:
    rows: list[list[str | Cell]] = []
    points = []
    for number, one in enumerate(results.candidates, start=1):
        overall, chosen = (
            results.models[one["name"]]["overall"],
            one["name"] == results.chosen,
        )
        ratio = Estimate(one["fpr_ratio"], one["fpr_ratio_interval"])
        tpr = Estimate(overall["tpr"], overall["tpr_interval"])
        points.append(Point(str(number), ratio, tpr, one["on_frontier"], chosen))
        outcome = (
            f"dropped: {'; '.join(one['dropped'])}"
            if one["dropped"]
            else "chosen"
            if chosen
            else "passes"
        )
        rows.append(
            [
                f"({number}) {one['name']}",
                *(
                    figure(estimate(one, rate).value)
                    for rate in ("recall", "fpr", "precision", "f1", "fpr_ratio", "summed_ranges")
                ),
                "yes" if one["on_frontier"] else "",
                outcome,
            ]
        )
    header = [
        "candidate",
        "TPR",
        "FPR",
        "precision",
        "F1",
        "FPR ratio",
        "summed ranges",
        "frontier",
        "outcome",
    ]
    yield Grid(header, rows, marked=0 if results.chosen else None)
    yield from results.notes
    yield (
        '"k of n" flags a row where k of the n models do. A candidate is on the frontier unless '
        "its FPR is over the limit, or another beats it on both TPR and FPR ratio."
    )
    if any(point.on_frontier for point in points):
        yield [charts.frontier(points, "TPR", "FPR ratio", FAIR_RATIO)]
