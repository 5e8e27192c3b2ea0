"""Text that differs in nearly every row, kept as bytes of one width and read only where needed.

As categories, a column of transaction numbers would take 500 bytes a row.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedfair.data.reading.cells import Cells, TextCells, from_arrow
from fedfair.data.spellings import missing_text

FEWEST_ROWS = 5000
_LOOKED_AT, _DIFFERENT, _WIDEST = 50_000, 0.95, 96


def seldom_repeat(cells: Cells) -> bool:
    if not isinstance(cells, TextCells) or cells.declared or len(cells) < FEWEST_ROWS:
        return False
    codes = cells.codes[:_LOOKED_AT]
    codes = codes[codes >= 0]
    return len(cells.values.take(codes).unique()) > max(_DIFFERENT * len(codes), FEWEST_ROWS / 2)


def as_bytes(cells: Cells) -> np.ndarray | None:
    """Padded with zeros, and empty where missing. None if the cells do not suit that."""
    if not isinstance(cells, TextCells) or cells.declared:
        return None
    values = pc.if_else(missing_text(cells.values), "", cells.values)
    width = max(pc.max(pc.binary_length(values)).as_py() or 0, 1)
    if width > _WIDEST or pc.match_substring(values, "\0").true_count:
        return None
    padded = pc.ascii_rpad(values, width, "\0").cast(pa.large_binary()).cast(pa.binary(width))
    by_code = np.frombuffer(padded.buffers()[1] or b"", f"S{width}", len(padded))
    return np.append(by_code, b"")[cells.codes]


def as_cells(text: np.ndarray) -> TextCells:
    words = pa.array(text, mask=text == b"").cast(pa.large_binary())
    cells = from_arrow(pc.dictionary_encode(words))
    assert isinstance(cells, TextCells)
    return cells
