"""The report on a study: the comparison, the frontier, the groups and the training."""

from collections.abc import Callable, Iterator

from fedfair.metrics.confusion import Estimate
from fedfair.metrics.figures import estimate
from fedfair.metrics.frontier import undominated
from fedfair.report import charts
from fedfair.report.charts import Point
from fedfair.report.document import (
    Block,
    Cell,
    Document,
    Grid,
    Section,
    count_cell,
    figure,
    figure_of,
    listed,
    plural,
)
from fedfair.report.explanation import explanation_sections
from fedfair.report.findings import study_findings
from fedfair.report.methods import method_sections
from fedfair.report.record import STUDY_TERMS, study_record
from fedfair.report.results.study import StudyResults
from fedfair.report.sites import site_blocks
from fedfair.report.summary import Line, Summary

_MAX_SITES_SHOWN = 12


def study_document(results: StudyResults) -> Document:
    summary, data = Summary(results), results.data
    rows = sum(part["rows"] for part in data["parts"].values())
    about = [
        f"Predicting {data['label']}",
        plural(len(data["sites"]), "site"),
        plural(rows, "row"),
    ]
    about += [f"groups: {listed(data['groups'])}"] if data["groups"] else []
    swept = any(run.target_ratio for run in results.runs)
    extras = [
        Section("Rates by group", list(_groups(summary))),
        *method_sections(summary),
        *explanation_sections(results.explanations),
    ]
    sections = [
        Section("Comparison", [_comparison(summary), *_footnotes(summary)]),
        Section("Each site's own model", list(site_blocks(results.sites, results.options))),
        Section("Frontier", list(_frontier(summary)), page_only=not swept),
        *(section._replace(page_only=True) for section in extras),
        study_record(results),
        STUDY_TERMS,
    ]
    title = "Search for a less discriminatory model" if swept else "Model report"
    return Document(title, " · ".join(about), study_findings(summary), sections, results.warnings)


def _comparison(summary: Summary) -> Grid:
    options, grouped = summary.options, bool(summary.data["groups"])
    columns: dict[str, Callable[[Line], str | Cell]] = {
        "arm": lambda line: line.arm,
        "model": lambda line: line.first.model,
        "fairness": lambda line: line.first.fairness,
        "resample": lambda line: line.first.resample,
        "target": lambda line: str(line.first.target_ratio or ""),
        summary.tpr_name: lambda line: line.tpr.cell(),
        "FPR ratio": lambda line: line.ratios["fpr_ratio"].cell(2),
        "parity ratio": lambda line: line.ratios["parity_ratio"].cell(2),
        "AUC": lambda line: line.auc.cell(),
        "worst accuracy": lambda line: line.worst_accuracy.cell(),
    }
    hidden = {
        "model": options.model == ("xgboost",),
        "resample": options.resample == ("none",),
        "target": not any(line.first.target_ratio for line in summary.lines),
        "FPR ratio": not grouped,
        "parity ratio": summary.measure.key != "parity_ratio" or not grouped,
        "worst accuracy": not grouped or (options.seeds == 1 and "sure" not in options.fairness),
    }
    columns = {name: cell for name, cell in columns.items() if not hidden.get(name)}
    shown = {None, *summary.data["sites"][:_MAX_SITES_SHOWN]}
    several_arms = len({line.arm for line in summary.lines}) > 1
    rows: list[list[str | Cell]] = []
    marked = None
    for index, line in enumerate(summary.lines):
        if several_arms and index and line.name != summary.lines[index - 1].name:
            rows.append([])
        marked = len(rows) if line is summary.best else marked
        if line.first.site in shown:
            rows.append([cell(line) for cell in columns.values()])
    return Grid(list(columns), rows, marked=marked)


def _footnotes(summary: Summary) -> Iterator[str]:
    test, seeds = summary.data["parts"]["test"], summary.options.seeds
    spread = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "95% intervals"
    yield f"{test['rows']:,} test rows, {test['positives']:,} of them positive; {spread}."
    if len(summary.data["sites"]) > _MAX_SITES_SHOWN and any(
        one.first.site for one in summary.lines
    ):
        yield f"The first {_MAX_SITES_SHOWN} sites are shown; results.json has them all."
    for line in summary.main:
        yield from (f"{line.arm} {line.name}: {note}" for note in line.first.notes)
    if not summary.recommended:
        return
    figures = summary.recommended.test
    for spec, grouping in figures["groupings"].items():
        if small := [name for name, group in grouping["groups"].items() if not group["in_ratio"]]:
            yield f"Too few rows to count in the ratio for {spec}: {listed(small)}."
        if grouping["fpr_ratio"] is None:
            yield f"No FPR ratio for {spec}: {grouping['no_ratio_because']}."
    frozen = figures["frozen"]
    named = {"TPR": frozen["tpr"], "FPR": frozen["fpr"], "FPR ratio": frozen["fpr_ratio"]}
    if known := [f"{name} {value:.3f}" for name, value in named.items() if value is not None]:
        yield f"The recommended model at its saved threshold, as in production: {', '.join(known)}."


def _frontier(summary: Summary) -> Iterator[Block]:
    places = [(line.tpr.value, summary.ratio(line).value) for line in summary.main]
    if all(None in place for place in places):
        return
    points: list[Point] = []
    rows: list[list[str | Cell]] = []
    for number, (line, place) in enumerate(zip(summary.main, places, strict=True), start=1):
        ratio, validation = summary.ratio(line), line.first.validation
        estimates = [Estimate(one.value, one.interval) for one in (ratio, line.tpr)]
        points.append(
            Point(
                str(number),
                estimates[0],
                estimates[1],
                undominated(place, places),
                line is summary.best,
            )
        )
        rows.append(
            [
                f"({number}) {line.name}",
                figure(validation["tpr_at_fpr"]),
                figure(line.first.ratio(summary.results.constraints), digits=2),
                line.first.needs_group,
                _why_not(summary, line),
            ]
        )
    yield (
        "Each model that was tried. The chart shows the test rows, and its line joins the models "
        "that no other beats on both counts. The choice was made on the validation rows, below."
    )
    yield [charts.frontier(points, summary.tpr_name, summary.ratio_name, summary.fair_ratio)]
    header = [
        "model",
        "validation TPR",
        f"validation {summary.ratio_name}",
        "needs the group",
        "outcome",
    ]
    yield Grid(header, rows, marked=[point.chosen for point in points].index(True))


def _why_not(summary: Summary, line: Line) -> str:
    ratio = line.first.ratio(summary.results.constraints)
    if line is summary.best:
        return "recommended"
    if line.first.needs_group == "at decision time":
        return "decides by group"
    if ratio is None:
        return "fairness unknown"
    return (
        f"ratio under {summary.fair_ratio:g}" if ratio < summary.fair_ratio else "catches no more"
    )


def _groups(summary: Summary) -> Iterator[Block]:
    runs = summary.results.compared_runs()
    if not (runs and summary.data["groups"] and summary.data["parts"]["test"]["rows"]):
        return
    yield f"On the test rows, each model flagging {100 * summary.options.fpr:g}% of negatives."
    for spec in summary.data["groups"]:
        by_run = {run.name: run.test["groupings"][spec]["groups"] for run in runs}
        names = list(next(iter(by_run.values())))
        rates = {
            rate: {
                run: [estimate(groups[n], rate) for n in names] for run, groups in by_run.items()
            }
            for rate in ("fpr", "tpr")
        }
        rows: list[list[str | Cell]] = []
        for run, groups in by_run.items():
            rows += [[]] if rows else []
            rows += [
                [
                    name,
                    run,
                    *(figure_of(groups[name], rate) for rate in rates),
                    count_cell(groups[name]["rows"]),
                    count_cell(groups[name]["positives"]),
                ]
                for name in names
            ]
        yield Grid(["group", "model", "FPR", "TPR", "rows", "positives"], rows, f"By {spec}")
        yield [charts.group_rates(charts.RATE_TITLES[rate], names, rates[rate]) for rate in rates]
