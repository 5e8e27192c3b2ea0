"""The report on a study: its decision, each site's page, and how the model was found."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from fedfair.metrics.confusion import Estimate, Rate
from fedfair.metrics.constraint import MEASURES
from fedfair.metrics.frontier import undominated
from fedfair.report import charts
from fedfair.report.document import Aside, Block, Cell, Document, Grid, Section, plural, sentences
from fedfair.report.explanation import explanation_sections
from fedfair.report.first_screen import study_decision
from fedfair.report.groups import group_rows
from fedfair.report.methods import method_sections
from fedfair.report.noise import LABELS_APART, labels_are_apart, size_name, size_text
from fedfair.report.origin import study_origin
from fedfair.report.periods import period_section
from fedfair.report.record import about, study_record
from fedfair.report.results.study import StudyResults
from fedfair.report.sites import site_page
from fedfair.report.summary import Line, Summary
from fedfair.report.terms import STUDY_TERMS
from fedfair.report.wording import RATE_NAMES, aim_text, percent, ratio_text, score_text

_MAX_SITES_SHOWN = 12


def study_document(results: StudyResults) -> Document:
    summary, data = Summary(results), results.data
    rows = sum(part["rows"] for part in data["parts"].values())
    size = size_text(rows, data, noisy=summary.noisy_sizes)
    subtitle = about(results, data, plural(len(data["sites"]), "site"), size)
    swept = any(run.target_ratio for run in results.runs)
    # The default pair of models is in the cost of fairness already.
    compares = swept or len(summary.main) > 2 or results.options.seeds > 1
    details = [
        Section("Rates by group", list(_groups(summary))),
        *(
            period_section({"validation": run.validation, "test": run.test}, summary.measure.name)
            for run in results.recommended_runs()
        ),
        *method_sections(summary),
        *explanation_sections(results.explanations),
    ]
    sections = [
        Section("Models tried", list(_candidates(summary)), page_only=not compares),
        Section("Comparison", list(_comparison(summary)), page_only=bool(summary.best)),
        *(section._replace(page_only=True) for section in details),
        study_record(results, noisy=summary.noisy_sizes),
        STUDY_TERMS,
    ]
    title = "Search for a less discriminatory model" if swept else "Model report"
    # The verdict itself says so where the positives are too few.
    warnings = [one for one in results.warnings if not summary.best or "too few to rank" not in one]
    pages = [site_page(advice, study_origin(results)) for advice in summary.sites]
    return Document(title, subtitle, study_decision(summary), sections, warnings, pages)


def _comparison(summary: Summary) -> Iterator[Block]:
    options, grouped = summary.options, bool(summary.results.constraints)
    columns: dict[str, Callable[[Line], str | Cell]] = {
        "trained": lambda line: line.arm + " (the shared model)" * (line is summary.best),
        "model": lambda line: line.name,
        summary.tpr_name: lambda line: _caught(summary, line),
    }
    for measure in dict.fromkeys([MEASURES["fpr"], summary.measure] if grouped else []):
        name = measure.name_over(len(summary.results.constraints))
        columns[name] = lambda line, key=measure.key: line.ratios[key].cell(ratio_text)  # type: ignore[misc]
    columns["AUC"] = lambda line: line.auc.cell(score_text)
    if grouped and (options.seeds > 1 or "sure" in options.fairness):
        columns["worst accuracy"] = lambda line: line.worst_accuracy.cell(percent)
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
    yield _how_compared(summary)
    yield Grid(list(columns), rows, marked=marked)
    if any(line.first.site not in shown for line in summary.lines):
        yield f"The first {_MAX_SITES_SHOWN} sites are shown; results.json has them all."
    for line in summary.main:
        yield from (f"{line.arm} {line.name}: {note}" for note in line.first.notes)


def _caught(summary: Summary, line: Line) -> Cell:
    """A cost is counted without noise, so the figure that it rests on stands by the noisy one."""
    cell, run, best = line.tpr.cell(percent), line.first, summary.recommended
    if run.epsilon is None or line.tpr.value is None:
        return cell
    cost = (price := summary.results.privacy_price) and price["cost"]
    if best and run is summary.private and isinstance(cost, float) and len(line.runs) == 1:
        exact = percent((best.test["tpr_at_fpr"] or 0) - cost)
        return replace(cell, note=f"with noise; {exact} without, as in the cost of privacy")
    return replace(cell, note="with noise")


def _how_compared(summary: Summary) -> Aside:
    options = summary.options
    text = [
        "On all sites' test rows. A model that flags more also catches more, so "
        f"{summary.tpr_name} is the share caught with the threshold set anew, so that it "
        f"{aim_text(options, summary.nouns)}. Ratios are at each model's saved threshold."
    ]
    if options.seeds > 1:
        text.append(f"Each is a mean ± its standard deviation over {options.seeds} seeds.")
    if any(line.first.epsilon is not None for line in summary.lines):
        text.append("A private model's figures carry noise, as the coordinator would see them.")
        if not summary.noisy_sizes:
            text.append("The costs on the first screen are counted without it.")
    return Aside(sentences(*text))


def _candidates(summary: Summary) -> Iterator[Block]:
    if summary.too_few or not summary.main or len(summary.main) * summary.options.seeds == 1:
        return
    places = [(line.tpr.value, summary.ratio(line).value) for line in summary.main]
    points: list[charts.Point] = []
    rows: list[list[str | Cell]] = []
    grouped, seeds = bool(summary.results.constraints), summary.options.seeds > 1
    for number, (line, place) in enumerate(zip(summary.main, places, strict=True), start=1):
        ratio, chosen = summary.ratio(line), line is summary.best
        across, up = (Estimate(one.value, one.interval) for one in (ratio, line.tpr))
        points.append(charts.Point(str(number), across, up, undominated(place, places), chosen))
        cells = [
            line.tpr.cell(percent),
            *[ratio.cell(ratio_text)] * grouped,
            line.auc.cell(score_text),
        ]
        cells = cells if seeds else [Cell(cell.text, tone=cell.tone) for cell in cells]
        rows.append([f"({number}) {line.name}", _why_not(summary, line), *cells])
    yield Aside(
        "The shared model was chosen without the test rows: first for fairness, then for what it "
        "catches. The figures are from the test rows, as in the comparison below."
    )
    if len(points) > 1 and any(point.on_frontier for point in points):
        yield [charts.frontier(points, summary.tpr_name, summary.ratio_name, summary.fair_ratio)]
    header = ["model", "outcome", summary.tpr_name, *[summary.ratio_name] * grouped, "AUC"]
    yield Grid(header, rows, marked=[point.chosen for point in points].index(True))


def _why_not(summary: Summary, line: Line) -> str:
    run, best = line.first, summary.recommended
    assert best
    if run is best:
        return "chosen"
    if run.needs_group == "at decision time":
        return "decides by group"
    if run.skipped:
        return "not enough data"
    ratio = run.ratio(summary.results.constraints)
    if ratio is not None and ratio < summary.fair_ratio:
        return f"ratio under {summary.fair_ratio:g}"
    if (run.validation["tpr_at_fpr"] or 0) <= (best.validation["tpr_at_fpr"] or 0):
        return "caught no more"
    return "fairness unknown" if ratio is None else "less surely fair"


def _groups(summary: Summary) -> Iterator[Block]:
    runs = summary.results.compared_runs()
    if not (runs and summary.data["groups"]):
        return
    apart = LABELS_APART * labels_are_apart(summary.data, noisy=summary.noisy)
    yield Aside(sentences("On the test rows, at each model's saved threshold.", apart))
    rates: tuple[Rate, ...] = ("fpr", "tpr")
    size = size_name(summary.data, noisy=summary.noisy)
    header = ["group", "model", *(RATE_NAMES[rate] for rate in rates), size]
    for spec in summary.data["groups"]:
        blocks = [run.test["frozen"]["groupings"][spec]["groups"] for run in runs]
        rows: list[list[str | Cell]] = []
        for run, block in zip(runs, group_rows(blocks, rates), strict=True):
            rows += [[]] if rows else []
            rows += [[name, run.name, *cells] for name, *cells in block]
        yield Grid(header, rows, f"By {spec}")
