"""A model's figures period by period, at its saved threshold."""

from fedfair.metrics.confusion import Rate
from fedfair.metrics.figures import Figures
from fedfair.report.document import Aside, Cell, Grid, Section, count_cell
from fedfair.report.wording import RATE_NAMES, figure, rate_cell, ratio_text

_RATES: tuple[Rate, ...] = ("fpr", "tpr", "selection_rate")


def period_section(parts: dict[str, Figures], ratio_name: str) -> Section:
    """`parts` holds the validation and the test figures, by name."""
    rows: list[list[str | Cell]] = []
    specs: list[str] = []
    for part, figures in parts.items():
        for period in figures.get("periods", ()):
            rates, specs = period["rates"], list(period["ratios"])
            ratios = [
                figure(ratio_text, one["value"], one["interval"])
                for one in period["ratios"].values()
            ]
            cells = [rate_cell(rates, rate) for rate in _RATES]
            rows.append([period["period"], part, *cells, *ratios, count_cell(rates["rows"])])
    ratio_names = [ratio_name + f" by {spec}" * (len(specs) > 1) for spec in specs]
    header = ["period", "part", *(RATE_NAMES[rate] for rate in _RATES), *ratio_names, "rows"]
    how = Aside(
        "At the saved threshold, which follows the latest rows before the test period. A rate "
        "that keeps rising will need a new threshold."
    )
    return Section("Period by period", [how, Grid(header, rows)] if rows else [], page_only=True)
