"""The audit log: one line of JSON for each question, written before the reply leaves."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

from fedfair.deployment.masks import Unmasked
from fedfair.deployment.toml_files import FORMAT
from fedfair.errors import FedfairError
from fedfair.federation.questions import Disclosure, Query, Question, Sums
from fedfair.federation.wire import Value
from fedfair_client.policy import queries_in


class AuditLog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.purpose: dict[str, Any] | None = None
        """For the next answer's line."""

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
        if self.purpose:
            entry["purpose"], self.purpose = self.purpose, None
        if keep_messages:
            for side, payload in {"received": received, "sent": sent}.items():
                self._keep(entry[side]["sha256"], payload)
        self._append(entry)

    def refused(self, question: Question | Disclosure | None, received: bytes, told: str) -> None:
        self._append(_entry(question, received) | {"refused": told})

    def _keep(self, name: str, payload: bytes) -> None:
        path = self._folder / "sent" / name
        draft = path.with_name(".partial")
        with _or_no_reply(path):
            path.parent.mkdir(exist_ok=True)
            try:
                draft.write_bytes(payload)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _append(self, entry: dict[str, Any]) -> None:
        path = self._folder / "audit.jsonl"
        with _or_no_reply(path):
            start = b"" if _cut_torn_line(path) else b"\n"
            try:
                with path.open("ab") as stream:
                    stream.write(start + json.dumps(entry).encode() + b"\n")
            except OSError:
                _cut_torn_line(path)
                raise


@contextmanager
def _or_no_reply(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FedfairError(
            f"Could not write {path}: {error.strerror}. No reply leaves unless it is logged. Free "
            "some space or check the permissions, then ask the coordinator to resume the run.",
            shareable=f"It could not write its audit log ({error.strerror}), so it sent nothing.",
        ) from error


def _cut_torn_line(path: Path) -> bool:
    """Whether the log now ends with a line's end. The reply of a torn line was never sent."""
    if not path.is_file() or not path.stat().st_size:
        return True
    with path.open("rb") as stream, mmap(stream.fileno(), 0, access=ACCESS_READ) as log:
        end = log.rfind(b"\n") + 1
        tail = log[end:]
    if not tail:
        return True
    with suppress(ValueError):
        json.loads(tail)
        return False  # A whole record stays.
    with suppress(PermissionError):  # The log may be append-only.
        os.truncate(path, end)
        return True
    return False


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
