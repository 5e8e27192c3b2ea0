"""The journal of totals, from which a run resumes.

A file is a line of JSON that says which run it belongs to, then one record a round: a length, a
CRC-32, and the question's digest with its total. A total is replayed only for the very question
that it answered, on the same data, so what is lost or torn can simply be asked again.
"""

import json
import os
import struct
import zlib
from copy import deepcopy
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from pydantic import ValidationError

from fedfair import __version__, progress
from fedfair.deployment.masks import Session
from fedfair.deployment.toml_files import FORMAT
from fedfair.errors import FedfairError
from fedfair.federation.questions import Exchange
from fedfair.federation.wire import Value, decode, encode
from fedfair.storage.formats import require_format
from fedfair.storage.outputs import new_file

T = TypeVar("T")
_FRAME = struct.Struct("<QI")
_MAX_HEADING_BYTES = 1 << 20


class Heading(Value):
    version: str
    roster: str
    options: str
    data_tags: dict[str, str]

    @classmethod
    def of(cls, session: Session) -> "Heading":
        return cls(
            version=__version__,
            roster=session.roster,
            options=" ".join(one.digest for one in (session.options, session.allowance) if one),
            data_tags=session.data_tags,
        )

    def changes_since(self, earlier: "Heading") -> list[str]:
        if self.version != earlier.version:
            return ["the version of fedfair"]
        if self.roster != earlier.roster:
            return ["the roster"]
        sites = [name for name, tag in self.data_tags.items() if tag != earlier.data_tags.get(name)]
        options = ["the options"] if self.options != earlier.options else []
        return options + [f"the data of {name}" for name in sites]


def read_heading(path: Path) -> Heading:
    with path.open("rb") as stream:
        line = stream.readline(_MAX_HEADING_BYTES)
    remedy = "Delete it, and the run starts afresh."
    fault = FedfairError(f"{path} is damaged: its first line is not a journal's. {remedy}")
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise fault from error
    found = fields.pop("format", None) if isinstance(fields, dict) else None
    if type(found) is not int or found < 1 or not line.endswith(b"\n"):
        raise fault
    require_format(path, found, FORMAT)
    try:
        return Heading.model_validate(fields)
    except ValidationError as error:
        raise fault from error


def rounds_in(path: Path) -> int:
    read_heading(path)
    with path.open("rb") as stream:
        stream.readline()
        return sum(1 for _ in iter(lambda: _next_body(stream), None))


def journaled(exchange: Exchange[T], path: Path, heading: Heading) -> Exchange[T]:
    """The same exchange, which asks only for the totals that the journal lacks, and adds them."""
    _begin(path, heading)
    try:
        with path.open("r+b") as stream:
            stream.readline()
            question = _replay(exchange, stream, path)
        while True:
            total = yield question
            _append(path, encode([question.digest, total]))
            question = exchange.send(total)
    except StopIteration as finished:
        return finished.value


def _begin(path: Path, heading: Heading) -> None:
    if path.exists():
        changes = heading.changes_since(read_heading(path))
        if not changes:
            return
        progress.note(f"Starting afresh. Changed since the unfinished run: {', '.join(changes)}.")
    with new_file(path, overwrite=True) as draft:
        draft.write_bytes(json.dumps({"format": FORMAT} | heading.model_dump()).encode() + b"\n")


def _replay(exchange: Exchange[Any], stream: BinaryIO, path: Path) -> Any:
    """Feed the exchange what the journal holds, cut off the rest, and return the next question."""
    question, rounds, end = next(exchange), 0, stream.tell()
    while (record := _next_record(stream)) and record[0] == question.digest:
        question = exchange.send(deepcopy(record[1]))  # Decoded arrays are read-only.
        rounds, end = rounds + 1, stream.tell()
    if record:
        progress.note(f"After round {rounds} this run differs from the one in {path}.")
    elif end < os.fstat(stream.fileno()).st_size:
        progress.note(f"{path} is torn or damaged after round {rounds}. The rest is asked again.")
    if rounds:
        progress.note(f"Resuming after round {rounds}, from {path}.")
    stream.truncate(stream.seek(end))
    return question


def _next_body(stream: BinaryIO) -> bytes | None:
    frame = stream.read(_FRAME.size)
    if len(frame) < _FRAME.size:
        return None
    size, checksum = _FRAME.unpack(frame)
    if not 0 < size <= os.fstat(stream.fileno()).st_size - stream.tell():
        return None
    body = stream.read(size)
    return body if zlib.crc32(body) == checksum else None


def _next_record(stream: BinaryIO) -> tuple[str, Any] | None:
    try:
        digest, total = decode(_next_body(stream) or b"")
    except (ValueError, TypeError):
        return None
    return digest, total


def _append(path: Path, body: bytes) -> None:
    try:
        with path.open("ab") as stream:
            stream.write(_FRAME.pack(len(body), zlib.crc32(body)) + body)
    except OSError as error:
        raise FedfairError(
            f"Could not write {path}: {error.strerror}. Free some space and give the same command "
            "again, and the run resumes."
        ) from error
