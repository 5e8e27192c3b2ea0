"""How training went, and what each fairness method found."""

from collections.abc import Iterator

from fedfair.report import charts
from fedfair.report.document import Block, Cell, Grid, Section
from fedfair.report.results.study import Run
from fedfair.report.summary import Summary
from fedfair.report.wording import figure, percent, ratio_text, score_text

_MAX_RULES = 20
_ADVERSARY_CURVES = {
    "parity_ratio": ("Parity ratio", ratio_text),
    "adversary_loss": ("The adversary's loss", score_text),
    "adversary_accuracy": ("The adversary's accuracy", percent),
    "classifier_accuracy": ("The classifier's accuracy", percent),
}


def method_sections(summary: Summary) -> list[Section]:
    runs = [line.first for line in summary.main]
    if len(runs) > charts.MAX_SERIES:
        runs.sort(key=lambda run: run is not summary.recommended)
    return [
        Section("Training", list(_training(summary, runs))),
        Section("The adversary", list(_adversary(runs))),
        Section("Where errors concentrate", list(_rules(runs))),
        Section("What the projection removed", list(_probes(runs))),
    ]


def _histories(runs: list[Run], key: str) -> dict[str, list]:
    having = [run for run in runs if any(e.get(key) is not None for e in run.history)]
    return {run.name: run.history for run in having}


def _training(summary: Summary, runs: list[Run]) -> Iterator[Block]:
    wanted = [
        (summary.tpr_name, "tpr_at_fpr", percent, None),
        (summary.ratio_name, summary.measure.key, ratio_text, summary.fair_ratio),
    ]
    drawn = [
        charts.curves(f"{name} on the validation rows", histories, key, text, bar)
        for name, key, text, bar in wanted
        if (histories := _histories(runs, key))
    ]
    if drawn and summary.recommended:
        kept = summary.recommended.details.get("kept_round")
        text = "In each round the sites send sums, and the model takes a step."
        if kept:
            text += f" The shared model is that of round {kept}."
        if len(runs) > charts.MAX_SERIES:
            text += f" {charts.MAX_SERIES} of the {len(runs)} models are drawn."
        yield from (text, drawn)


def _adversary(runs: list[Run]) -> Iterator[Block]:
    if histories := _histories(runs, "adversary_loss"):
        yield (
            "The adversary guesses the group from the score alone. As the model gets fairer, the "
            "adversary's loss rises and its accuracy falls towards a guess."
        )
        yield [
            charts.curves(title, having, key, text)
            for key, (title, text) in _ADVERSARY_CURVES.items()
            if (having := _histories([run for run in runs if run.name in histories], key))
        ]


def _rules(runs: list[Run]) -> Iterator[Block]:
    runs = [run for run in runs if "rules" in run.details]
    if runs:
        yield "SURE finds these rules without any group column, and gives their rows more weight."
    for run in runs:
        rules = run.details["rules"]
        rows = [
            [
                rule["rule"],
                Cell(f"{rule['rows']:,}"),
                *(Cell(percent(rule[rate])) for rate in ("error_rate", "overall_error_rate")),
            ]
            for rule in rules[:_MAX_RULES]
        ]
        header = ["rule", "training rows", "wrong inside", "wrong overall"]
        yield Grid(header, rows, run.name) if rows else f"{run.name}: no rule was found."


def _probes(runs: list[Run]) -> Iterator[Block]:
    rows: list[list[str | Cell]] = [
        [
            run.name,
            kind,
            *(figure(score_text, probes[when][kind]) for when in ("before", "after")),
        ]
        for run in runs
        if (probes := run.details.get("probes"))
        for kind in ("linear", "nonlinear")
    ]
    if rows:
        yield (
            "A probe tries to find the group in what the model reads. An AUC of 0.5 is a guess. A "
            "projection removes only what a linear probe can find."
        )
        yield Grid(["model", "probe", "AUC before", "AUC after"], rows)
