"""Columns that are kept on disk, so that a table may be larger than the memory."""

import mmap
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fedfair.data.indexing import count_of, picked, shared_out
from fedfair.errors import FedfairError


@dataclass(frozen=True)
class Piece:
    """Some rows of one column. They can be read once the shelf is finished."""

    shelf: "Shelf"
    offset: int
    rows: int
    dtype: np.dtype

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        mapping = self.shelf.mapping
        whole = np.frombuffer(mapping, self.dtype, self.rows, self.offset)
        found = whole[rows].copy() if isinstance(rows, slice) else picked(whole, rows)
        # The system may keep the pages, but they no longer count as this program's.
        if hasattr(mapping, "madvise"):
            mapping.madvise(mmap.MADV_DONTNEED, self.offset, whole.nbytes)
        return found


class Shelf:
    """A scratch file without a name. Only its owner can read it, and it ends with the program."""

    mapping: mmap.mmap

    def __init__(self) -> None:
        with _needing_room():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def put(self, chunks: Sequence[np.ndarray]) -> Piece:
        """As one piece, with integers as narrow as they can be."""
        dtype, offset = _narrowest(chunks), self._file.tell()
        with _needing_room():
            self._file.writelines(
                np.ascontiguousarray(one, dtype).view(np.uint8).data for one in chunks
            )
            self._file.write(bytes(-self._file.tell() % mmap.PAGESIZE))
            self._file.flush()
        return Piece(self, offset, sum(map(len, chunks)), dtype)

    def finish(self) -> None:
        self.mapping = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)

    def close(self) -> None:
        """The mapping outlives it."""
        with suppress(OSError):  # `put` has reported a full disk already.
            self._file.close()


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fault = "does not fit in the folder for temporary files"
        raise FedfairError(
            f"A table this large is kept on disk, and it {fault} ({error.strerror}). Make room in "
            f"{tempfile.gettempdir()}, or name another folder in TMPDIR.",
            shareable=f"Its data {fault}.",
        ) from error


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
        if len(found) == 1:
            return found[0].astype(self.dtype, copy=False)
        return np.concatenate([np.empty(0, self.dtype), *found], dtype=self.dtype, casting="unsafe")

    def __deepcopy__(self, _: object) -> Self:
        """It never changes, and pandas copies whatever a frame's `attrs` hold."""
        return self


class ShelvedText(Shelved):
    """Its rows are bytes of one width, which `read` makes labels of."""

    def __init__(
        self,
        pieces: Sequence[Piece | np.ndarray],
        dtype: np.dtype,
        read: Callable[[np.ndarray], pd.Categorical],
    ) -> None:
        super().__init__(pieces, dtype)
        self._read = read

    def series(self, rows: np.ndarray | slice) -> pd.Series:
        return pd.Series(self._read(self[rows]))
