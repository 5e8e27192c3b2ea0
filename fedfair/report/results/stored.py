"""Open a results.json of this format or an earlier one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedfair.report.results import FORMAT, RESULTS, Results
from fedfair.report.results.analysis import AuditResults, ExplanationResults, SelectionResults
from fedfair.report.results.site import SiteResults
from fedfair.report.results.study import StudyResults
from fedfair.storage.formats import stored_document

_KINDS: dict[str, type[Results]] = {
    "study": StudyResults,
    "site": SiteResults,
    "audit": AuditResults,
    "selection": SelectionResults,
    "explanation": ExplanationResults,
}


@contextmanager
def stored_results(folder: Path) -> Iterator[Results]:
    """Whatever goes wrong while the block reads them is reported as damage."""
    with stored_document(folder / RESULTS, "result", FORMAT) as document:
        if document["format"] == 1:
            _from_format_1(document)
        document.setdefault("created", None)
        yield _KINDS[document["kind"]].model_validate(document)


def _from_format_1(document: dict[str, Any]) -> None:
    kind = document.setdefault("kind", "study")
    if kind == "study":
        groups = document["options"]["group"]
        document["options"] |= {"group": groups[:1], "watch": groups[1:]}
        doubts = ("Suspected leak", "Only ")
        document["warnings"] = [note for note in document["notes"] if note.startswith(doubts)]
        for run in document["runs"]:
            if run["skipped"]:
                del run["test"]
            else:
                run["test"]["frozen"]["rows"] = run["test"]["rows"]
    elif kind == "explanation":
        del document["options"]["intersections"]
