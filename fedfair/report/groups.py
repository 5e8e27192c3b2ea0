"""Each group's rates as bars, for any page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from fedfair.metrics.confusion import Rate
from fedfair.metrics.figures import Decisions, Rates, estimate
from fedfair.report.document import Cell, Grid, count_cell
from fedfair.report.wording import RATE_NAMES, rate_cell

SERVED_RATES: tuple[Rate, ...] = ("tpr", "fpr", "precision", "selection_rate")
"""Those that a site's page and a card give."""
_DRAWN = ("fpr", "tpr")


def group_grids(figures: Decisions, rates: Sequence[Rate], size: str = "rows") -> Iterator[Grid]:
    """One for each grouping of one model."""
    for spec, grouping in figures.get("groupings", {}).items():
        (rows,) = group_rows([grouping["groups"]], rates)
        yield Grid(["group", *(RATE_NAMES[rate] for rate in rates), size], rows, f"By {spec}")


def group_rows(
    blocks: Sequence[Mapping[str, Rates]], rates: Sequence[Rate]
) -> list[list[list[str | Cell]]]:
    """For each block, its groups' names, rates and sizes. A rate's bars share one scale."""
    groups = [group for block in blocks for group in block.values()]
    tops = {rate: max((estimate(g, rate).value or 0 for g in groups), default=0) for rate in rates}

    def cell(group: Rates, rate: Rate) -> Cell:
        value = estimate(group, rate).value
        bar = value / tops[rate] if value is not None and tops[rate] and rate in _DRAWN else None
        return replace(rate_cell(group, rate), bar=bar)

    return [
        [
            [name, *(cell(group, rate) for rate in rates), count_cell(group.get("rows"))]
            for name, group in block.items()
        ]
        for block in blocks
    ]
