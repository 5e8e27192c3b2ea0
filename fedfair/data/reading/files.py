"""Opens a file, through gzip or zip, and tells its format by its first bytes."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Literal, cast

from fedfair.data.reading.limits import check_unpacked, file_fault
from fedfair.errors import FedfairError

PIECE_BYTES = 4 << 20
_ZIP, _GZIP, _PARQUET, _OLD_OFFICE = b"PK\x03\x04", b"\x1f\x8b", b"PAR1", b"\xd0\xcf\x11\xe0"
_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".xlsx", ".gz"}
FORMATS = (
    "Give a CSV, TSV, Parquet or xlsx file, which may be gzipped or zipped, or a folder of them."
)


class DataFile:
    """A file that can be read any number of times."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path)
        self._member: str | None = None
        self._gzipped = False
        with self.faults():
            self.size = path.stat().st_size
            if not path.is_file():
                raise file_fault(self.name, f"is a pipe or a device. {FORMATS}")
            if self._starts_with(_ZIP):
                self._member = self._only_member()
            self._gzipped = self._starts_with(_GZIP)
            self.format: Literal["parquet", "workbook", "text"] = "text"
            if self._starts_with(_PARQUET + b"\x15"):
                self.format = "parquet"
            elif self._starts_with(_ZIP) or self._starts_with(_OLD_OFFICE):
                self.format = "workbook"

    def pieces(self, size: int = PIECE_BYTES) -> Iterator[bytes]:
        """The unpacked bytes, in order."""
        unpacked = 0
        with self.faults(), self._open() as (packed, stream):
            while piece := stream.read(size):
                unpacked += len(piece)
                check_unpacked(self.name, packed.tell(), unpacked)
                yield piece

    def seekable(self) -> Path | io.BytesIO:
        """For formats that keep their index at the end."""
        if not (self._member or self._gzipped):
            return self.path
        unpacked = io.BytesIO()
        unpacked.writelines(self.pieces())
        unpacked.seek(0)
        return unpacked

    @contextmanager
    def faults(self, *damage: type[Exception]) -> Iterator[None]:
        """Turns what goes wrong in reading the file into a message."""
        damage += (OSError, EOFError, zlib.error, zipfile.BadZipFile)
        try:
            yield
        except MemoryError:
            raise
        except damage as error:
            if isinstance(error, OSError) and error.strerror:
                fault = f"cannot be read: {error.strerror}. Check the name and the permissions."
                raise file_fault(self.name, fault) from error
            fault = "is damaged, cut short or locked with a password"
            raise FedfairError(
                f"{self.name} {fault} ({str(error)[:200].strip()}). Export or copy it again.",
                shareable=f"Its data {fault}.",
            ) from error

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with ExitStack() as stack:
            stream: IO[bytes]
            stream = packed = stack.enter_context(self.path.open("rb"))
            if self._member:
                # RuntimeError is how zipfile reports a password or a packing that it lacks.
                with self.faults(RuntimeError):
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    stream = stack.enter_context(archive.open(self._member))
            if self._gzipped:
                stream = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream)))
            yield packed, stream

    def _starts_with(self, mark: bytes) -> bool:
        with self._open() as (_, stream):
            return stream.read(len(mark)) == mark

    def _only_member(self) -> str | None:
        """The table in a zip file, or None if the zip file is itself a workbook."""
        with self.faults(RuntimeError, UnicodeDecodeError), zipfile.ZipFile(self.path) as archive:
            sizes = {info.filename: info.file_size for info in archive.infolist()}
        if "[Content_Types].xml" in sizes or "mimetype" in sizes:
            return None
        files = [
            name
            for name in sizes
            if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
        ]
        tables = [name for name in files if PurePosixPath(name).suffix.lower() in _TABLE_SUFFIXES]
        tables = tables or files
        if len(tables) != 1:
            raise FedfairError(
                f"{self.name} holds {len(tables)} files ({', '.join(tables[:10])}), not one table. "
                "Unpack it and name the files to read.",
                shareable="Its zip file does not hold exactly one table.",
            )
        check_unpacked(self.name, self.size, sizes[tables[0]])
        return tables[0]
