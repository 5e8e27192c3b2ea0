"""CSV and its kin. Arrow parses blocks of lines on all cores, and the csv module mends odd ones.

Arrow's own `open_csv` would cut the blocks too. But its threads read ahead in a Python stream, as
zip files and old encodings need, and abort or hang a process that ends on a refusal.
"""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fedfair.data.reading.cells import Cells, from_arrow, whole_numbers
from fedfair.data.reading.files import FORMATS, PIECE_BYTES, DataFile
from fedfair.data.reading.header import SAMPLE_ROWS, find_header
from fedfair.data.reading.limits import file_fault
from fedfair.data.reading.reader import Chunk, Place, TableReader
from fedfair.data.reading.text import find_dialect, line_blocks
from fedfair.data.spellings import (
    EXACT_INTEGERS,
    MISSING_TEXT,
    Form,
    as_bools,
    matches,
    missing_words,
)
from fedfair.errors import FedfairError

_BLOCK_BYTES_PER_COLUMN = 128 << 10
_MAX_BLOCK_BYTES = 32 << 20
_MAX_WORKERS = 8
_NOT_A_TABLE = re.compile(
    rb"\s*(?:[{\[]\s*[\"{\[]|<[?!]|<html|%PDF)|.{1,3}PNG|.*[\x01-\x08\x0e-\x19]"
)
_NO_DATA = re.compile(rb"(?:```\w*)?(?:[\s\0\x1a]|\xc2\xa0)*")

_Block = tuple[int, bytes]  # its position among the file's bytes, and its lines


class CsvReader(TableReader):
    """A chunk starts at the position of its first byte."""

    laid_out = True

    def __init__(self, file: DataFile, expect: Sequence[str]) -> None:
        self._file, self.name, self.names = file, file.name, []
        blocks = line_blocks(file, PIECE_BYTES)
        head = next(blocks, (0, b""))
        if _NOT_A_TABLE.match(head[1][:256]):
            raise file_fault(file.name, f"is not a table that can be read. {FORMATS}")
        self._dialect = find_dialect(head[1], expect)
        sample = list(islice(self._records(chain([head], blocks)), SAMPLE_ROWS))
        rows = [
            row if line.isascii() else [cell.encode(errors="replace").decode() for cell in row]
            for _, line, row in sample
        ]
        header = find_header(file.name, rows, expect)
        start, line, named = sample[header.body - 1]
        self._body = start + len(line)
        super().__init__(file.name, (header.names + [""] * len(named))[: len(named)])
        self._named = max(column + 1 for column, name in enumerate(header.names) if name)
        self._numeric = set(np.flatnonzero((header.forms != Form.WORD).all(axis=0)).tolist())
        self.units_row = self._line(start) if header.has_units else None
        self.decimal_mark = header.decimal_mark
        self.points_may_group = self._dialect.delimiter == ";" and not self.decimal_mark

    def chunks(self, columns: list[int], as_text: Collection[int]) -> Iterator[Chunk]:
        numeric = self._numeric.difference(as_text)

        def parse(start: int, block: bytes, mended: bool = False) -> Chunk | None:
            # With one column, Arrow would take a line of spaces for a row.
            if not mended and (self._dialect.aligned or len(self.names) == 1):
                return None
            if (table := self._table(block, [""] if self.verbatim else MISSING_TEXT)) is None:
                return None
            if not mended and b'"' in block and any(map(_oddly_quoted, table.columns)):
                return None
            if (filled := _filled_rows(table)) is not None:
                filled = _filled_rows(self._table(block, [""]))  # A row of NA is a row.
            arrays = zip(columns, table.select(columns).columns, strict=True)
            return Chunk(
                start, {c: self._cells(array, c in numeric) for c, array in arrays}, filled
            )

        def parsed(workers: int) -> Iterator[tuple[_Block, Future[Chunk | None]]]:
            ahead: deque[tuple[_Block, Future[Chunk | None]]] = deque()
            with ThreadPoolExecutor(workers) as pool:
                for block in self._blocks(self._body):
                    ahead.append((block, pool.submit(parse, *block)))
                    if len(ahead) > workers:
                        yield ahead.popleft()
                yield from ahead

        blocks = parsed(min(pa.cpu_count(), _MAX_WORKERS))
        for block, future in blocks:
            if (chunk := future.result()) is None:
                mended = b"".join(self._mended(chain([block], (later for later, _ in blocks))))
                if (chunk := parse(block[0], mended, True)) is None:
                    raise self._bad_line(block[0], "or one soon after it is not valid CSV")
            yield chunk

    def locate(self, place: Place) -> str:
        start, *_ = next(islice(self._records(self._blocks(place[0])), place[1], None))
        return self._line(start)

    def _blocks(self, skip: int) -> Iterator[_Block]:
        size = min(_BLOCK_BYTES_PER_COLUMN * len(self.names), _MAX_BLOCK_BYTES)
        return line_blocks(self._file, size, skip)

    def _table(self, block: bytes, missing: Sequence[str]) -> pa.Table | None:
        """Every cell as text, or None if the rows are not as wide as the header."""
        names, dialect = [str(column) for column in range(len(self.names))], self._dialect
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(block or b"\n"),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(block) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.delimiter, escape_char=dialect.escapechar or False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    check_utf8=False,
                    null_values=missing,
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _cells(self, column: pa.ChunkedArray, numeric: bool) -> Cells:
        """Numbers where Arrow reads them exactly, which is many times faster, or else text."""
        cells = column.chunk(0) if column.num_chunks else pa.array([], column.type)
        if numeric and cells.null_count < len(cells):
            content = _content(cells)
            bare = pc.ascii_trim_whitespace(cells) if b" " in content else cells
            unclear = (self.decimal_mark == "," or self.points_may_group) and b"." in content
            if not unclear:
                with suppress(pa.ArrowInvalid):
                    numbers = _floats(bare, self.decimal_mark)
                    exact = np.fmax.reduce(np.abs(numbers)) < EXACT_INTEGERS
                    if exact and not _has_codes(bare, numbers):
                        return whole_numbers(numbers)
        return from_arrow(cells.view(pa.binary()))

    def _records(self, blocks: Iterator[_Block]) -> Iterator[tuple[int, bytes, list[str]]]:
        """The position, bytes and cells of each row, until a block ends outside quotes."""
        start, block = next(blocks)
        held: list[bytes] = []

        def lines(block: bytes) -> Iterator[str]:
            while block:
                for line in block.splitlines(keepends=True):
                    held.append(line)
                    yield line.decode(errors="surrogateescape")
                block = next(blocks, (0, b""))[1] if held else b""

        try:
            for cells in self._dialect.rows(lines(block)):
                row = b"".join(held)
                # A stray quote swallows the rows that follow, and only strictness shows it.
                spans_lines = len(held) > 1 or (cells and cells[-1].endswith(("\n", "\r")))
                if spans_lines and not self._dialect.fits(row):
                    raise csv.Error
                if not _NO_DATA.fullmatch(row) or len(cells) == len(self.names) > 1:
                    yield start, row, cells
                start += len(row)
                held.clear()
        except csv.Error:
            raise self._bad_line(start, "opens a quote that is not closed") from None

    def _mended(self, blocks: Iterator[_Block]) -> Iterator[bytes]:
        """Rows as wide as the header, if only empty cells were out of line, in plain quotes."""
        width = len(self.names)
        for start, row, cells in self._records(blocks):
            if len(cells) != width:
                if not "".join(cells).strip():
                    cells = []
                elif len(cells) < self._named or "".join(cells[width:]).strip():
                    fault = f"has {len(cells)} cells, but the header has {width}"
                    raise self._bad_line(start, fault)
            plain = len(cells) == width and b' "' not in row and not self._dialect.aligned
            yield row if plain else self._dialect.line((cells + [""] * width)[:width])

    def _line(self, position: int) -> str:
        """Lines are counted only for a message, which spares every sound file the work."""
        before = takewhile(lambda block: block[0] < position, line_blocks(self._file, PIECE_BYTES))
        return f"line {1 + sum(len(block[: position - at].splitlines()) for at, block in before)}"

    def _bad_line(self, position: int, fault: str) -> FedfairError:
        advice = "Correct or remove that line; if it is the last, the file may be cut short."
        return file_fault(self.name, f"cannot be read: {self._line(position)} {fault}. {advice}")


def _content(cells: pa.Array) -> bytes:
    return bytes(cells.buffers()[2] or b"")


def _oddly_quoted(column: pa.ChunkedArray) -> bool:
    """Arrow takes a quote after a space for text, and lets an open quote swallow lines."""
    content = b"".join(map(_content, column.chunks))
    spaced = b'"' in content and pc.any(pc.match_substring_regex(column, '^ +"')).as_py()
    return spaced or b"\n" in content or b"\r" in content


def _has_codes(cells: pa.Array, numbers: np.ndarray) -> bool:
    """Whether a whole number has a zero in front. Two bytes of each cell mostly settle it."""
    starts = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1)
    content = np.frombuffer(cells.buffers()[2], np.uint8)
    starts = starts[:-1].compress((numbers == np.rint(numbers)) & (starts[1:] - starts[:-1] > 1))
    zeros = starts.compress(content.take(starts) == ord("0"))
    zero_led = (content.take(zeros + 1) >= ord("0")).any()
    return bool(zero_led and matches(cells.drop_null(), r"^0\d+$").any())


def _floats(cells: pa.Array, mark: str | None) -> np.ndarray:
    if mark == ",":
        buffers = [*cells.buffers()[:2], pa.py_buffer(_content(cells).replace(b",", b"."))]
        cells = pa.Array.from_buffers(cells.type, len(cells), buffers)
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        numbers = pc.if_else(missing_words(cells), None, cells).cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False)


def _filled_rows(table: pa.Table) -> np.ndarray | None:
    """The rows with anything in them, or None if that is all of them."""
    blank = np.ones(len(table), bool)
    for column in table.columns:
        blank &= as_bools(pc.equal(pc.ascii_trim(column, " \t\0\x1a"), "").fill_null(True))
        if not blank.any():
            return None
    return np.flatnonzero(~blank)
