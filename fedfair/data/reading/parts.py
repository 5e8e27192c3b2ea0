"""A folder of Parquet or CSV parts, as Spark, Hive and warehouses export one table."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from fedfair.data.names import column_key
from fedfair.data.reading.cells import Cells, TextCells, tidy
from fedfair.data.reading.limits import MAX_PARTS, file_fault
from fedfair.data.reading.reader import Chunk, Place, TableReader
from fedfair.data.reading.rows import without_empty_end
from fedfair.errors import FedfairError

_PART_SHIFT = 48
"""A chunk's start holds its part's number above these bits."""
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_KEEP_OLD_PARTS = ("_delta_log", ".hoodie")


def parts_of(path: Path) -> list[Path]:
    """A file itself, or a folder's files in the order of their paths, without a writer's notes."""
    if not path.is_dir():
        return [path]

    def fail(error: OSError) -> None:
        raise error

    parts: list[Path] = []
    for folder, inner, files in os.walk(path, onerror=fail, followlinks=True):
        inner[:] = [name for name in inner if name[0] not in "._"]
        parts += [Path(folder, name) for name in files if name[0] not in "._"]
        if len(parts) > MAX_PARTS:
            fault = f"holds more than {MAX_PARTS:,} files, which is the limit. Join small parts."
            raise file_fault(str(path), fault)
    return sorted(parts)


def sha256_of(path: Path) -> str:
    """Of a file, or of a folder's parts and their places in it."""
    if path.is_dir():
        lines = (f"{sha256_of(part)} {part.relative_to(path)}\n" for part in parts_of(path))
        return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class PartsReader(TableReader):
    """Parts may order their columns differently. A folder such as `month=3` adds that column."""

    def __init__(self, folder: Path, open_file: Callable[[Path], TableReader]) -> None:
        if any((folder / name).exists() for name in _KEEP_OLD_PARTS):
            fault = (
                "is a Delta or Hudi table, which keeps deleted rows. Export it as plain Parquet."
            )
            raise file_fault(str(folder), fault)
        try:
            paths = [path for path in parts_of(folder) if path.stat().st_size]
        except OSError as error:
            raise FedfairError(
                f"{error.filename} cannot be read: {error.strerror}. Check the permissions.",
                shareable="A part of its data cannot be read.",
            ) from error
        if not paths:
            raise file_fault(str(folder), "is a folder with no table in it. Check the name.")
        self.parts = list(map(open_file, paths))
        self._constants = [
            _named_by(path.relative_to(folder), part)
            for path, part in zip(paths, self.parts, strict=True)
        ]
        names = [[*p.names, *more] for p, more in zip(self.parts, self._constants, strict=True)]
        super().__init__(str(folder), names[0])
        self.from_folders = self.names[len(self.parts[0].names) :]
        self._places = list(map(self._places_in, self.parts, names))
        marks = {part.decimal_mark: part.name for part in self.parts if part.decimal_mark}
        if len(marks) > 1:
            raise self._unlike(f"{marks[',']} has decimal commas, and {marks['.']} points")
        self.decimal_mark = next(iter(marks), None)
        self.points_may_group = not marks and any(part.points_may_group for part in self.parts)
        self.laid_out = self.parts[0].laid_out
        self.units_row = next(
            (f"{part.units_row} of {part.name}" for part in self.parts if part.units_row), None
        )

    def chunks(self, columns: list[int], as_text: Collection[int]) -> Iterator[Chunk]:
        for index, (part, places) in enumerate(zip(self.parts, self._places, strict=True)):
            part.verbatim, width = self.verbatim, len(part.names)
            constants = list(self._constants[index].values())
            own = sorted({places[c] for c in columns if places[c] < width}) or [0]
            for chunk in without_empty_end(part.chunks(own, {places[c] for c in as_text})):
                cells = {
                    c: chunk.cells[places[c]]
                    if places[c] < width
                    else _repeated(constants[places[c] - width], len(chunk))
                    for c in columns
                }
                yield replace(chunk, start=index << _PART_SHIFT | chunk.start, cells=cells)

    def locate(self, place: Place) -> str:
        index, start = divmod(place[0], 1 << _PART_SHIFT)
        return f"{self.parts[index].locate((start, place[1]))} of {self.parts[index].name}"

    def _places_in(self, part: TableReader, names: list[str]) -> list[int]:
        """Where this part has each of the table's columns."""
        first, wanted, keys = (
            self.parts[0],
            *(list(map(column_key, n)) for n in (self.names, names)),
        )
        if type(part) is not type(first):
            raise self._unlike(f"{part.name} is in another format than {first.name}")
        if keys == wanted:
            return list(range(len(keys)))
        if sorted(keys) != sorted(wanted) or len(set(keys)) < len(keys):
            odd = ", ".join(repr(key[:60]) for key in sorted({*keys} ^ {*wanted})[:5])
            raise self._unlike(f"{part.name} and {first.name} differ in their columns ({odd})")
        places = {key: place for place, key in enumerate(keys)}
        return [places[key] for key in wanted]

    def _unlike(self, fault: str) -> FedfairError:
        return FedfairError(
            f"The folder {self.name} is read as one table, but {fault}. Export the parts alike, "
            "and move other files out. For a site each, name the files and not their folder.",
            shareable="The parts of its data are not alike.",
        )


def _named_by(path: Path, part: TableReader) -> dict[str, str]:
    """The columns that only the part's folders give, with their values."""
    pairs = (name.partition("=") for name in path.parent.parts)
    held = set(map(column_key, part.names))
    return {
        unquote(name): "" if value == _NO_VALUE else unquote(value)
        for name, sign, value in pairs
        if name and sign and column_key(unquote(name)) not in held
    }


def _repeated(value: str, rows: int) -> Cells:
    values = tidy(pa.array([value.encode(errors="replace")], pa.large_string()))
    return TextCells(np.zeros(rows, np.int32), values)
