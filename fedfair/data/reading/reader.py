"""What each format gives the reader: column names, and chunks of cells."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fedfair.data.reading.cells import Cells, tidy, whole_numbers
from fedfair.data.reading.header import NO_HEADER
from fedfair.data.reading.limits import check_columns, file_fault
from fedfair.data.reading.row_evidence import is_personal

CHUNK_CELLS = 2_000_000
UNNAMED = "Unnamed: "

Place = tuple[int, int]  # where a chunk starts, as its reader counts, and a row within it


@dataclass(frozen=True)
class Chunk:
    """Some rows of some columns, which are known by their positions."""

    start: int
    cells: dict[int, Cells]
    filled: np.ndarray | None = None  # the rows with anything in any column, unless that is all
    kept: np.ndarray | None = None  # the positions that the rows had, once some are dropped

    def __len__(self) -> int:
        return len(next(iter(self.cells.values())))

    def place(self, row: int) -> Place:
        return self.start, row if self.kept is None else int(self.kept[row])

    def take(self, rows: np.ndarray) -> "Chunk":
        cells = {column: cells[rows] for column, cells in self.cells.items()}
        for column, numbers in cells.items():
            # The empty cells of a dropped row must not leave integers as floats.
            if isinstance(numbers, np.ndarray) and numbers.dtype == np.float64:
                cells[column] = whole_numbers(numbers)
        kept = rows if self.kept is None else self.kept[rows]
        return Chunk(self.start, cells, None, kept)


class TableReader(ABC):
    """A table in some format."""

    decimal_mark: str | None = None  # as the first rows show it, if they do
    points_may_group = False  # whether 1.234 may well be a thousand, with no mark shown
    laid_out = False  # whether people may have added blank rows or totals, as in a sheet
    verbatim = False  # set it to have NA and the like as text
    units_row: str | None = None  # where a row of units was left out, such as "line 2"

    def __init__(self, name: str, header: Sequence[object]) -> None:
        check_columns(name, len(header))
        self.name = name
        self.units: dict[str, str] = {}  # of columns whose numbers an earlier reading left bare
        self.names = _column_names(header)
        if any(map(is_personal, self.names)):
            raise file_fault(name, NO_HEADER)

    @abstractmethod
    def chunks(self, columns: list[int], as_text: Collection[int]) -> Iterator[Chunk]:
        """These columns, of every row."""

    @abstractmethod
    def locate(self, place: Place) -> str:
        """A row as the user would look it up, such as "line 12"."""


def chunk_rows(columns: int) -> int:
    return max(CHUNK_CELLS // columns, 1024)


def _column_names(header: Sequence[object]) -> list[str]:
    spelled = [("" if name is None else str(name)).encode(errors="replace") for name in header]
    names = tidy(pa.array(spelled, pa.string())).to_pylist()
    return [name or f"{UNNAMED}{column}" for column, name in enumerate(names)]
