"""CSV and its kin, parsed block by block on all cores."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fedfair.data.reading import records
from fedfair.data.reading.cells import Cells, TextCells, from_arrow, whole_numbers
from fedfair.data.reading.files import FORMATS, DataFile
from fedfair.data.reading.header import SAMPLE_ROWS, find_header
from fedfair.data.reading.limits import MAX_COLUMNS, check_columns, file_fault
from fedfair.data.reading.reader import Chunk, Place, TableReader
from fedfair.data.reading.records import BadRecord, Record
from fedfair.data.spellings import EXACT_INTEGERS, MISSING_WORDS
from fedfair.errors import FedfairError

BLOCK_BYTES_PER_COLUMN = 96 << 10
_MAX_BLOCK_BYTES = 32 << 20
_MAX_WORKERS = 8
_HEAD_BYTES = 64 << 10
_NULLS = sorted({case(word) for word in MISSING_WORDS for case in (str, str.upper, str.title)})
_TEXT = pa.dictionary(pa.int32(), pa.binary())
_NOT_A_TABLE = re.compile(rb"\A\s*(?:[{\[]\s*[\"{\[]|<[?!]|<html|%PDF)|[\x01-\x08\x0e-\x19]")
_NO_DATA = re.compile(r"[\s\0\x1a]*|```\w*")


class CsvReader(TableReader):
    laid_out = True

    def __init__(self, file: DataFile, expect: Sequence[str]) -> None:
        self._file, self.name = file, file.name
        head, complete = _head(file)
        if _NOT_A_TABLE.search(head[:256]):
            raise file_fault(file.name, f"is not a table that can be read. {FORMATS}")
        self._dialect = records.find_dialect(head)
        try:
            sample = list(islice(self._dialect.records(head, whole=complete), SAMPLE_ROWS))
        except BadRecord as bad:
            raise self._bad_line(bad.line, bad.fault) from None
        if not sample and not complete and head.strip():
            raise self._bad_line(1, "opens a quote that is not closed")
        rows = [[_readable(cell) for cell in record.cells] for record in sample]
        header = find_header(file.name, rows, expect)
        named = sample[header.body - 1]
        super().__init__(file.name, (header.names + [""] * len(named.cells))[: len(named.cells)])
        self._named = max(column + 1 for column, name in enumerate(header.names) if name)
        self.decimal_mark = header.decimal_mark
        self.points_may_group = self._dialect.delimiter == ";" and not self.decimal_mark
        self._numeric = set(np.flatnonzero(header.plain).tolist())
        body = rows[header.body :]
        columns = zip(*(row for row in body if len(row) == len(self.names)), strict=True)
        self._varied = {c for c, cells in enumerate(columns) if len(set(cells)) > 0.9 * len(body)}
        self._header_lines = named.last_line
        self._header_bytes = records.line_offset(head, named.last_line)
        self.expected_rows = int(1.2 * file.size / len(head) * head.count(b"\n"))

    def chunks(self, columns: list[int], as_text: Collection[int]) -> Iterator[Chunk]:
        numeric = self._numeric.intersection(columns).difference(as_text)
        workers = min(pa.cpu_count(), _MAX_WORKERS)
        pending: deque[Future[Chunk]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            for number, block in enumerate(self._blocks()):
                pending.append(pool.submit(self._parse, number, block, columns, numeric))
                if len(pending) > workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def locate(self, place: Place) -> str:
        lines, block = self._find_block(place[0])
        record: Record = next(islice(self._dialect.records(block), place[1], None))
        return f"line {lines + record.line}"

    def _blocks(self) -> Iterator[bytes]:
        size = min(BLOCK_BYTES_PER_COLUMN * len(self.names), _MAX_BLOCK_BYTES)
        return records.blocks(self._file, self._dialect, size, self._header_bytes)

    def _find_block(self, number: int) -> tuple[int, bytes]:
        """Lines are counted only for a message, which spares every sound file the work."""
        blocks = self._blocks()
        lines = sum(len(block.splitlines()) for block in islice(blocks, number))
        return self._header_lines + lines, next(blocks)

    def _parse(self, number: int, block: bytes, columns: list[int], numeric: set[int]) -> Chunk:
        try:
            as_written = partial(self._load, block, set(), list(range(len(self.names))))
            chunk = Chunk(number, self._load(block, numeric, columns))
            return self.without_blank_rows(chunk, as_written)
        except BadRecord as bad:
            raise self._bad_line(self._find_block(number)[0] + bad.line, bad.fault) from None

    def _load(self, block: bytes, numeric: set[int], columns: list[int]) -> dict[int, Cells]:
        """Arrow reads a regular block. Any other goes through the csv module first."""
        cells = self._cells(block, columns, numeric)
        if cells and b'"' in block:
            lines = records.count(block, b"\n") or records.count(block, b"\r")
            lines += not block.endswith((b"\n", b"\r"))
            if any(map(_still_quoted, cells.values())):
                cells = None
            elif len(cells[columns[0]]) < lines or self._ends_in_quote(block):
                deque(self._dialect.records(block), 0)  # raises if a quote has swallowed rows
        cells = cells or self._cells(self._squared(block), columns, numeric)
        if cells is None:
            raise BadRecord(1, "or one soon after it is not valid CSV")
        return cells

    @staticmethod
    def _ends_in_quote(block: bytes) -> bool:
        end = block[-_HEAD_BYTES:].splitlines()
        return end[-1].count(b'"') % 2 == 1

    def _cells(
        self, block: bytes, columns: list[int], numeric: set[int]
    ) -> dict[int, Cells] | None:
        """Numbers where Arrow reads them exactly, and text elsewhere. None if rows are ragged."""
        numeric = numeric.intersection(columns)
        for attempt in range(5):
            try:
                table = self._arrow_table(block, columns, numeric)
            except pa.ArrowInvalid as error:
                failed = re.match(r"In CSV column #(\d+)", str(error))
                if not failed:
                    return None
                numeric = numeric - {int(failed[1])} if attempt < 2 else set()
                continue
            cells = {column: _column_cells(table[str(column)]) for column in columns}
            numbers = {column: np.asarray(cells[column]) for column in numeric}
            rounded = {c for c in numeric if (np.abs(numbers[c]) >= EXACT_INTEGERS).any()}
            if not rounded:
                return cells | {column: whole_numbers(numbers[column]) for column in numeric}
            numeric = numeric - rounded
        return None

    def _arrow_table(self, block: bytes, columns: list[int], numeric: set[int]) -> pa.Table:
        number = pa.int64() if self.points_may_group else pa.float64()
        text = {c: pa.binary() if c in self._varied else _TEXT for c in columns}
        return pyarrow.csv.read_csv(
            pa.BufferReader(block or b"\n"),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=len(block) + 1,
                column_names=[str(column) for column in range(len(self.names))],
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._dialect.delimiter, escape_char=self._dialect.escape or False
            ),
            pyarrow.csv.ConvertOptions(
                column_types={str(c): number if c in numeric else text[c] for c in columns},
                include_columns=[str(column) for column in columns],
                null_values=_NULLS,
                decimal_point=self.decimal_mark or ".",
            ),
        )

    def _squared(self, block: bytes) -> bytes:
        """The block with every row as wide as the header, if only empty cells were out of line."""
        width, text = len(self.names), io.StringIO()
        writer = csv.writer(
            text, delimiter=self._dialect.delimiter, escapechar=self._dialect.escape
        )
        for record in self._dialect.records(block):
            cells = record.cells
            if len(cells) != width:
                if _NO_DATA.fullmatch("".join(cells)):
                    cells = []
                elif len(cells) < self._named or "".join(cells[width:]).strip():
                    raise BadRecord(
                        record.line, f"has {len(cells)} cells, but the header has {width}"
                    )
                cells = (cells + [""] * width)[:width]
            writer.writerow(cells)
        return text.getvalue().encode(errors="surrogateescape")

    def _bad_line(self, line: int, fault: str) -> FedfairError:
        advice = "Correct or remove that line; if it is the last, the file may be cut short."
        return file_fault(self.name, f"cannot be read: line {line} {fault}. {advice}")


def _still_quoted(cells: Cells) -> bool:
    """Arrow takes a quote after a space for part of the text."""
    return isinstance(cells, TextCells) and pc.starts_with(cells.values, '"').true_count > 0


def _column_cells(column: pa.ChunkedArray) -> Cells:
    integers = column.type == pa.int64()
    return from_arrow(column.cast(pa.float64(), safe=False) if integers else column)


def _head(file: DataFile) -> tuple[bytes, bool]:
    """The first lines, and whether they are all."""
    head, complete = b"", True
    for piece in records.utf8_pieces(file):
        head += piece
        enough = len(head) > _HEAD_BYTES and len(head[:_HEAD_BYTES].splitlines()) > SAMPLE_ROWS // 4
        if enough or len(head) > 32 * _HEAD_BYTES:
            head, complete = head[:_HEAD_BYTES] if enough else head, False
            break
    first = head[: head.find(b"\n")].partition(b"\r")[0]
    if len(first) > MAX_COLUMNS and b'"' not in first:
        check_columns(file.name, max(map(first.count, records.DELIMITERS.encode())) + 1)
    end = len(head) if complete else max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
    if not complete and not end:
        raise file_fault(
            file.name, f"has no line end in its first {len(head) >> 20} MiB. {FORMATS}"
        )
    return head[:end], complete


def _readable(cell: str) -> str:
    return cell if cell.isascii() else cell.encode(errors="replace").decode()
