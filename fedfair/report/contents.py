"""Which report each kind of results gets."""

from collections.abc import Callable
from typing import Any

from fedfair.report.audit import audit_document
from fedfair.report.document import Document
from fedfair.report.explanation import explanation_document
from fedfair.report.monitoring import monitoring_document
from fedfair.report.results import Results
from fedfair.report.selection import selection_document
from fedfair.report.sites import site_document
from fedfair.report.study import study_document

_DOCUMENTS: dict[str, Callable[[Any], Document]] = {
    "study": study_document,
    "site": site_document,
    "audit": audit_document,
    "selection": selection_document,
    "explanation": explanation_document,
    "monitoring": monitoring_document,
}


def document_of(results: Results) -> Document:
    return _DOCUMENTS[results.kind](results)
