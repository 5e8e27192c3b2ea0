"""The audit log: one line of JSON for each question, written before the reply leaves."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fedfair.deployment.masks import Unmasked
from fedfair.deployment.toml_files import FORMAT
from fedfair.federation.questions import Disclosure, Query, Question, Sums
from fedfair.federation.wire import Value
from fedfair_client.policy import queries_in


class AuditLog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def answered(
        self,
        question: Question | Disclosure,
        received: bytes,
        reply: Sums | Value,
        sent: bytes,
        *,
        keep_messages: bool,
    ) -> None:
        if isinstance(reply, Value):
            content = {"disclosed": reply.model_dump(mode="json")}
        else:
            content = {"masked_sums": {name: part.shape for name, part in reply.items()}}
        entry = _entry(question, received) | content | {"sent": _summary(sent)}
        if keep_messages:
            (self._folder / "sent").mkdir(exist_ok=True)
            for side, payload in {"received": received, "sent": sent}.items():
                (self._folder / "sent" / entry[side]["sha256"]).write_bytes(payload)
        self._append(entry)

    def refused(self, question: Question | Disclosure | None, received: bytes, told: str) -> None:
        self._append(_entry(question, received) | {"refused": told})

    def _append(self, entry: dict[str, Any]) -> None:
        with (self._folder / "audit.jsonl").open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(entry) + "\n")


def _entry(question: Question | Disclosure | None, received: bytes) -> dict[str, Any]:
    if isinstance(question, Unmasked):
        question = question.disclosure
    parts: list[Query] = list(queries_in(question)) or ([question] if question else [])
    return {
        "format": FORMAT,
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "questions": sorted({f"{part.query_family}.{type(part).__name__}" for part in parts}),
        "received": _summary(received),
    }


def _summary(payload: bytes) -> dict[str, Any]:
    return {"bytes": len(payload), "sha256": hashlib.sha256(payload).hexdigest()}
