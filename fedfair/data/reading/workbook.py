"""The sheet of a workbook that holds the table."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from fedfair.data.reading.cells import from_objects
from fedfair.data.reading.files import PIECE_BYTES, DataFile
from fedfair.data.reading.header import SAMPLE_ROWS, Header, find_header
from fedfair.data.reading.limits import ALWAYS_READ_SHEET_CELLS, check_unpacked, file_fault
from fedfair.data.reading.reader import Chunk, Place, TableReader
from fedfair.errors import FedfairError

_CELL_NAME = re.compile(rb"""c r=["']([A-Z]+)(\d+)""")


class WorkbookReader(TableReader):
    laid_out = True

    def __init__(self, file: DataFile, expect: Sequence[str]) -> None:
        with file.faults(CalamineError, RuntimeError):
            data = file.seekable()
            _check_size(file, data)
            stream = data.open("rb") if isinstance(data, Path) else data
            stream.seek(0)
            with stream, CalamineWorkbook.from_filelike(stream) as book:
                shown = [s for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
                sheets = [
                    book.get_sheet_by_name(sheet.name, load_merged_cells=False) for sheet in shown
                ]
            sheet, header = _table_sheet(file.name, sheets, expect)
            rows = sheet.to_python()[header.body :]
        super().__init__(file.name, header.names)
        self.decimal_mark = header.decimal_mark
        self._sheet = sheet.name
        self._first_row = (sheet.start or (0, 0))[0] + header.body + 1
        self._cells = np.array(rows, object).reshape(len(rows), sheet.width)
        self._cells[self._cells == ""] = None
        self.units_row = self.locate((0, -1)) if header.has_units else None

    def chunks(self, columns: list[int], as_text: Collection[int]) -> Iterator[Chunk]:
        filled = np.flatnonzero([any(map(_is_filled, row)) for row in self._cells])
        cells = {c: from_objects(self._cells[:, c], as_text=c in as_text) for c in columns}
        yield Chunk(0, cells, filled if len(filled) < len(self._cells) else None)

    def locate(self, place: Place) -> str:
        return f"row {self._first_row + place[1]} of sheet {self._sheet!r}"


def _table_sheet(
    source: str, sheets: list[CalamineSheet], expect: Sequence[str]
) -> tuple[CalamineSheet, Header]:
    """The largest of the sheets that hold the most expected names."""
    found: list[tuple[CalamineSheet, Header]] = []
    fault, refused_size = file_fault(source, "is empty. Export it again."), 0
    for sheet in sheets:
        rows = [list(map(_shown, row)) for row in sheet.to_python(nrows=SAMPLE_ROWS)]
        try:
            header = find_header(source, rows, expect)
        except FedfairError as error:
            if _size(sheet) > refused_size:
                fault, refused_size = error, _size(sheet)
            continue
        header.names.extend([""] * (sheet.width - len(header.names)))
        found.append((sheet, header))
    if not found:
        raise fault
    best, header = max(found, key=lambda pair: (pair[1].hits, _size(pair[0])))
    if not header.hits and refused_size > _size(best):
        raise fault  # A sheet of notes must not stand in for a table that lacks its header.
    twins = [sheet.name for sheet, other in found if set(other.names) == set(header.names)]
    if len(twins) > 1:
        raise FedfairError(
            f"{source} has the same columns in the sheets {', '.join(map(repr, twins))}. "
            "Save the rows to read as one sheet, or each sheet as a file of its own.",
            shareable="Its workbook has the same columns in several sheets.",
        )
    return best, header


def _size(sheet: CalamineSheet) -> int:
    return sheet.height * sheet.width


def _is_filled(cell: object) -> bool:
    return cell is not None and not str(cell).isspace()


def _shown(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _check_size(file: DataFile, data: Path | io.BytesIO) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell could take all the memory."""
    if not zipfile.is_zipfile(data):
        return
    with zipfile.ZipFile(data) as archive:
        members = archive.infolist()
        if "mimetype" in archive.namelist() or "xl/workbook.bin" in archive.namelist():
            raise file_fault(file.name, "is a kind of workbook that is not read. Save it as xlsx.")
        check_unpacked(file.name, file.size, sum(member.file_size for member in members))
        for member in members:
            if "worksheets/" not in member.filename:
                continue
            letters, rows, tail = {b"A"}, 1, b""
            with archive.open(member) as xml:
                while piece := xml.read(PIECE_BYTES):
                    names = _CELL_NAME.findall(tail + piece)
                    letters.update(name[0] for name in names)
                    rows = max([rows, *map(int, {name[1][:12] for name in names})])
                    tail = piece[-32:]
            last = max(letters, key=lambda name: (len(name), name))[:8]
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(last[::-1]))
            if rows * columns > max(ALWAYS_READ_SHEET_CELLS, member.file_size // 4):
                raise file_fault(
                    file.name,
                    f"has a sheet that reaches to {last.decode()}{rows} but is nearly empty. "
                    "Delete the rows and columns outside the table, or save it as CSV.",
                )
