"""Columns of numbers that are kept on disk, so that a table may be larger than the memory."""

import mmap
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedfair.data.indexing import count_of, picked, shared_out
from fedfair.errors import FedfairError


@dataclass(frozen=True)
class Piece:
    """Some rows of one column, in a mapped file."""

    mapping: mmap.mmap
    offset: int
    rows: int
    dtype: np.dtype

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        found = picked(np.frombuffer(self.mapping, self.dtype, self.rows, self.offset), rows)
        found = found if found.flags.writeable else found.copy()
        # The system may keep the pages, but they no longer count as this program's.
        if hasattr(self.mapping, "madvise"):
            self.mapping.madvise(mmap.MADV_DONTNEED, self.offset, self.rows * self.dtype.itemsize)
        return found


class Shelf:
    """A scratch file without a name. Only its owner can read it, and it ends with the program."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def put(self, columns: Sequence[Sequence[np.ndarray]]) -> list[Piece]:
        """Each column's chunks as one piece, with integers as narrow as they can be."""
        start, layout = self._file.tell(), []
        try:
            for chunks in columns:
                dtype, offset = _narrowest(chunks), self._file.tell() - start
                self._file.writelines(np.ascontiguousarray(one, dtype).data for one in chunks)
                self._file.write(bytes(-self._file.tell() % mmap.ALLOCATIONGRANULARITY))
                layout.append((offset, sum(map(len, chunks)), dtype))
            self._file.flush()
        except OSError as error:
            fault = "does not fit in the folder for temporary files"
            raise FedfairError(
                f"A table this large is kept on disk, and it {fault}, {tempfile.gettempdir()} "
                f"({error.strerror}). Make room there, or name another folder in TMPDIR.",
                shareable=f"Its data {fault}.",
            ) from error
        size = self._file.tell() - start
        mapping = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
        return [Piece(mapping, *place) for place in layout]

    def close(self) -> None:
        """The pieces stay readable."""
        with suppress(OSError):  # A full disk has been reported already.
            self._file.close()


def _narrowest(chunks: Sequence[np.ndarray]) -> np.dtype:
    dtype = np.result_type(*{one.dtype for one in chunks})
    if dtype.kind != "i":
        return dtype
    reach = max(max(int(one.max()), -1 - int(one.min())) for one in chunks)
    return np.min_scalar_type(-1 - reach)


class Shelved:
    """A column in pieces, of which any may be on disk. It is indexed like an array."""

    def __init__(self, pieces: Sequence[Piece | np.ndarray], dtype: np.dtype) -> None:
        self._pieces, self.dtype = pieces, dtype
        self._starts = np.cumsum([0, *map(len, pieces)], dtype=np.int32)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        if isinstance(rows, np.ndarray) and (rows[1:] < rows[:-1]).any():
            distinct, places = np.unique(rows, return_inverse=True)
            return self[distinct][places]
        shares = zip(self._pieces, shared_out(rows, self._starts), strict=True)
        found = [piece[own] for piece, own in shares if count_of(own)]
        return np.concatenate([np.empty(0, self.dtype), *found], dtype=self.dtype, casting="unsafe")

    def __deepcopy__(self, _: object) -> Self:
        """It never changes, and pandas copies whatever a frame's `attrs` hold."""
        return self
