"""Joins the chunks of a column into one array of the type that its profile gave."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedfair.data.indexing import looked_up
from fedfair.data.reading.cells import Cells, TextCells
from fedfair.data.reading.identifiers import as_cells
from fedfair.data.reading.profile import ColumnType
from fedfair.data.shelf import Piece, Shelved, ShelvedText
from fedfair.data.spellings import missing_text

_MAX_SORTED = 10_000


def join_chunks(
    chunks: list[Cells | Piece], held: ColumnType
) -> np.ndarray | pd.Categorical | Shelved:
    if held.kind == "empty":
        return np.full(sum(map(len, chunks)), np.nan)
    packed = [one for one in chunks if not isinstance(one, TextCells) and one.dtype.kind == "S"]
    if held.kind == "text" and len(packed) == len(chunks):
        widest = np.result_type(*{one.dtype for one in packed})
        return ShelvedText(packed, widest, lambda text: _categories([as_cells(text)], held))
    chunks = list(map(_unpacked, chunks))
    if held.kind == "text":
        return _categories([cells for cells in chunks if isinstance(cells, TextCells)], held)
    pieces = [_numbers(one, held) if isinstance(one, TextCells) else one for one in chunks]
    if np.dtype(held.dtype).kind == "M":  # Only parts with no date at all can be on disk.
        pieces = [one[:] for one in pieces]
    numbers = [one for one in pieces if isinstance(one, np.ndarray)]
    if len(numbers) < len(pieces):
        return Shelved(pieces, np.dtype(held.dtype))
    if len(numbers) == 1:
        return numbers[0].astype(held.dtype, copy=False)
    return np.concatenate(numbers, dtype=held.dtype, casting="unsafe")


def _unpacked(chunk: Cells | Piece) -> Cells | Piece:
    return chunk if isinstance(chunk, TextCells) or chunk.dtype.kind != "S" else as_cells(chunk[:])


def _numbers(cells: TextCells, held: ColumnType) -> np.ndarray:
    if held.dtype is not None and held.dtype.kind in "iu":
        integers = cells.spellings.integers(held.mark)
        assert integers is not None
        return integers[cells.codes]
    return np.append(cells.spellings.numbers(held.mark), np.nan)[cells.codes]


def _categories(chunks: list[TextCells], held: ColumnType) -> pd.Categorical:
    values = []
    for cells in chunks:
        missing = cells.missing if held.strict_missing else missing_text(cells.values)
        unused = missing | ((cells.counts == 0) & (not cells.declared))
        values.append(
            pc.if_else(unused, None, _as_whole(cells.values) if held.whole_codes else cells.values)
        )
    merged = pa.chunked_array(values, pa.large_string()).combine_chunks().dictionary_encode()
    labels, positions = merged.dictionary, merged.indices.fill_null(-1).to_numpy()
    if len(labels) <= _MAX_SORTED:
        order = pc.sort_indices(labels).to_numpy()
        labels, positions = labels.take(order), np.append(np.argsort(order), -1)[positions]
    positions = positions.astype(np.min_scalar_type(-len(labels) - 2))
    lookups = np.split(positions, np.cumsum([len(part) for part in values])[:-1])
    codes = [looked_up(to, c.codes, -1) for to, c in zip(lookups, chunks, strict=True)]
    categories = pd.Index(pd.array(labels, "str"))
    return pd.Categorical.from_codes(np.concatenate(codes), categories, validate=False)


def _as_whole(values: pa.Array) -> pa.Array:
    if not pc.ends_with(values, ".0").true_count:
        return values
    return pc.replace_substring_regex(values, r"^(-?\d+)\.0$", r"\1")
