"""Which rows of a text file or sheet are data: not the empty ones, nor a last one of totals."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedfair.data.reading.cells import TextCells
from fedfair.data.reading.reader import Chunk, chunk_rows
from fedfair.data.spellings import as_bools

_TOTALS = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "totaal"]


def without_empty_rows(chunks: Iterable[Chunk], left_out: Counter[str]) -> Iterator[Chunk]:
    for chunk in chunks:
        filled = chunk if chunk.filled is None else chunk.take(chunk.filled)
        left_out["blank"] += len(chunk) - len(filled)
        if len(filled):
            yield filled


def without_empty_end(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Empty rows are only counted until a filled one follows, as a sheet may end in a million."""
    waiting = 0
    for chunk in chunks:
        end = len(chunk) if chunk.filled is None else int(chunk.filled.max(initial=-1)) + 1
        while end and waiting:
            rows = min(waiting, chunk_rows(len(chunk.cells)))
            empty = TextCells(np.full(rows, -1), pa.array([], pa.large_string()))
            yield Chunk(chunk.start, dict.fromkeys(chunk.cells, empty))
            waiting -= rows
        if end:
            yield chunk if end == len(chunk) else chunk.take(np.arange(end))
        waiting += len(chunk) - end


def without_totals(chunks: Iterable[Chunk], left_out: Counter[str]) -> Iterator[Chunk]:
    held, totals = None, 0
    for chunk in chunks:
        if held is not None:
            yield held
        held = chunk
        totals += int(_totals(chunk).sum())
    if held is not None and totals == 1 and _totals(held)[-1:].any():
        left_out["totals"] = 1
        held = held.take(np.arange(len(held) - 1))
    if held is not None and len(held):
        yield held


def _totals(chunk: Chunk) -> np.ndarray:
    """For each row, whether its first cell is a word for a total."""
    cells = chunk.cells[0]
    if not isinstance(cells, TextCells):
        return np.zeros(0, bool)
    words = pc.ascii_lower(pc.ascii_rtrim(cells.values, ":"))
    totals = as_bools(pc.is_in(words, pa.array(_TOTALS, words.type)))
    return np.append(totals, False)[cells.codes] if totals.any() else np.zeros(0, bool)
