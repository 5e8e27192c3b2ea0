"""On the coordinator's page: a row for each deployed site that released its figures."""

from collections.abc import Iterator

from fedfair.report.advice import FEW_AT_A_SITE
from fedfair.report.document import NO_DATA, Block, Cell, Grid, sentences
from fedfair.report.summary import Summary
from fedfair.report.verdicts import standing_cell
from fedfair.report.wording import RATE_NAMES, figure, percent


def released_blocks(summary: Summary) -> Iterator[Block]:
    if not (released := summary.results.released):
        return
    groupings = len(summary.data["groups"])
    exact = any(one.own_verdict for one in released.values())
    rows = []
    for name, one in sorted(released.items(), key=lambda item: not item[1].unfair_by):
        enough = one.customers >= FEW_AT_A_SITE
        row: list[str | Cell] = [
            name,
            standing_cell(one.verdict, one.unfair_by, groupings),
            figure(percent, one.tpr, one.tpr_interval) if enough else NO_DATA,
            figure(percent, one.fpr, one.fpr_interval),
        ]
        if exact:
            own = one.own_verdict
            row.append(standing_cell(own, one.own_unfair_by, groupings) if own else NO_DATA)
        rows.append(row)
    header = ["site", "shared model", RATE_NAMES["tpr"], RATE_NAMES["fpr"]]
    yield Grid([*header, *["its own model"] * exact], rows)
    threshold = (
        "the consortium's threshold, with noise" if summary.noisy else "that site's threshold"
    )
    yield sentences(
        f"{len(released):,} of {len(summary.data['sites']):,} sites released figures.",
        f"The shares are the shared model's on each one's test rows, at {threshold}.",
    )
