"""Cuts a text file into blocks of whole records, in UTF-8."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from fedfair.data.reading.files import DataFile
from fedfair.data.reading.limits import MAX_ROW_BYTES, file_fault

if TYPE_CHECKING:
    from _csv import Reader

DELIMITERS = ",;\t|"
_SAMPLE_BYTES = 64 << 10
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5"]
_ENCODINGS += ["cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp932", "cp949"]
_END = "\0end\0"


class BadRecord(Exception):
    """A fault at a line of a block, counted from 1."""

    def __init__(self, line: int, fault: str) -> None:
        self.line, self.fault = line, fault


@dataclass(frozen=True)
class Record:
    line: int  # its first line in the block, counted from 1
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    escape: str | None = None

    def reader(self, lines: Iterator[str], *, strict: bool = False) -> "Reader":
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )

    def is_strictly(self, block: bytes) -> bool:
        """Whether every quote in the block is where this dialect allows one."""
        try:
            list(self.reader(io.StringIO(block.decode(errors="replace"), newline=""), strict=True))
        except csv.Error:
            return False
        return True

    def records(self, block: bytes, *, whole: bool = True) -> Iterator[Record]:
        """The records but for empty lines. Unless `whole`, the block may end inside a record."""
        lines = list(io.StringIO(block.decode(errors="surrogateescape"), newline=""))
        # The csv module's limit is the process's own, and a dropped column may hold anything.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
        reader, done = self.reader(chain(lines, [_END])), 0
        try:
            for cells in reader:
                if done == len(lines) or (reader.line_num > len(lines) and not whole):
                    return
                if reader.line_num > done + 1:
                    # A stray quote swallows the rows that follow, and only strictness shows it.
                    list(self.reader(iter(lines[done : reader.line_num]), strict=True))
                if cells:
                    yield Record(done + 1, reader.line_num, cells)
                done = reader.line_num
        except csv.Error as error:
            raise BadRecord(done + 1, "opens a quote that is not closed") from error


def utf8_pieces(file: DataFile) -> Iterator[bytes]:
    """The encoding is taken from the first piece that is not ASCII, which all of them share."""
    pieces = file.pieces()
    for piece in pieces:
        if piece.isascii() and b"\0" not in piece[:64]:
            yield piece
            continue
        encoding = _encoding(piece)
        if encoding.startswith("utf-8"):
            yield piece.removeprefix(codecs.BOM_UTF8)
            yield from pieces
        else:
            text = codecs.iterdecode(chain([piece], pieces), encoding, errors="replace")
            yield from (part.encode() for part in text)


def _encoding(piece: bytes) -> str:
    import chardet

    sample = piece[:_SAMPLE_BYTES]
    if b"\0" not in piece[:64] and not piece.startswith(codecs.BOM_UTF8):
        # Rows of digits say nothing about an encoding, so the sample is the cells with accents.
        start = max(int((np.frombuffer(piece, np.uint8) > 127).argmax()) - 256, 0)
        cells = re.split(rb"[,;\t\r\n]", piece[start : start + 4 * _SAMPLE_BYTES])
        cut_off = cells.pop() if len(piece) - start > _SAMPLE_BYTES else b""
        sample = b" ".join(dict.fromkeys(c for c in cells if not c.isascii())) or cut_off
    found = chardet.detect(sample, include_encodings=_ENCODINGS)
    return (found["encoding"] or "utf-8").lower()


def find_dialect(head: bytes) -> Dialect:
    lines = head[:_SAMPLE_BYTES].replace(b"\0", b"").splitlines()
    lines = lines[:-1] if len(head) > _SAMPLE_BYTES and len(lines) > 1 else lines
    sample = b"\n".join([line for line in lines if line][:60]).decode(errors="replace")
    marks = [mark for mark in DELIMITERS if mark in sample] or [","]
    delimiter = marks[0] if len(marks) == 1 else _most_consistent(sample, marks)
    dialects = Dialect(delimiter), Dialect(delimiter, "\\")  # Spark and MySQL write \" for ""
    escaped = b'\\"' in head and [d.is_strictly(head) for d in dialects] == [False, True]
    return dialects[escaped]


def _most_consistent(sample: str, marks: list[str]) -> str:
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    dialects = {mark: SimpleDialect(mark, '"', "") for mark in marks}
    scores = ConsistencyDetector().compute_consistency_scores(sample, list(dialects.values()))
    return max(marks, key=lambda mark: scores[dialects[mark]].Q or 0)


def count(block: bytes, mark: bytes) -> int:
    """As `block.count(mark)`, several times as fast by comparing slices that stay in the cache."""
    if mark not in block:
        return 0
    codes, step = np.frombuffer(block, np.uint8), 1 << 18
    slices = (codes[start : start + step] for start in range(0, len(codes), step))
    return sum(int(np.count_nonzero(part == mark[0])) for part in slices)


def blocks(file: DataFile, dialect: Dialect, size: int, skip: int) -> Iterator[bytes]:
    """Blocks of about `size` bytes or more, after the first `skip` bytes."""
    held: list[bytes | memoryview] = []
    length = 0
    for piece in utf8_pieces(file):
        piece, skip = piece[skip:], max(skip - len(piece), 0)
        length += len(piece)
        cut = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
        if length >= size and cut:
            block, rest = b"".join([*held, memoryview(piece)[:cut]]), piece[cut:]
            if count(block, b'"') % 2 or dialect.escape:
                cut = _end_of_records(block, dialect)
                block, rest = block[:cut], block[cut:] + rest
            if block:
                yield block
            held, length = [rest], len(rest)
        else:
            held.append(piece)
        if length > size + MAX_ROW_BYTES:
            raise file_fault(
                file.name,
                f"has a row past the limit of {MAX_ROW_BYTES >> 20} MiB. "
                "Look for a quote that is never closed, or for missing line ends.",
            )
    if length:
        yield b"".join(held)


def _end_of_records(block: bytes, dialect: Dialect) -> int:
    try:
        last = max((record.last_line for record in dialect.records(block, whole=False)), default=0)
    except BadRecord:
        return len(block)  # Parsing the block reports it, with the line.
    return line_offset(block, last)


def line_offset(block: bytes, lines: int) -> int:
    return sum(map(len, block.splitlines(keepends=True)[:lines]))
