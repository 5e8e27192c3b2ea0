"""A study as a table and a few sentences on the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

from fedfair.progress import printable
from fedfair.report.summary import Line, findings, lines
from fedfair.study import Study

_MAX_SITES_SHOWN = 12


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Aligned columns, never wrapped or cut. An empty row leaves a blank line."""
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in [header, *rows]]
    widths = [max(len(row[i]) for row in cells if row) for i in range(len(header))]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def print_study(study: Study) -> None:
    results = study.results()
    every = lines(results)
    print(f"\n{_comparison(every, results)}\n")
    for sentence in [*_footnotes(every, results), *findings(results)]:
        print(printable(sentence))


def _comparison(every: list[Line], results: dict[str, Any]) -> str:
    options = results["options"]
    columns = {
        "arm": lambda line: line.arm,
        "model": lambda line: line.recipe[0],
        "fairness": lambda line: line.recipe[1],
        "resample": lambda line: line.recipe[2],
        f"TPR@{100 * options['fpr']:g}%FPR": lambda line: line.tpr.text(),
        "FPR ratio": lambda line: line.fpr_ratio.text(2),
        "parity ratio": lambda line: line.parity_ratio.text(2),
        "AUC": lambda line: line.auc.text(),
        "worst accuracy": lambda line: line.worst_accuracy.text(),
    }
    grouped = bool(results["data"]["groups"])
    hidden = {
        "model": options["model"] == ["xgboost"],
        "resample": options["resample"] == ["none"],
        "FPR ratio": not grouped,
        "parity ratio": options["constraint"] != "parity" or not grouped,
        "worst accuracy": not grouped
        or (options["seeds"] == 1 and "sure" not in options["fairness"]),
    }
    columns = {name: cell for name, cell in columns.items() if not hidden.get(name)}
    shown = {None, *results["data"]["sites"][:_MAX_SITES_SHOWN]}
    rows: list[list[str]] = []
    for index, line in enumerate(every):
        if index and line.recipe != every[index - 1].recipe:
            rows.append([])
        if line.first["site"] in shown:
            rows.append([cell(line) for cell in columns.values()])
    return format_table(list(columns), rows)


def _footnotes(every: list[Line], results: dict[str, Any]) -> list[str]:
    test, seeds = results["data"]["parts"]["test"], results["options"]["seeds"]
    spread = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "95% intervals"
    notes = [f"{test['rows']:,} test rows, {test['positives']:,} of them positive; {spread}."]
    if len(results["data"]["sites"]) > _MAX_SITES_SHOWN and any(one.first["site"] for one in every):
        notes.append(f"The first {_MAX_SITES_SHOWN} sites are shown; results.json has them all.")
    shared = [line for line in every if line.first["arm"] != "local"]
    main = [line for line in shared if line.first["arm"] == "federated"] or shared
    for line in main:
        notes += [f"{line.arm} {' '.join(line.recipe[:2])}: {n}" for n in line.first["notes"]]
    recommended = (results["recommended"] or {}).get("path")
    for figures in (line.first["test"] for line in main if line.first["path"] == recommended):
        notes += _group_notes(figures)
        frozen = figures["frozen"]
        named = {"TPR": frozen["tpr"], "FPR": frozen["fpr"], "FPR ratio": frozen["fpr_ratio"]}
        known = ", ".join(
            f"{name} {value:.3f}" for name, value in named.items() if value is not None
        )
        notes.append(f"The recommended model at its saved threshold: {known}.")
    return notes


def _group_notes(figures: dict[str, Any]) -> list[str]:
    notes = []
    for index, (spec, grouping) in enumerate(figures["groupings"].items()):
        small = [name for name, group in grouping["groups"].items() if not group["in_ratio"]]
        if small:
            listed = ", ".join(small[:10]) + (f" and {len(small) - 10} more" if small[10:] else "")
            notes.append(f"Too few rows to count in the ratio for {spec}: {listed}.")
        if grouping["fpr_ratio"] is None:
            notes.append(f"No FPR ratio for {spec}: {grouping['no_ratio_because']}.")
        elif index:
            notes.append(
                f"The recommended model's FPR ratio for {spec}: {grouping['fpr_ratio']:.2f}."
            )
    return notes
