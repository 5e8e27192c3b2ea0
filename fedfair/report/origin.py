"""What a page says where its rows or its sites are not what they seem."""

from fedfair.data.baf import is_baf
from fedfair.data.generator.banks import BANK
from fedfair.report.document import plural, sentences
from fedfair.report.results import Subject
from fedfair.report.results.study import StudyResults

_GENERATED = "A demonstration: these rows are generated."
_PERHAPS = (
    "These rows have BAF's columns, as those of fedfair generate do. If they came from that "
    "command, they are generated, and this is only a demonstration."
)
"""A CSV file has no place for a mark, so nothing surer can be said of a file."""


def rows_origin(data: Subject) -> str:
    return _GENERATED if data.get("generated") else _PERHAPS * data.get("baf_columns", False)


def study_origin(results: StudyResults) -> str:
    data, simulation, sites = results.data, results.simulation, len(results.data["sites"])
    rows = rows_origin(data) or _PERHAPS * is_baf([*data["inputs"], *data["left_out"]])
    if not simulation:
        return rows
    files = simulation.get("data", [])
    kind, _, column = simulation.get("options", {}).get("partition", "iid").partition(":")
    by_column = kind.strip().lower() == "by"
    if not files and by_column and column == BANK:
        return f"A demonstration: these rows are generated, for {plural(sites, 'made-up bank')}."
    rows = rows if files else _GENERATED
    if len(files) > 1 or sites == 1:
        return rows
    if by_column:
        return sentences(rows, f"The sites are one table, divided by {column}.")
    return sentences(rows, "The sites are one table dealt at random. Real sites differ more.")
