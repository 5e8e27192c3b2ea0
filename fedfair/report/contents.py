"""Which report each kind of results.json gets."""

from typing import Any

from fedfair.report.audit import audit_document
from fedfair.report.document import Document
from fedfair.report.explanation import explanation_document
from fedfair.report.selection import selection_document
from fedfair.report.study import study_document

_DOCUMENTS = {
    "study": study_document,
    "audit": audit_document,
    "selection": selection_document,
    "explanation": explanation_document,
}


def document_of(results: dict[str, Any]) -> Document:
    return _DOCUMENTS[results.get("kind", "study")](results)
