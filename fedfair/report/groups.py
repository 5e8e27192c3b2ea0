"""Each group's rates as bars, for any page."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fedfair.metrics.confusion import Rate
from fedfair.metrics.figures import Rates, estimate
from fedfair.report.document import Cell, count_cell
from fedfair.report.wording import rate_cell

_DRAWN = ("fpr", "tpr")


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
